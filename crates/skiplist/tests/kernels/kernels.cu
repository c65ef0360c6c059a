#include <lanework/skiplist/export.hpp>
#include <lanework/slab/slab.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing::lists {

struct ShortestFirst {
  static LW_DEVICE int compare(Bytes a, Bytes b) {
    return a.size != b.size ? Ascending::compare(a.size, b.size) : Ascending::compare(a, b);
  }
};

// Twelve bytes that share their first eight with many others, and end with the number, highest byte first.
struct Name {
  u8 bytes[12];

  LW_DEVICE explicit Name(u32 number) : bytes{0xff, 0, 0, 0, 0, 0, 0, static_cast<u8>(number >> 12)} {
    bytes[5] = static_cast<u8>(number >> 28);
    bytes[6] = static_cast<u8>(number >> 20);
    for (u32 i = 0; i < 4; ++i) bytes[8 + i] = static_cast<u8>(number >> (24 - 8 * i));
  }

  LW_DEVICE operator Bytes() const { return {bytes, sizeof bytes}; }
};

LW_DEVICE u32 number_of(Bytes key) {
  return u32{key.data[8]} << 24 | key.data[9] << 16 | key.data[10] << 8 | key.data[11];
}

LW_DEVICE u64 checksum(u32 number) { return Mixer(1)(number); }

template <TileLike T>
void write_beside_cursors(Queue queue, SkipListWriteRef<Bytes, u64> list, u32 steady, u64 threads,
                          Judge judge) {
  const auto work = [=] LW_LAMBDA(T tile, u64 thread) {
    const u32 own = static_cast<u32>(thread / 2 * 0x9e3779b1 % (4 * steady));
    const Written<u64> written = list.insert(tile, Name(own), checksum(own));
    if (written.full) return;
    judge.expect(tile, (!written.existed || written.previous == checksum(own)) &&
                           list.get(tile, Name(own)).value == checksum(own));
    if (!written.existed) judge.count(tile);
    auto cursor = list.cursor(tile);
    cursor.seek(Name(own));
    const bool goes_up = thread % 2 == 0;
    for (u32 step = 0, last = own; step < 6; ++step) {
      goes_up ? cursor.next() : cursor.previous();
      // The nearest multiple of 4 on the way was there from the start.
      const u32 steady_key = goes_up ? last / 4 * 4 + 4 : (last - 1) / 4 * 4;
      if (!cursor.is_valid()) return judge.expect(tile, steady_key >= 4 * steady);
      const u32 now = number_of(cursor.key());
      judge.expect(tile, cursor.key() == Name(now) && cursor.value() == checksum(now));
      judge.expect(tile, goes_up ? now > last && now <= steady_key : now < last && now >= steady_key);
      last = now;
    }
  };
  for_each_caller<T>(queue, threads, work);
}

template <TileLike T>
void walk_with_cursors(Queue queue, SkipListReadRef<int, float, Descending> list, Span<const int> keys,
                       Judge judge) {
  const u64 count = keys.size;
  for_each_caller<T>(queue, count + 1, [=] LW_LAMBDA(T tile, u64 i) {
    auto cursor = list.cursor(tile);
    const auto expect_at = [&](u64 position) {
      judge.expect(tile, position < count ? cursor.is_valid() && cursor.key() == keys[position] &&
                                                cursor.value() == static_cast<float>(keys[position])
                                          : !cursor.is_valid());
    };
    expect_at(count);
    if (i < count) {
      // The keys are even, so this lies between two.
      cursor.seek(keys[i] + 1);
      expect_at(i);
      cursor.next();
      expect_at(i + 1);
      return judge.expect(tile, list.get(tile, keys[i]).found && !list.get(tile, keys[i] + 1).found);
    }
    cursor.seek(-0x7fffffff);
    expect_at(count);
    cursor.first();
    expect_at(0);
    cursor.last();
    for (u64 left = count; left > 0 && cursor.is_valid(); cursor.previous(), judge.count(tile))
      expect_at(--left);
    expect_at(count);
  });
}

void insert_numbers(Queue queue, SkipListWriteRef<u64, u32> list, u64 threads, Judge judge) {
  queue.for_each(threads, [=] LW_LAMBDA(u64 i) {
    if (!list.insert(Solo{}, i, static_cast<u32>(i)).full) judge.count(Solo{});
  });
}

EXPORT_FOR_BOTH_CALLERS(write_beside_cursors)
EXPORT_FOR_BOTH_CALLERS(walk_with_cursors)
LW_EXPORT_FUNCTION(insert_numbers)

}  // namespace lanework::inline LW_BACKEND::testing::lists

LW_EXPORT_SKIPLIST(lw_shortest_first_list, lanework::testing::lists::ShortestFirst, lanework::SlabRef)
