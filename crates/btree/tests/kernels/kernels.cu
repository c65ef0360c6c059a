#include <lanework/btree/batch/sample_sort.hpp>
#include <lanework/btree/btree.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing {

template <TileLike T>
void insert_floats(Queue queue, BTreeWriteRef<float, u32> tree, u64 tiles, Judge judge) {
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    const float key = static_cast<float>(i) - 100.5f;
    if (tree.insert(tile, key, static_cast<u32>(i)).full) return;
    const auto found = tree.ceil(tile, key - 0.5f);
    judge.expect(tile, found.found && found.key == key && found.value == i);
    judge.count(tile);
  });
}

template <TileLike T>
void claim_keys(Queue queue, BTreeWriteRef<float, u32> tree, u64 tiles, Judge judge) {
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    const float key = static_cast<float>(i / 8);
    const auto written = tree.insert_if_absent(tile, key, static_cast<u32>(i));
    if (!written.existed) judge.count(tile);
    judge.expect(tile,
                 !written.full && tree.get(tile, key).value == (written.existed ? written.previous : i));
  });
}

template <TileLike T>
void stop_ranges(Queue queue, BTreeReadRef<float, u32> tree, u64 tiles, Judge judge) {
  u64* calls = queue.scratch<u64>(tiles);
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    tile.elect([&] { calls[i] = 0; });
    const u64 rows = tree.range(tile, static_cast<float>(i), 1e9f, [&](u64 row, float, u32 value) {
      return calls[i]++ == row && value == i + row && row < i % 50;
    });
    const u64 wanted = lesser(i % 50 + 1, tiles - i);
    judge.expect(tile, rows == wanted && tile.elect([&] { return calls[i]; }) == wanted);
    judge.count(tile);
  });
}

// The host has inserted `Keys::at(i)`, with the value `i`, for each even `i`.
template <class Keys>
void fill_gaps(Queue queue, BTreeWriteRef<typename Keys::Key, u32> tree, u64 count, Judge judge) {
  for_each_tile(queue, count, [=] LW_LAMBDA(Tile tile, u64 i) {
    const auto key = Keys::at(i);
    const auto written = tree.insert_if_absent(tile, key, static_cast<u32>(i));
    judge.expect(tile, !written.full && written.existed == (i % 2 == 0));
    const auto found = tree.floor(tile, key);
    judge.expect(tile, found.found && found.value == i && Keys::are_same(found.key, key));
    judge.count(tile);
  });
}

LW_ANYWHERE long long spread(u64 i) { return static_cast<long long>(i * 0x9e3779b97f4a7c15); }

struct Integers {
  using Key = __int128_t;
  static LW_ANYWHERE Key at(u64 i) { return Key{spread(i)} * 1'000'003; }
  static LW_ANYWHERE bool are_same(Key a, Key b) { return a == b; }
};

struct Arrays {
  using Key = Bytes16;
  static LW_ANYWHERE Key at(u64 i) { return bit_cast<Key>(Integers::at(i)); }
  static LW_ANYWHERE bool are_same(Key a, Key b) { return bit_cast<U128>(a) == bit_cast<U128>(b); }
};

struct Pairs {
  using Key = Tuple<int, float>;
  static LW_ANYWHERE Key at(u64 i) { return {static_cast<int>(i % 7) - 3, static_cast<float>(i) - 99.5f}; }
  static LW_ANYWHERE bool are_same(Key a, Key b) { return a.first == b.first && a.second == b.second; }
};

struct Triples {
  using Key = Tuple<float, long long, u32>;
  static LW_ANYWHERE Key at(u64 i) {
    return {static_cast<float>(i % 7) - 3, spread(i % 100), static_cast<u32>(i)};
  }
  static LW_ANYWHERE bool are_same(Key a, Key b) {
    return a.first == b.first && a.second == b.second && a.third == b.third;
  }
};

EXPORT_FOR_BOTH_CALLERS(insert_floats)
EXPORT_FOR_BOTH_CALLERS(claim_keys)
EXPORT_FOR_BOTH_CALLERS(stop_ranges)

constexpr auto fill_integers = fill_gaps<Integers>;
constexpr auto fill_arrays = fill_gaps<Arrays>;
constexpr auto fill_pairs = fill_gaps<Pairs>;
constexpr auto fill_triples = fill_gaps<Triples>;
LW_EXPORT_FUNCTION(fill_integers)
LW_EXPORT_FUNCTION(fill_arrays)
LW_EXPORT_FUNCTION(fill_pairs)
LW_EXPORT_FUNCTION(fill_triples)

template <Word K>
void sort_keys(Queue queue, Span<const u64> given, u32 misleads, Judge judge) {
  namespace sort = btree::sample_sort;
  const u32 count = static_cast<u32>(given.size), samples = sort::bins_for(count) * sort::kSamplesPerBin;
  K *keys = queue.scratch<K>(count), *sorted = queue.zeroed<K>(count);
  u32* positions = queue.zeroed<u32>(count);
  queue.for_each(count, [=] LW_LAMBDA(u64 i) { keys[i] = static_cast<K>(given[i]); });
  queue.for_each(misleads ? samples : 0, [=]
                 LW_LAMBDA(u64 i) { keys[sort::sampled_position(static_cast<u32>(i), samples, count)] = 0; });
  sort::run<K>(
      queue, count, [=] LW_LAMBDA(u32 position) { return keys[position]; },
      [=] LW_LAMBDA(u32 place, K key, u32 position) { sorted[place] = key, positions[place] = position; });
  for_each_solo(queue, count, [=] LW_LAMBDA(Solo solo, u64 i) {
    const auto entry = [&](u64 place) { return sort::entry_of(sorted[place], positions[place]); };
    judge.expect(solo, keys[positions[i]] == sorted[i] && (i == 0 || entry(i - 1) < entry(i)));
    judge.count(solo);
  });
}

constexpr auto sort_32_bits = sort_keys<u32>;
constexpr auto sort_64_bits = sort_keys<u64>;
LW_EXPORT_FUNCTION(sort_32_bits)
LW_EXPORT_FUNCTION(sort_64_bits)

}  // namespace lanework::inline LW_BACKEND::testing
