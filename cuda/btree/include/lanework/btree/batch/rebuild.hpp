// Builds a tree from sorted pairs, reusing its leaves, in the exclusive phase. That serves to create, clear
// and compact it. `uproot` frees all the leaves.
#pragma once

#include <lanework/btree/batch/write.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct ResetTree;
struct FreeLeaves;

// Makes the tree one empty leaf with no history. The inner nodes' notes are zeroes.
template <class Tree>
LW_DEVICE void plant(Tile tile, const Tree& tree, Handle first_leaf) {
  using K = typename Tree::Key;
  auto leaf = Tree::Leaf::empty(tile, 0, kMax<K>, kNoHandle);
  if constexpr (Tree::kVersioned) tree.history.renew(tile, leaf);
  leaf.store_private(tile, tree.leaf(first_leaf));
  for (u32 level = 1; level <= LW_TREE_LEVELS; ++level) {
    auto node = Tree::Inner::empty(tile, 0, kMax<K>, kNoHandle);
    node.insert(tile, 0, 0, level == 1 ? first_leaf : level - 2);
    node.store_private(tile, tree.inner(level - 1));
    tile.elect([&] { tree.note(level - 1)->level = level; });
  }
  tile.elect([&] {
    lw_tree_state& state = *tree.state();
    *tree.allocator.link(first_leaf) = 0;
    state.height = 1, state.index_slack = 0;
    state.shape = {1, LW_TREE_LEVELS, 0, 0};
    for (lw_tree_stripe& stripe : state.len) stripe.count = 0;
  });
}

template <class Tree>
void rebuild(Queue queue, const void* parts, const lw_tree_edit* request, const lw_tree_batch* pairs,
             u32 leaves, u32 fresh) {
  const Edit<Tree> edit{tree_at<Tree>(parts), *request};
  const u64 threads = greater<u64>(edit.tree.raw.most_leaves, leaves);
  if (request->mode == LW_EDIT_COUNT_ONLY) {
    return run_in_grid<ResetTree>(queue, threads, [=] LW_LAMBDA(Grid grid) {
      for_each_leaf(grid, edit.tree, [&](Handle leaf) { edit.count_needs(leaf, 0); });
      grid.sync();
      edit.finish(grid);
    });
  }
  Handle* stock = queue.scratch<Handle>(leaves);
  const Grouping<Tree> grouping(queue, Batch<Tree>(*pairs), {}, true);
  const Inserts<Tree> inserts(queue, 1, pairs->count, Tree::Leaf::kCapacity);
  const Handle* given = at_address<const Handle>(request->stock);
  const bool takes_first_blocks = given == nullptr && fresh == leaves;

  run_in_grid<ResetTree>(queue, threads, [=] LW_LAMBDA(Grid grid) {
    grid.each(fresh, [&](u64 i) { stock[i] = takes_first_blocks ? static_cast<Handle>(i) : given[i]; });
    if (!takes_first_blocks) {
      for_each_leaf(grid, edit.tree, [&](Handle leaf) {
        if (edit.keep_for_snapshots(leaf)) return;
        const u32 place = fresh + take_ticket<Order::relaxed>(&edit.steps().stock_taken);
        place < leaves ? void(stock[place] = leaf) : edit.tree.allocator.free(leaf);
      });
    }
    grid.sync();
    grid.each(inner_nodes_for(edit.tree.state()->budget.leaves),
              [&](u64 node) { *edit.tree.note(static_cast<Handle>(node)) = {}; });
    grid.sync();
    grid.each_tile(1, [&](Tile tile, u64) { plant(tile, edit.tree, stock[0]); });
    grid.once([&] { edit.steps().stock_taken = edit.steps().has_merged = 1; });
  });
  launch_writes(queue,
                Edit<Tree>{edit.tree, {request->status, reinterpret_cast<u64>(stock), LW_EDIT_ASSURED, 0, 0}},
                grouping, inserts);
}

template <class Tree>
void uproot(Queue queue, const void* parts) {
  const Tree tree = tree_at<Tree>(parts);
  run_in_grid<FreeLeaves>(queue, tree.raw.most_leaves, [=] LW_LAMBDA(Grid grid) {
    for_each_leaf(grid, tree, [&](Handle leaf) { tree.allocator.free(leaf); });
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
