#include <lanework/cuckoo/export.hpp>
#include <lanework/hash/murmur3.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing::hashing {

using Narrow = CuckooMapWriteRef<u32, int>;

void share_keys(Queue queue, CuckooMapWriteRef<u64, u64> map, u64 tiles, Judge judge) {
  for_each_tile(queue, tiles, [=] LW_LAMBDA(Tile tile, u64 i) {
    const u64 key = i / 500 << 40, mine = (i + 1) * 0x100000001;
    const Written<u64> written = map.insert_if_absent(tile, key, mine);
    const u64 held = written.existed ? written.previous : mine;
    judge.expect(tile,
                 !written.full && held >> 32 == held % (1ull << 32) && ((held >> 32) - 1) / 500 == i / 500);
    judge.expect(tile, map.get(tile, key).value == held);
    if (!written.existed) judge.count(tile);
  });
}

template <TileLike T>
LW_DEVICE void churn_once(T tile, Narrow map, u32 steady, u32 own, Judge judge) {
  const auto look = [&](u32 key) {
    const Found<int> found = map.get(tile, key);
    judge.expect(tile, found.found && found.value == -static_cast<int>(key));
  };
  const bool is_in = !map.insert(tile, own, 1).full;
  LW_NO_UNROLL
  for (u32 turn = 0; turn < 8; ++turn) look((own * 8 + turn) * 0x9e3779b1 % steady);
  if (is_in) judge.expect(tile, map.insert_or_reduce(tile, own, -5, Reduction::min).previous == 1);
  const Written<int> erased = map.erase(tile, own);
  judge.expect(tile,
               erased.existed == is_in && (!is_in || erased.previous == -5) && !map.contains(tile, own));
  if (own % 64 == 0) map.insert_or_reduce(tile, steady, 1, Reduction::add);
  if (is_in) judge.count(tile);
}

void churn_keys(Queue queue, Narrow map, u32 steady, u64 tiles, Judge judge) {
  // Few enough at once that most find room.
  const u64 lanes = steady / 16;
  for_each_tile(queue, lanes, [=] LW_LAMBDA(Tile tile, u64 first) {
    for (u64 i = first; i < tiles / 2; i += lanes)
      churn_once(tile, map, steady, static_cast<u32>((1 << 30) + i), judge);
  });
  for_each_solo(queue, lanes, [=] LW_LAMBDA(Solo solo, u64 first) {
    for (u64 i = first; i < tiles / 2; i += lanes)
      churn_once(solo, map, steady, static_cast<u32>((1 << 30) + i), judge);
  });
}

// A key's counts before each add are all different, so they sum to a known total. Beside them, keys come and
// go.
template <TileLike T>
LW_DEVICE void add_once(T tile, CuckooMapWriteRef<u64, u64> map, u64 i, Judge judge) {
  const Written<u64> written = map.insert_or_reduce(tile, i % 3, 1, Reduction::add);
  map.insert_or_reduce(tile, 3 + i % 3, written.previous, Reduction::add);
  map.insert_or_reduce(tile, 6, i, Reduction::max);
  judge.expect(tile, !written.full);
  if (i % 256 == 0 && !map.insert(tile, 7 + i, 1).full) judge.expect(tile, map.erase(tile, 7 + i).existed);
}

void add_to_hot_keys(Queue queue, CuckooMapWriteRef<u64, u64> map, u64 callers, Judge judge) {
  for_each_solo(queue, callers, [=] LW_LAMBDA(Solo solo, u64 i) { add_once(solo, map, i, judge); });
  for_each_tile(queue, callers, [=] LW_LAMBDA(Tile tile, u64 i) { add_once(tile, map, i, judge); });
}

void fill(Queue queue, Narrow map, u64 threads, Judge judge) {
  for_each_solo(queue, threads, [=] LW_LAMBDA(Solo solo, u64 i) {
    if (!map.insert(solo, static_cast<u32>(i), -static_cast<int>(i)).full) judge.count(solo);
  });
}

void count_present(Queue queue, CuckooMapReadRef<u32, int> map, u64 tiles, Judge judge) {
  for_each_tile(queue, tiles, [=] LW_LAMBDA(Tile tile, u64 i) {
    const Found<int> found = map.get(tile, static_cast<u32>(i));
    judge.expect(tile, !found.found || found.value == -static_cast<int>(i));
    if (found.found) judge.count(tile);
  });
}

void use_set(Queue queue, CuckooSetWriteRef<double> set, u64 tiles, Judge judge) {
  for_each_tile(queue, tiles, [=] LW_LAMBDA(Tile tile, u64 i) {
    if (!set.insert(tile, static_cast<double>(i / 2)).existed) judge.count(tile);
    judge.expect(tile, set.contains(tile, static_cast<double>(i / 2)));
  });
  for_each_solo(queue, tiles / 2, [=] LW_LAMBDA(Solo solo, u64 i) {
    if (i % 2 == 0) judge.expect(solo, set.erase(solo, static_cast<double>(i)).existed);
  });
}

void use_index(Queue queue, CuckooIndexWriteRef index, u64 threads, Judge judge) {
  for_each_solo(queue, threads, [=] LW_LAMBDA(Solo solo, u64 row) {
    const u64 hash = Mixer(index.seed())(row / 8);
    const auto has_key = [=](u32 held) { return held / 2 == row / 2; };
    const Written<u32> written = index.insert_if_absent(solo, hash, static_cast<u32>(row), has_key);
    if (written.full) return;
    judge.expect(solo, index.get(solo, hash, has_key).value == (written.existed ? row ^ 1 : row));
    if (!written.existed) judge.count(solo);
  });
}

LW_EXPORT_FUNCTION(share_keys)
LW_EXPORT_FUNCTION(churn_keys)
LW_EXPORT_FUNCTION(add_to_hot_keys)
LW_EXPORT_FUNCTION(fill)
LW_EXPORT_FUNCTION(count_present)
LW_EXPORT_FUNCTION(use_set)
LW_EXPORT_FUNCTION(use_index)

struct Clumping {
  u64 seed;

  LW_DEVICE u32 operator()(u64 key) const {
    const bool is_middling = key >> 30 == 1 || key >> 30 == 2;
    return seed == 0 || is_middling ? 7 : Murmur3(static_cast<u32>(seed))(key);
  }
};

struct Uuids {
  const u64* halves;
  u64 count;

  LW_DEVICE u64 size() const { return count; }
};

LW_DEVICE u64 hash_of_row(const Uuids& keys, u64 row, u64 seed) { return Mixer(seed)(keys.halves[2 * row]); }

LW_DEVICE bool rows_are_equal(const Uuids& keys, u64 row, const Uuids& others, u64 other_row) {
  return keys.halves[2 * row] == others.halves[2 * other_row] &&
         keys.halves[2 * row + 1] == others.halves[2 * other_row + 1];
}

}  // namespace lanework::inline LW_BACKEND::testing::hashing

LW_EXPORT_CUCKOO(lw_clumping_map, lanework::testing::hashing::Clumping, LW_WIDTHS(32, 32))
LW_EXPORT_CUCKOO_INDEX(lw_uuid_index, lanework::testing::hashing::Uuids)
