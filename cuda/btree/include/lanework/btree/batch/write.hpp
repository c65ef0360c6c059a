// A batch of inserts or of erases, as one launch in the exclusive phase.
//
// 1. The keys are grouped by leaf: by claims where they are few, and otherwise by sorting them.
// 2. If room isn't sure, a dry run counts exactly what is needed. With too little, nothing changes.
// 3. One tile rewrites each leaf, with no lock. A leaf that becomes many is shared out, so a batch that lands
//    in one leaf is as parallel as any other.
// 4. New leaves enter the index, or thin ones merge.
#pragma once

#include <lanework/btree/batch/leaf_claims.hpp>
#include <lanework/btree/batch/leaf_group.hpp>
#include <lanework/btree/batch/merges.hpp>
#include <lanework/btree/batch/splits.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct InsertBatch;
struct EraseBatch;

// Steps 3 and 4 of an insert.
template <class Tree>
class Inserts {
  using K = typename Tree::Key;
  using Leaf = typename Tree::Leaf;

 public:
  using Name = InsertBatch;
  static constexpr bool kAddsKeys = true;

  // A leaf that overflows is cut into pieces of at most `fill` pairs.
  Inserts(Queue queue, u64 leaves, u64 count, u32 fill)
      : growth_(queue, leaves, lesser(count, leaves + count / fill)), fill_(fill) {}

  // `for_each_key(f)` calls `f(position)` for a few distinct keys.
  template <class ForEachKey>
  LW_DEVICE void write_few(Tile tile, const Edit<Tree>& edit, const Batch<Tree>& batch, Handle handle,
                           Leaf& leaf, bool is_dry, ForEachKey for_each_key) const {
    const Tree& tree = edit.tree;
    u32 added = 0;
    if (is_dry) {
      for_each_key([&](u32 i) { added += !leaf.search(tile, batch.key(i)).found; });
      return tile.elect([&] { edit.count_needs(handle, leaf.count() + added > Leaf::kCapacity); });
    }
    edit.preserve(tile, leaf);
    // After a split, `leaf` is whichever half the last key went to.
    Handle other = kNoHandle, sibling = kNoHandle;
    K separator = 0;
    for_each_key([&](u32 i) {
      const K key = batch.key(i);
      const auto value = batch.values[i];
      if (sibling == kNoHandle && leaf.is_full() && !leaf.search(tile, key).found) {
        other = sibling = tile.elect([&] { return edit.take_leaf(); });
        Leaf upper_half = leaf.split(tile, sibling);
        separator = upper_half.low(tile);
        upper_half.store_private(tile, tree.leaf(sibling));
      }
      if (sibling != kNoHandle && (key >= separator) != (handle == sibling)) {
        leaf.store_private(tile, tree.leaf(handle));
        const Handle left = handle;
        handle = other, other = left;
        leaf = Leaf::template load<Load::settled>(tile, tree.leaf(handle));
      }
      const Place place = leaf.search(tile, key);
      place.found ? leaf.replace(tile, place.slot, value) : leaf.insert(tile, place.slot, key, value);
      added += !place.found;
    });
    leaf.store_private(tile, tree.leaf(handle));
    edit.count_pairs(tile, added);
    if (sibling == kNoHandle) return;
    const K low = tree.leaf(handle == sibling ? other : handle)->key(Leaf::Stored::kLowSlot);
    const u32 place = splits().announce(tile, edit, 0, low, 1);
    tile.elect([&] { splits().lows[place] = separator, splits().handles[place] = sibling; });
  }

