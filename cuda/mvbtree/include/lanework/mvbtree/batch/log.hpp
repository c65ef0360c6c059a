// The host's calls on the log of old versions.
#pragma once

#include <lanework/btree/batch/common.hpp>
#include <lanework/mvbtree/detail/history.hpp>

namespace lanework::inline LW_BACKEND::btree {

// The versions of the held snapshots, ascending.
struct Held {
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
LW_DEVICE void skip_unseen(const Tree& tree, Held held, Handle handle) {
  auto* leaf = tree.leaf(handle);
  const Found<u64> reader = held.newest_before(History::stamp(leaf));
  if (!reader.found) return;
  const Handle first = static_cast<Handle>(leaf->key(History::kKeptSlot));
  Handle older = first;
  while (older != kNoHandle && History::stamp(tree.leaf(older)) > reader.value) {
    older = static_cast<Handle>(tree.leaf(older)->key(History::kKeptSlot));
  }
  if (older != first) leaf->key(History::kKeptSlot) = older;
}

template <class Tree>
void prune(Queue queue, const void* parts, const u64* versions, u64 held_count, u64 recorded) {
  const Tree tree = tree_at<Tree>(parts);
  const Held held{versions, held_count};
  lw_old_version* log = tree.history.log();
  u64 staying = 0;
  if (held_count == 0) {
    queue.for_each(recorded,
                   [=] LW_LAMBDA(u64 i) { tree.allocator.free(static_cast<Handle>(log[i].handle)); });
  } else {
    const u64* places = offsets_of(queue, recorded, [=] LW_LAMBDA(u64 i) { return u64{held.sees(log[i])}; });
    staying = queue.read(places + recorded);
    if (staying != recorded) {
      auto* kept = queue.scratch<lw_old_version>(staying);
      const Directory<Tree> leaves = list_leaves(queue, tree, read_shape(queue, tree));
      queue.for_each(leaves.count + recorded, [=] LW_LAMBDA(u64 i) {
        if (i >= recorded) return skip_unseen(tree, held, leaves.values[i - recorded]);
        if (places[i + 1] == places[i]) return;
        skip_unseen(tree, held, static_cast<Handle>(log[i].handle));
        kept[places[i]] = log[i];
      });
      queue.for_each(recorded, [=] LW_LAMBDA(u64 i) {
        if (places[i + 1] == places[i]) tree.allocator.free(static_cast<Handle>(log[i].handle));
        if (i < staying) log[i] = kept[i];
      });
    }
  }
  queue.for_each(1, [=] LW_LAMBDA(u64) {
    tree.history.state()->recorded = static_cast<u32>(staying);
    tree.history.state()->kept_below = 0;
  });
}

// In key order, the logged versions that snapshot `version` sees and that were replaced by the time
// `deadline`.
template <class Tree>
Directory<Tree> list_versions(Queue queue, Tree tree, u64 recorded, u64 version, u64 deadline) {
  const lw_old_version* log = tree.history.log();
  const u64* places = offsets_of(queue, recorded, [=] LW_LAMBDA(u64 i) {
    return u64{log[i].born <= version && version < log[i].until && log[i].until <= deadline};
  });
  const u64 count = queue.read(places + recorded);
  auto* lows = queue.scratch<typename Tree::Key>(count);
  auto* handles = queue.scratch<Handle>(count);
  queue.for_each(recorded, [=] LW_LAMBDA(u64 i) {
    if (places[i + 1] == places[i]) return;
    handles[places[i]] = static_cast<Handle>(log[i].handle);
    lows[places[i]] = tree.leaf(static_cast<Handle>(log[i].handle))->key(Tree::Leaf::Stored::kLowSlot);
  });
  return sort(queue, Directory<Tree>{lows, handles, count});
}

template <class Tree>
void list_orphans(Queue queue, const void* tree, u64 recorded, lw_moment* moment) {
  const Directory<Tree> orphans =
      list_versions(queue, tree_at<Tree>(tree), recorded, moment->version, kMax<u64>);
  moment->orphan_lows = reinterpret_cast<u64>(orphans.keys);
  moment->orphan_handles = reinterpret_cast<u64>(orphans.values);
  moment->orphan_count = static_cast<u32>(orphans.count);
}

}  // namespace lanework::inline LW_BACKEND::btree
