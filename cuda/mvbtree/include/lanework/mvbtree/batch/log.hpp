// The host's calls on the log of old versions: freeing those that no held snapshot sees, and listing a
// snapshot's orphans. <lanework/mvbtree/detail/history.hpp> explains the terms.
#pragma once

#include <lanework/btree/batch/edit.hpp>
#include <lanework/mvbtree/detail/history.hpp>
#include <lanework/tile/grid_sort.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct PruneVersions;
struct ListOrphans;

// The versions of the held snapshots, ascending.
struct HeldSnapshots {
  const u64* versions;
  u64 count;

  LW_DEVICE Found<u64> newest_before(u64 stamp) const {
    const u64 older = partition_point(0, count, [&](u64 i) { return versions[i] < stamp; });
    return {older != 0, older != 0 ? versions[older - 1] : 0};
  }

  LW_DEVICE bool sees(const lw_old_version& version) const {
    const Found<u64> newest = newest_before(version.until);
    return newest.found && newest.value >= version.born;
  }
};

// Points a leaf, or a version that stays, past the versions that are about to be freed. The nodes that this
// passes through are all among those, so no other thread changes their links meanwhile.
template <class Tree>
LW_DEVICE void skip_unseen(const Tree& tree, HeldSnapshots held, Handle handle) {
  auto* leaf = tree.leaf(handle);
  const Found<u64> reader = held.newest_before(History::stamp(leaf));
  if (!reader.found) return;
  const Handle first = versions::kept_link(leaf);
  Handle older = first;
  while (older != kNoHandle && History::stamp(tree.leaf(older)) > reader.value)
    older = versions::kept_link(tree.leaf(older));
  if (older != first) *versions::kept_word(leaf) = older;
}

// Likewise for a version's jump, once those that are about to be freed are marked as locked.
template <class Tree>
LW_DEVICE void lengthen_jump(const Tree& tree, u64 oldest, Handle version) {
  const versions::Jump jump = versions::jump_from(tree, version, oldest);
  if (jump.rank == 0) return;
  Handle target = jump.target;
  while (target != kNoHandle && tree.leaf(target)->status().is_locked())
    target = versions::kept_before(tree.leaf(target), oldest);
  if (target != jump.target) versions::set_target(tree, version, target);
}

template <class Tree>
void prune(Queue queue, const void* parts, const lw_status* status, const u64* list, u64 held_count,
           u64 most_versions) {
  const Edit<Tree> edit{tree_at<Tree>(parts), {*status, 0, LW_EDIT_ASSURED, 0, 0}};
  const HeldSnapshots held{list, held_count};
  ScanScratch* scan = held_count != 0 ? queue.scratch<ScanScratch>(1) : nullptr;
  lw_old_version* kept = held_count != 0 ? queue.scratch<lw_old_version>(most_versions) : nullptr;
  run_in_grid<PruneVersions>(queue, most_versions, [=] LW_LAMBDA(Grid grid) {
    const Tree& tree = edit.tree;
    lw_old_version* log = tree.history.log();
    const u32 recorded = tree.history.state()->recorded;
    // The versions that stay and, in the upper half, those that go from the middle of a chain that a snapshot
    // follows.
    const auto weigh = [&](u64 i) {
      return held.sees(log[i]) ? 1 : pack(log[i].until > held.versions[0], 0);
    };
    const auto keep = [&](u64 i, u64 before, u64 weight) {
      if (weight == 1) kept[lower(before)] = log[i];
    };
    const u64 tally = held.count == 0 ? 0 : grid.scan(scan, recorded, weigh, keep);
    if (upper(tally) != 0) {
      for_each_leaf(grid, tree, [&](Handle leaf) { skip_unseen(tree, held, leaf); });
      grid.each(lower(tally), [&](u64 i) { skip_unseen(tree, held, static_cast<Handle>(kept[i].handle)); });
    }
    if (lower(tally) != 0 && tree.history.state()->has_jumps) {
      grid.each(recorded, [&](u64 i) {
        if (!held.sees(log[i]))
          tree.leaf(static_cast<Handle>(log[i].handle))->value(Tree::Leaf::Stored::kStatusSlot) = 1;
      });
      grid.sync();
      grid.each(lower(tally),
                [&](u64 i) { lengthen_jump(tree, held.versions[0], static_cast<Handle>(kept[i].handle)); });
    }
    grid.sync();
    grid.each(recorded, [&](u64 i) {
      if (!held.sees(log[i])) tree.allocator.free(static_cast<Handle>(log[i].handle));
      if (i < lower(tally)) log[i] = kept[i];
    });
    grid.once([&] {
      tree.history.state()->recorded = tree.history.state()->recorded_at_merge = lower(tally);
      tree.history.state()->kept_below = 0;
      if (lower(tally) == 0) tree.history.state()->has_jumps = 0;
      edit.report(0, 0);
    });
  });
}

// Lists old versions in key order, as low fences and handles.
template <class Tree>
class VersionList {
  using K = typename Tree::Key;

 public:
  VersionList(Queue queue, u64 most)
      : listed_(TaggedColumns<K>::in_scratch(queue, most)),
        spare_(TaggedColumns<K>::in_scratch(queue, most)),
        count_(queue.scratch<u32>(1)) {}

  // Of the log's first entries, those that snapshot `version` sees and that were replaced by the time
  // `deadline`. Calls `put(i, low, handle)` for each, and returns their number.
  template <class Put>
  LW_DEVICE u32 list(Grid grid, const Tree& tree, u32 entries, u64 version, u64 deadline, Put put) const {
    const lw_old_version* log = tree.history.log();
    grid.once([&] { *count_ = 0; });
    grid.sync();
    grid.each(entries, [&](u64 i) {
      const lw_old_version old = log[i];
      if (old.born > version || version >= old.until || old.until > deadline) return;
      const Handle handle = static_cast<Handle>(old.handle);
      const K low = tree.leaf(handle)->key(Tree::Leaf::Stored::kLowSlot);
      listed_.put(take_ticket<Order::relaxed>(count_), {low, handle});
    });
    grid.sync();
    const u32 count = *count_;
    const TaggedColumns<K> sorted = sort_in_grid(grid, listed_, spare_, count);
    grid.each(count, [&](u64 i) { put(i, sorted.keys[i], sorted.tags[i]); });
    return count;
  }

 private:
  TaggedColumns<K> listed_, spare_;
  u32* count_;
};

template <class Tree>
void list_orphans(Queue queue, const void* parts, const lw_moment* raw) {
  using K = typename Tree::Key;
  const Tree tree = tree_at<Tree>(parts);
  const lw_moment moment = *raw;
  const VersionList<Tree> listing(queue, moment.most_orphans);
  run_in_grid<ListOrphans>(queue, moment.most_orphans, [=] LW_LAMBDA(Grid grid) {
    const lw_history_state* state = tree.history.state();
    Handle* handles = at_address<Handle>(moment.orphan_handles);
    const auto put = [&](u64 i, K low, Handle handle) {
      at_address<K>(moment.orphan_lows)[i] = low, handles[i + 1] = handle;
    };
    const u32 count = state->merged_at <= moment.version ? 0
                                                         : listing.list(grid, tree, state->recorded_at_merge,
                                                                        moment.version, kMax<u64>, put);
    grid.once([&] { handles[0] = count; });
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
