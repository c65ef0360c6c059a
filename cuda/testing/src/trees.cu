#include <lanework/mvbtree/export.hpp>
#include <lanework/select/detail/arrays.hpp>
#include <lanework/select/detail/sample.hpp>
#include <lanework/slab/bump.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing {

using Versioned = VersionedBTreeWriteRef<int, long long>;

LW_DEVICE Quad<u32>* quads_of(const SlabRef& slab, Handle handle) {
  return static_cast<Quad<u32>*>(slab.address(handle));
}

LW_DEVICE void mark(Tile tile, Quad<u32>* block, u32 word) {
  tile.each([&](Lane lane) { atomic::store_private_quad(block + lane.rank, {{word, word, word, word}}); });
}

LW_DEVICE bool is_marked(Tile tile, const Quad<u32>* block, u32 word) {
  return tile.ballot([&](Lane lane) {
    return atomic::load_quad<Load::fenced>(block + lane.rank).at[3] != word;
  }) == 0;
}

void churn(Queue queue, SlabRef slab, u64 tiles, Judge judge) {
  for_each_tile(queue, tiles, [=] LW_LAMBDA(Tile tile, u64 i) {
    for (u32 round = 0; round < 1 + i % 4; ++round) {
      const Handle handle = allocate_for_tile(tile, slab);
      if (handle == kNoHandle) continue;
      mark(tile, quads_of(slab, handle), static_cast<u32>(i));
      Backoff().pause();
      judge.expect(tile, is_marked(tile, quads_of(slab, handle), static_cast<u32>(i)));
      judge.count(tile);
      tile.elect([&] { slab.free(handle); });
    }
  });
}

void replace_shared(Queue queue, SlabRef slab, EpochRef epoch, u64 tiles, Judge judge) {
  constexpr u32 kSlots = 61;
  // Each holds one more than a handle.
  u32* slots = queue.zeroed<u32>(kSlots);
  for_each_tile(queue, tiles, [=] LW_LAMBDA(Tile tile, u64 i) {
    u32* slot = slots + i % kSlots;
    if (i % 3 != 0) {
      const Pinned<EpochRef> pin(tile, epoch);
      const u32 found = tile.elect([&] { return atomic::load<Order::acquire>(slot); });
      if (found == 0) return;
      const u32 word = tile.elect([&] { return atomic::load<Order::fenced>(quads_of(slab, found - 1)->at); });
      Backoff().pause();
      return judge.expect(tile,
                          word % kSlots == i % kSlots && is_marked(tile, quads_of(slab, found - 1), word));
    }
    const Handle fresh = allocate_for_tile(tile, slab);
    if (fresh != kNoHandle) mark(tile, quads_of(slab, fresh), static_cast<u32>(i));
    if (fresh != kNoHandle) judge.count(tile);
    tile.elect([&] {
      const u32 old = fresh == kNoHandle ? 0 : atomic::exchange<Order::acq_rel>(slot, fresh + 1);
      old != 0 ? epoch.retire(slab, old - 1) : void(epoch.advance());
      epoch.tidy(slab);
    });
  });
  queue.for_each(kSlots, [=] LW_LAMBDA(u64 i) {
    if (slots[i] != 0) epoch.retire(slab, slots[i] - 1);
  });
}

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

LW_EXPORT_FUNCTION(churn)
LW_EXPORT_FUNCTION(replace_shared)
EXPORT_FOR_BOTH_CALLERS(raise_pairs)
EXPORT_FOR_BOTH_CALLERS(erase_what_was)
EXPORT_FOR_BOTH_CALLERS(read_what_was)
EXPORT_FOR_BOTH_CALLERS(insert_and_keep)
EXPORT_FOR_BOTH_CALLERS(insert_floats)

}  // namespace lanework::inline LW_BACKEND::testing

extern "C" lw_u64 LW_EXPORT(lw_sampled_position)(lw_u64 length, lw_u64 k, lw_u64 draw) {
  const auto plan = lanework::selection::Plan::of(1, length, k, lanework::selection::finishing_cost(1), true);
  return draw < plan.draws ? plan.position(draw) : length;
}

LW_EXPORT_VERSIONED_BTREE(lw_bump_tree, lanework::BumpRef, lanework::NeverFreeRef, LW_WIDTHS(32, 32))
