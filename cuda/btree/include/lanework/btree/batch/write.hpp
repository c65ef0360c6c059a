// A batch of inserts or of erases, as one launch in the exclusive phase.
//
// 1. The keys are grouped by leaf.
// 2. If room isn't sure, a dry run counts exactly what is needed. With too little, nothing changes.
// 3. One thread or tile rewrites each leaf, with no lock. A leaf that becomes many is shared out, so a batch
//    that lands in one leaf is as parallel as any other.
// 4. New leaves enter the index, or thin ones merge.
//
// A large, sparse batch of inserts first fills the leaves that needn't split, in roomy_leaves.hpp.
#pragma once

#include <lanework/btree/batch/grouping.hpp>
#include <lanework/btree/batch/leaf_group.hpp>
#include <lanework/btree/batch/merges.hpp>
#include <lanework/btree/batch/roomy_leaves.hpp>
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
  // A node takes 32 to 64 registers, and one that splits twice that.
  static constexpr u32 kBlocksPerSm = blocks_for<Tree>(2);

  // A leaf that overflows is cut into pieces of at most `fill` pairs.
  Inserts(Queue queue, u64 leaves, u64 count, u32 fill)
      : growth_(queue, leaves, lesser(count, leaves + count / fill)), fill_(fill) {}

  // Whether `write_few` can take these keys. A whole warp waits for `write_group`, so it pays to find out
  // whether some only replace values.
  static LW_DEVICE bool are_few(const SerialImage<Leaf>& leaf, LeafKeys<Tree> keys) {
    const u32 most = most_for_one_split(leaf);
    return !keys.has_more_than(most) ||
           (!keys.has_more_than(Leaf::kCapacity) && count_new(leaf, keys) <= most);
  }

  // Each of a warp's threads writes one leaf, unless that is `kNoHandle`.
  LW_DEVICE void write_few(const Edit<Tree>& edit, Route route, SerialImage<Leaf>& leaf, LeafKeys<Tree> keys,
                           bool is_dry) const {
    if (is_dry) {
      if (route.leaf == kNoHandle) return;
      return edit.count_needs(route.leaf, leaf.count() + count_new(leaf, keys) > Leaf::kCapacity);
    }
    edit.preserve_in_step(route.leaf, leaf);
    const auto add_sibling = [&](K low, K separator) {
      const Handle sibling = edit.take_leaf();
      splits().announce_one(edit, 0, route.parent, low, separator, sibling);
      return sibling;
    };
    edit.count_few_pairs(insert_few(leaf, route.leaf, keys, edit.leaves(), add_sibling));
  }

  LW_DEVICE void write_group(Tile tile, const Edit<Tree>& edit, const LeafGroup<Tree>& group, u32 begin,
                             Route route, Leaf& leaf, bool is_dry) const {
    const Handle handle = route.leaf;
    const u32 added = Pieces::needed_for(Leaf::kCapacity, fill_, group.rows()) - 1;
    if (is_dry) return tile.elect([&] { edit.count_needs(handle, added); });
    edit.count_pairs(tile, group.rows() - leaf.count());
    edit.preserve(tile, edit.tree.leaf(handle), leaf);
    const K low = leaf.low(tile);
    const u32 first =
        added == 0 ? 0 : tile.elect([&] { return splits().announce(edit, 0, route.parent, low, added); });
    if (added >= kMostPiecesInTurn) {
      leaf.store_live(tile, edit.tree.leaf(handle));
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

  static LW_DEVICE u32 count_new(const SerialImage<Leaf>& leaf, LeafKeys<Tree> keys) {
    u32 count = 0;
    LW_NO_UNROLL
    for (; !keys.is_done(); keys.advance())
      count += !search_alone(leaf, keys.key()).found && !keys.is_overridden();
    return count;
  }

  LW_DEVICE void store_piece(Tile tile, const Edit<Tree>& edit, Leaf& leaf, u32 first, u32 piece,
                             Handle handle) const {
    leaf.store_live(tile, edit.tree.leaf(handle));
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
  static constexpr u32 kBlocksPerSm = sizeof(typename Leaf::Stored) == 128 ? 3 : blocks_for<Tree>(2);

  Erases(Queue queue, u64 leaves, u64 count) : merges_(queue, lesser(leaves / 2, count)) {}

  static LW_DEVICE bool are_few(const SerialImage<Leaf>&, LeafKeys<Tree> keys) {
    return !keys.has_more_than(kNodeSlots);
  }

  LW_DEVICE void write_few(const Edit<Tree>& edit, Route route, SerialImage<Leaf>& leaf, LeafKeys<Tree> keys,
                           bool is_dry) const {
    u32 entries = 0;
    LW_NO_UNROLL
    for (; route.leaf != kNoHandle && !keys.is_done(); keys.advance()) {
      const Place place = search_alone(leaf, keys.key());
      entries |= u32{place.found} << place.slot;
    }
    if (is_dry) return entries == 0 ? void() : edit.count_needs(route.leaf, 0);
    const Handle live = entries == 0 ? kNoHandle : route.leaf;
    edit.preserve_in_step(live, leaf);
    leaf.erase_entries(SerialTile{}, entries);
    store_in_step(leaf, live, edit.leaves(), lowest_bit(entries | 1u << kNodeSlots));
    if (entries != 0) note_erased(SerialTile{}, edit, route, leaf, entries);
  }

  LW_DEVICE void write_group(Tile tile, const Edit<Tree>& edit, const LeafGroup<Tree>& group, u32,
                             Route route, Leaf& leaf, bool is_dry) const {
    const u32 old_count = leaf.count(), entries = ((1u << old_count) - 1) ^ group.kept();
    if (entries == 0) return;
    if (is_dry) return tile.elect([&] { edit.count_needs(route.leaf, 0); });
    edit.preserve(tile, edit.tree.leaf(route.leaf), leaf);
    leaf.erase_entries(tile, entries);
    leaf.store_changes(tile, edit.tree.leaf(route.leaf), lowest_bit(entries), old_count);
    note_erased(tile, edit, route, leaf, entries);
  }

  LW_DEVICE void finish(Grid grid, const Edit<Tree>& edit, const SortedBatch<Tree>&) const {
    merges_.run(grid, edit);
  }

 private:
  template <TileLike T, class Image>
  LW_DEVICE void note_erased(T tile, const Edit<Tree>& edit, Route route, Image& leaf, u32 entries) const {
    tile.elect([&] { edit.count_few_pairs(-static_cast<int>(count_bits(entries))); });
    if (edit.request.keeps_leaves) return edit.count_if_empty(tile, leaf);
    if (may_merge<Leaf>(edit, 0, leaf.count())) tile.elect([&] { merges_.list(edit, 1, route.parent); });
  }

  Merges<Tree> merges_;
};

// Step 3, or with `is_dry` step 2. It ends with a barrier.
template <class Tree, class Writes>
LW_DEVICE void write_leaves(Grid grid, const Edit<Tree>& edit, const Grouping<Tree>& grouping,
                            const Writes& writes, const SortedBatch<Tree>& sorted, LeafChoice choice,
                            bool has_claims, bool is_dry) {
  using Leaf = typename Tree::Leaf;
  using Claim = typename LeafClaims<Tree>::Claim;
  const Tree& tree = edit.tree;
  const CrampedLeaf* cramped = choice.kind == choice.cramped ? choice.list : nullptr;
  // The sorted keys come first, and then those that have claims.
  const auto leaf_if_first = [&](u32 i) -> Found<Claim> {
    if (cramped) return {true, {cramped[i].route, 0}};
    if (i >= sorted.count) return grouping.claims.owned_by(tree, i - sorted.count, !is_dry);
    const auto [is_first, route] = sorted.route_if_first(tree, i);
    return {is_first, {route, 0}};
  };
  const auto first_key = [&](u32 i) { return cramped ? cramped[i].first_key : i; };
  grid.each_chosen(
      cramped ? edit.steps().cramped_leaves
              : sorted.count + static_cast<u32>(has_claims ? grouping.batch.count : 0),
      leaf_if_first,
      [&](u32 i, Found<Claim> chosen) {
        Route route{chosen.value.route.parent, chosen.found ? chosen.value.route.leaf : kNoHandle};
        // A split's atomic is slow if it misses the cache.
        if (cramped && chosen.found) atomic::prefetch(tree.note(route.parent));
        const u32 begin = chosen.found ? first_key(i) : 0;
        auto leaf = load_if_any<Leaf>(route.leaf, edit.leaves());
        const LeafKeys<Tree> keys(grouping, sorted, chosen.value.latest, begin, leaf.high(SerialTile{}));
        const bool only_fills = choice.kind == choice.roomy;
        const bool has_too_many =
            chosen.found &&
            (only_fills ? keys.has_more_than(Leaf::kCapacity - leaf.count()) : !Writes::are_few(leaf, keys));
        if (has_too_many && only_fills) choice.add_cramped(edit, route, i);
        if (has_too_many) route.leaf = kNoHandle;
        writes.write_few(edit, route, leaf, keys, is_dry);
        return !has_too_many || only_fills;
      },
      [&](Tile tile, u32 i, Claim claim) {
        Leaf leaf = Leaf::template load<Load::settled>(tile, tree.leaf(claim.route.leaf));
        const LeafGroup<Tree> group(tile, sorted, leaf, first_key(i));
        writes.write_group(tile, edit, group, first_key(i), claim.route, leaf, is_dry);
      });
  grid.sync();
}

template <class Tree, class Writes>
void launch_writes(Queue queue, Edit<Tree> edit, Grouping<Tree> grouping, Writes writes,
                   LeafChoice first_choice = {}) {
  const u64 count = grouping.batch.count;
  run_in_grid<typename Writes::Name, Writes::kBlocksPerSm>(
      queue, lesser(count * kTileLanes, threads_beside_readers(edit.tree, Writes::kBlocksPerSm)),
      [=] LW_LAMBDA(Grid grid) {
        bool may_ascend = grouping.seems_to_ascend();
        bool has_claims = false, is_dry = !edit.is_sure_to_fit(Writes::kAddsKeys ? count : 0, count);
        const SortedBatch<Tree> sorted = grouping.run(grid, edit, may_ascend, has_claims);
        // All threads must have judged the room before any takes some.
        if (edit.request.mode == LW_EDIT_CHECKED && !has_claims) grid.sync();
        LW_NO_UNROLL
        for (LeafChoice choice = Writes::kAddsKeys ? first_choice : LeafChoice{};; is_dry = false) {
          write_leaves(grid, edit, grouping, writes, sorted, choice, has_claims, is_dry);
          if (choice.kind == choice.roomy) {
            choice.kind = choice.cramped;
            continue;
          }
          if (!is_dry) {
            writes.finish(grid, edit, sorted);
            break;
          }
          if (edit.admits_counted(grid)) continue;
          grid.each(has_claims ? count : 0,
                    [&](u64 i) { grouping.claims.owned_by(edit.tree, static_cast<u32>(i), true); });
          break;
        }
        constexpr u32 kOwnBit = 1 << Writes::kAddsKeys;
        grid.once(
            [&] { edit.shape().ascended = (edit.shape().ascended & ~kOwnBit) | (may_ascend ? kOwnBit : 0); });
        edit.finish(grid);
      });
}

template <class Tree>
void write_batch(Queue queue, const void* parts, const lw_tree_edit* request, const lw_tree_batch* raw,
                 const lw_sorted_batch* presorted) {
  const Edit<Tree> edit{tree_at<Tree>(parts), *request};
  const Grouping<Tree> grouping(queue, Batch<Tree>(*raw), *presorted, false);
  if (grouping.may_claim(grouping.batch, *presorted))
    grouping.claims.find_routes_ahead(queue, edit.tree, grouping.batch);
  const u64 leaves = edit.tree.raw.most_leaves;
  if (!raw->values) return launch_writes(queue, edit, grouping, Erases<Tree>(queue, leaves, raw->count));
  // New leaves keep two slots free, so that the next inserts don't split them all.
  const Inserts<Tree> inserts(queue, leaves, raw->count, Tree::Leaf::kCapacity - 2);
  LeafChoice choice;
  if (!WideWord<typename Tree::Key> && presorted->keys && request->mode == LW_EDIT_ASSURED &&
      raw->count <= 2 * leaves)
    choice.list = queue.scratch_if_any<CrampedLeaf>(lesser(raw->count, leaves));
  if (choice.list) choice.kind = choice.roomy;
  if constexpr (sizeof(typename Tree::Leaf::Stored) == 128) {
    if (choice.list)
      fill_roomy_leaves(queue, edit, grouping.batch, *presorted, choice), choice.kind = choice.cramped;
  }
  launch_writes(queue, edit, grouping, inserts, choice);
}

}  // namespace lanework::inline LW_BACKEND::btree