  LW_DEVICE void write_group(Tile tile, const Edit<Tree>& edit, const LeafGroup<Tree>& group, u32 begin,
                             Handle handle, Leaf& leaf, bool is_dry) const {
    const u32 added = Pieces::needed_for(Leaf::kCapacity, fill_, group.rows()) - 1;
    if (is_dry) return tile.elect([&] { edit.count_needs(handle, added); });
    edit.count_pairs(tile, group.rows() - leaf.count());
    edit.preserve(tile, leaf);
    const u32 first = added != 0 ? splits().announce(tile, edit, 0, leaf.low(tile), added) : 0;
    if (added >= kMostPiecesInTurn) {
      leaf.store_private(tile, edit.tree.leaf(handle));
      return tile.elect([&] {
        growth_.large.add(edit.steps().large_splits,
                          {handle, first, added, begin, group.end(), group.kept(), 0});
      });
    }
    Handle next = kNoHandle;
    LW_NO_UNROLL
    for (u32 piece = added + 1; piece-- != 0;) {
      const Handle own =
          piece == 0 ? handle
                     : tile.elect([&] { return splits().handles[first + piece - 1] = edit.take_leaf(); });
      group.make_piece(tile, edit.tree.leaf(handle), added + 1, piece, next, leaf);
      store_piece(tile, edit, leaf, first, piece, next = own);
    }
  }

  // After a barrier.
  LW_DEVICE void finish(Grid grid, const Edit<Tree>& edit, const SortedBatch<Tree>& sorted) const {
    if (const u64 counted = edit.steps().large_splits[0]) {
      grid.each(lower(counted), [&](u64 i) {
        const auto split = growth_.large.of_piece(counted, i);
        splits().handles[split.first + i - split.pieces_before] = edit.take_leaf();
      });
      grid.sync();
      growth_.large.write_pieces(grid, counted, [&](Tile tile, const LargeSplits::Split& split, u32 piece) {
        const Handle* siblings = splits().handles + split.first;
        auto* old = edit.tree.leaf(split.node);
        Leaf leaf = Leaf::template load<Load::settled>(tile, old);
        const LeafGroup<Tree> group(tile, sorted, leaf, split.begin, split.end, split.kept, split.added + 1,
                                    piece);
        group.make_piece(tile, old, split.added + 1, piece, piece < split.added ? siblings[piece] : kNoHandle,
                         leaf);
        store_piece(tile, edit, leaf, split.first, piece, piece == 0 ? split.node : siblings[piece - 1]);
      });
    }
    growth_.enter_new_leaves(grid, edit);
  }

 private:
  LW_DEVICE const Splits<K>& splits() const { return growth_.of_even_levels; }

  LW_DEVICE void store_piece(Tile tile, const Edit<Tree>& edit, Leaf& leaf, u32 first, u32 piece,
                             Handle handle) const {
    leaf.store_private(tile, edit.tree.leaf(handle));
    if (piece == 0) return;
    const K low = leaf.low(tile);
    tile.elect([&] { splits().lows[first + piece - 1] = low; });
  }

  IndexGrowth<Tree> growth_;
  u32 fill_;
};

// The same steps of an erase.
template <class Tree>
class Erases {
  using Leaf = typename Tree::Leaf;

 public:
  using Name = EraseBatch;
  static constexpr bool kAddsKeys = false;

  Erases(Queue queue, u64 leaves, u64 count) : merges_(queue, lesser(leaves / 2, count)) {}

  template <class ForEachKey>
  LW_DEVICE void write_few(Tile tile, const Edit<Tree>& edit, const Batch<Tree>& batch, Handle handle,
                           Leaf& leaf, bool is_dry, ForEachKey for_each_key) const {
    u32 entries = 0;
    for_each_key([&](u32 i) {
      const Place place = leaf.search(tile, batch.key(i));
      entries |= u32{place.found} << place.slot;
    });
    remove(tile, edit, handle, leaf, entries, is_dry);
  }

  LW_DEVICE void write_group(Tile tile, const Edit<Tree>& edit, const LeafGroup<Tree>& group, u32,
                             Handle handle, Leaf& leaf, bool is_dry) const {
    remove(tile, edit, handle, leaf, ((1u << leaf.count()) - 1) ^ group.kept(), is_dry);
  }

  LW_DEVICE void finish(Grid grid, const Edit<Tree>& edit, const SortedBatch<Tree>&) const {
    merges_.run(grid, edit);
  }

