#include <lanework/mvbtree/export.hpp>
#include <lanework/slab/bump.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing {

using Versioned = VersionedBTreeWriteRef<int, long long>;

// How far the first key's value is ahead of the second's, by one range over both.
template <TileLike T>
LW_DEVICE long long lead_by_range(T tile, const Versioned& tree, int first, int second, long long* seen) {
  tile.elect([&] { seen[0] = seen[1] = 0; });
  tree.range(tile, first, second, [&](u64, int key, long long value) {
    if (key == first || key == second) seen[key == second] = value;
  });
  return tile.elect([&] { return seen[0] - seen[1]; });
}

// Writer `w` has the keys `-w - 1` and `w`, and raises the first before the second. A reader that saw the two
// at different times could find the second ahead, or more than one behind.
template <TileLike T>
void raise_pairs(Queue queue, Versioned tree, u64 tiles, Judge judge) {
  long long* seen = queue.scratch<long long>(2 * tiles);
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    constexpr int kWriters = 256, kRounds = 32;
    const int writer = static_cast<int>(i / 2 % kWriters), first = -writer - 1, second = writer;
    for (int round = 1; round <= kRounds; ++round) {
      if (i < 2 * kWriters && i % 2 == 0) {
        judge.expect(tile, !tree.insert(tile, first, round).full && !tree.insert(tile, second, round).full);
        judge.count(tile);
      } else if (round % 2 == 0) {
        const auto snapshot = tree.snapshot(tile);
        const auto early = snapshot.get(tile, first), late = snapshot.get(tile, second);
        const long long lead = (early.found ? early.value : 0) - (late.found ? late.value : 0);
        judge.expect(tile, lead == 0 || lead == 1);
      } else {
        const long long lead = lead_by_range(tile, tree, first, second, seen + 2 * i);
        judge.expect(tile, lead == 0 || lead == 1);
      }
    }
  });
}

template <TileLike T>
void erase_what_was(Queue queue, Versioned tree, SnapshotRef held, u64 tiles, Judge judge) {
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    const int key = -static_cast<int>(i);
    if (tree.erase(tile, key).existed) judge.count(tile);
    const auto was = tree.at(held).floor(tile, key);
    judge.expect(tile, was.found && was.key == key && was.value == -key && !tree.get(tile, key).found);
  });
}

template <TileLike T>
void read_what_was(Queue queue, VersionedBTreeReadRef<int, long long> tree, SnapshotRef held, u64 tiles,
                   Judge judge) {
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    const int key = -static_cast<int>(i);
    judge.expect(tile, tree.at(held).count(tile, key, key) == 1 && !tree.get(tile, key).found);
    if (i == 0) judge.expect(tile, tree.at(held).len(tile) == tiles);
    judge.count(tile);
  });
}

template <TileLike T>
void insert_and_keep(Queue queue, Versioned tree, u64 tiles, Judge judge) {
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    const int key = static_cast<int>(i);
    if (tree.insert(tile, key, key).full) return;
    judge.count(tile);
    if (i % 64 != 0) return;
    const auto kept = tree.keep_snapshot(tile);
    if (kept.found) judge.expect(tile, tree.at(kept.value).get(tile, key).found);
  });
}

using Sale = Tuple<u32, long long>;

template <TileLike T>
void add_sales(Queue queue, VersionedBTreeWriteRef<Sale, u32> tree, SnapshotRef held, u64 tiles,
               Judge judge) {
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    const u32 customer = static_cast<u32>(i / 4);
    if (!tree.insert_if_absent(tile, {customer, -1}, customer).existed) judge.count(tile);
    const Sale from{customer, -100}, to{customer, 100};
    const auto is_before_five = [](u64, Sale key, u32) { return key.second < 5; };
    judge.expect(tile, tree.range(tile, from, to, is_before_five) == 7);
    judge.expect(tile, tree.at(held).range(tile, from, to, is_before_five) == 6);
  });
}

EXPORT_FOR_BOTH_CALLERS(add_sales)
EXPORT_FOR_BOTH_CALLERS(raise_pairs)
EXPORT_FOR_BOTH_CALLERS(erase_what_was)
EXPORT_FOR_BOTH_CALLERS(read_what_was)
EXPORT_FOR_BOTH_CALLERS(insert_and_keep)

}  // namespace lanework::inline LW_BACKEND::testing

LW_EXPORT_VERSIONED_BTREE(lw_bump_tree, lanework::BumpRef, lanework::NeverFreeRef, LW_WIDTHS(32, 32))
