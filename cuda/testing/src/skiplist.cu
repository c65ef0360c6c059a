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

void write_beside_cursors(Queue queue, const void* ref, const void* second, u64 threads,
                          lw_verdict* verdict) {
  const auto list = ref_at<SkipListWriteRef<Bytes, u64>>(ref);
  const u32 steady = ref_at<u32>(second);
  const Judge judge{verdict};
  const auto work = [=] LW_LAMBDA(u64 thread) {
    const u32 own = static_cast<u32>(thread / 2 * 0x9e3779b1 % (4 * steady));
    const Written<u64> written = list.insert(Name(own), checksum(own));
    if (written.full) return;
    judge.expect(Solo{}, (!written.existed || written.previous == checksum(own)) &&
                             list.get(Name(own)).value == checksum(own));
    if (!written.existed) judge.count(Solo{});
    auto cursor = list.cursor();
    cursor.seek(Name(own));
    const bool goes_up = thread % 2 == 0;
    for (u32 step = 0, last = own; step < 6; ++step) {
      goes_up ? cursor.next() : cursor.previous();
      // The nearest multiple of 4 on the way was there from the start.
      const u32 steady_key = goes_up ? last / 4 * 4 + 4 : (last - 1) / 4 * 4;
      if (!cursor.is_valid()) return judge.expect(Solo{}, steady_key >= 4 * steady);
      const u32 now = number_of(cursor.key());
      judge.expect(Solo{}, cursor.key() == Name(now) && cursor.value() == checksum(now));
      judge.expect(Solo{}, goes_up ? now > last && now <= steady_key : now < last && now >= steady_key);
      last = now;
    }
  };
  queue.for_each(threads, work, 64);
}

void walk_with_cursors(Queue queue, const void* ref, const void* second, u64 count, lw_verdict* verdict) {
  const auto list = ref_at<SkipListReadRef<int, float, Descending>>(ref);
  const int* keys = at_address<const int>(ref_at<u64>(second));
  const Judge judge{verdict};
  queue.for_each(count + 1, [=] LW_LAMBDA(u64 i) {
    auto cursor = list.cursor();
    const auto expect_at = [&](u64 position) {
      judge.expect(Solo{}, position < count ? cursor.is_valid() && cursor.key() == keys[position] &&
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
      return judge.expect(Solo{}, list.get(keys[i]).found && !list.get(keys[i] + 1).found);
    }
    cursor.seek(-0x7fffffff);
    expect_at(count);
    cursor.first();
    expect_at(0);
    cursor.last();
    for (u64 left = count; left > 0 && cursor.is_valid(); cursor.previous(), judge.count(Solo{}))
      expect_at(--left);
    expect_at(count);
  });
}

void insert_numbers(Queue queue, const void* ref, const void*, u64 threads, lw_verdict* verdict) {
  const auto list = ref_at<SkipListWriteRef<u64, u32>>(ref);
  const Judge judge{verdict};
  queue.for_each(threads, [=] LW_LAMBDA(u64 i) {
    if (!list.insert(i, static_cast<u32>(i)).full) judge.count(Solo{});
  });
}

constexpr lw_list_test_functions kFunctions = {
    .write_beside_cursors = Entry<write_beside_cursors>::call,
    .walk_with_cursors = Entry<walk_with_cursors>::call,
    .insert_numbers = Entry<insert_numbers>::call,
};

}  // namespace lanework::inline LW_BACKEND::testing::lists

const lw_list_test_functions* LW_EXPORT(lw_list_testing)() { return &lanework::testing::lists::kFunctions; }

LW_EXPORT_SKIPLIST(lw_shortest_first_list, lanework::testing::lists::ShortestFirst, lanework::SlabRef)