 private:
  LW_DEVICE void remove(Tile tile, const Edit<Tree>& edit, Handle handle, Leaf& leaf, u32 entries,
                        bool is_dry) const {
    if (entries == 0) return;
    if (is_dry) return tile.elect([&] { edit.count_needs(handle, 0); });
    edit.preserve(tile, leaf);
    remove_entries(tile, leaf, entries);
    leaf.store_private(tile, edit.tree.leaf(handle));
    edit.count_pairs(tile, 0 - u64{count_bits(entries)});
    merges_.consider(tile, edit, 0, leaf);
  }

  Merges<Tree> merges_;
};

// Step 1.
template <class Tree>
class Grouping {
  using K = typename Tree::Key;
  using V = typename Tree::Value;

 public:
  // A batch that is known to ascend, or that `presorted` has, needs no scratch memory.
  Grouping(Queue queue, Batch<Tree> input, lw_sorted_batch presorted, bool is_known_to_ascend)
      : batch(input),
        claims(queue, presorted.keys || is_known_to_ascend ? 0 : input.count),
        presorted_(presorted),
        is_known_to_ascend_(is_known_to_ascend),
        listed_(TaggedColumns<K>::in_scratch(queue, presorted.keys || is_known_to_ascend ? 0 : input.count)),
        spare_(TaggedColumns<K>::in_scratch(queue, presorted.keys || is_known_to_ascend ? 0 : input.count)),
        room_(queue.scratch<ScanRoom>(1)) {}

  LW_DEVICE bool seems_to_ascend() const {
    constexpr u32 kLeastKeys = 16;
    if (batch.count < kLeastKeys) return false;
    bool ascends = true;
    LW_UNROLL
    for (u32 i = 1; i < 8; ++i) ascends &= batch.key(i - 1) < batch.key(i);
    return ascends;
  }

  // Returns the keys that are grouped by sorting. Sets `has_claims` if the others have claimed their leaves.
  LW_DEVICE SortedBatch<Tree> run(Grid grid, const Edit<Tree>& edit, bool may_ascend,
                                  bool& has_claims) const {
    const KeyOrder<K> stored({0, 0});
    const u32 count = static_cast<u32>(batch.count);
    if (presorted_.keys) {
      const bool tags_are_values = sizeof(V) == 4;
      return {static_cast<const K*>(presorted_.keys), tags_are_values ? nullptr : presorted_.tags,
              tags_are_values ? reinterpret_cast<const V*>(presorted_.tags) : batch.values, *presorted_.count,
              stored};
    }
    if (is_known_to_ascend_ || (may_ascend && ascends(grid, edit)))
      return {batch.keys, nullptr, batch.values, count, batch.order};

    u32 listed = 0;
    // With many keys for each leaf, nearly all would be crowded.
    has_claims = count / 4 <= edit.shape().leaves;
    if (has_claims) {
      claims.claim(grid, edit, batch);
      if (edit.steps().has_crowded_leaf) listed = claims.list_crowded(grid, edit, batch, listed_);
    } else {
      grid.each(listed = count,
                [&](u64 i) { listed_.put(static_cast<u32>(i), {batch.key(i), static_cast<u32>(i)}); });
      grid.sync();
    }
    if (listed == 0) return {nullptr, nullptr, nullptr, 0, stored};
    const TaggedColumns<K> sorted = sort_in_grid(grid, listed_, spare_, listed);
    if (!batch.values) return {sorted.keys, nullptr, nullptr, listed, stored};
    const TaggedColumns<K> distinct = sorted.keys == listed_.keys ? spare_ : listed_;
    return {distinct.keys, distinct.tags, batch.values,
            keep_last_of_equal(grid, room_, sorted, listed, distinct), stored};
  }

  Batch<Tree> batch;
  LeafClaims<Tree> claims;

 private:
  LW_DEVICE bool ascends(Grid grid, const Edit<Tree>& edit) const {
    u32* is_unsorted = &edit.steps().is_unsorted;
    grid.each(batch.count - 1, [&](u64 i) {
      if (batch.key(i) >= batch.key(i + 1) && atomic::load_hint(is_unsorted) == 0)
        atomic::store<Order::relaxed>(is_unsorted, 1);
    });
    grid.sync();
    return *is_unsorted == 0;
  }

  lw_sorted_batch presorted_;
  bool is_known_to_ascend_;
  TaggedColumns<K> listed_, spare_;
  ScanRoom* room_;
};

// Step 3, or with `is_dry` step 2. It ends with a barrier.
template <class Tree, class Writes>
LW_DEVICE void write_leaves(Grid grid, const Edit<Tree>& edit, const Grouping<Tree>& grouping,
                            const Writes& writes, const SortedBatch<Tree>& sorted, bool has_claims,
                            bool is_dry) {
  using Leaf = typename Tree::Leaf;
  const Tree& tree = edit.tree;
  grid.each_chosen(
      has_claims ? grouping.batch.count : 0, [&](u64 i) { return grouping.claims.owned_by(i); },
      [&](Tile tile, u64, Handle handle) {
        Leaf leaf = Leaf::template fetch<Load::settled>(tile, tree.leaf(handle));
        const u32 list = tile.elect([&] {
          u32* link = tree.allocator.link(handle);
          const u32 claimed = *link;
          if (!is_dry) *link = 0;
          return claimed;
        });
        leaf.adopt_status(tile);
        writes.write_few(tile, edit, grouping.batch, handle, leaf, is_dry,
                         [&](auto f) { grouping.claims.for_each_winner(grouping.batch, list, f); });
      });
  grid.each_chosen(
      sorted.count, [&](u64 i) { return leaf_if_first(tree, sorted, static_cast<u32>(i)); },
      [&](Tile tile, u64 i, Handle handle) {
        Leaf leaf = Leaf::template load<Load::settled>(tile, tree.leaf(handle));
        const LeafGroup<Tree> group(tile, sorted, leaf, static_cast<u32>(i));
        writes.write_group(tile, edit, group, static_cast<u32>(i), handle, leaf, is_dry);
      });
  grid.sync();
}

template <class Tree, class Writes>
void launch_writes(Queue queue, Edit<Tree> edit, Grouping<Tree> grouping, Writes writes) {
  const u64 count = grouping.batch.count;
  run_in_grid<typename Writes::Name, kEditBlocksPerSm<Tree>>(
      queue, count * kTileLanes, [=] LW_LAMBDA(Grid grid) {
        const bool may_ascend = grouping.seems_to_ascend();
        bool has_claims = false, is_dry = !edit.is_sure_to_fit(Writes::kAddsKeys ? count : 0, count);
        const SortedBatch<Tree> sorted = grouping.run(grid, edit, may_ascend, has_claims);
        // All threads must have judged the room before any takes some.
        if (edit.request.mode == LW_EDIT_CHECKED && !has_claims) grid.sync();
        LW_NO_UNROLL
        for (;; is_dry = false) {
          write_leaves(grid, edit, grouping, writes, sorted, has_claims, is_dry);
          if (!is_dry) {
            writes.finish(grid, edit, sorted);
            break;
          }
          if (edit.admits_counted(grid)) continue;
          grid.each(has_claims ? count : 0, [&](u64 i) {
            if (const Found<Handle> owned = grouping.claims.owned_by(i); owned.found)
              *edit.tree.allocator.link(owned.value) = 0;
          });
          break;
        }
        edit.finish(grid, may_ascend);
      });
}

template <class Tree>
void write_batch(Queue queue, const void* parts, const lw_tree_edit* request, const lw_tree_batch* raw,
                 const lw_sorted_batch* presorted) {
  const Edit<Tree> edit{tree_at<Tree>(parts), *request};
  const Grouping<Tree> grouping(queue, Batch<Tree>(*raw), *presorted, false);
  const u64 leaves = edit.tree.raw.most_leaves;
  if (!raw->values) return launch_writes(queue, edit, grouping, Erases<Tree>(queue, leaves, raw->count));
  // New leaves keep two slots free, so that the next inserts don't split them all.
  launch_writes(queue, edit, grouping, Inserts<Tree>(queue, leaves, raw->count, Tree::Leaf::kCapacity - 2));
}

}  // namespace lanework::inline LW_BACKEND::btree
