// Batched insert-if-absent, as a step before and a step after a plain insert, in the exclusive phase. The
// first gives each present key its own value to write back. The second reports which elements added a key.
#pragma once

#include <lanework/btree/batch/common.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct KeepPresent;
struct SettleAbsent;

template <class Tree>
void keep_present(Queue queue, const void* parts, const lw_tree_batch* raw, const lw_absent_write* columns) {
  const Tree tree = tree_at<Tree>(parts);
  const Batch<Tree> batch(*raw);
  const lw_absent_write out = *columns;
  queue.for_each<KeepPresent>(batch.count, [=] LW_LAMBDA(u64 i) {
    const LeafSlot located = find_leaf_slot(tree, batch.key(i));
    static_cast<typename Tree::Value*>(out.held)[i] =
        located.found ? tree.leaf(located.leaf)->value(located.slot) : batch.values[i];
    out.is_new[i] = !located.found;
  });
}

// Of the elements that gave a new key its value, the first to set that slot's bit in the leaf's link word is
// the one that added it.
template <class Tree>
void settle_absent(Queue queue, const void* parts, const lw_tree_batch* raw, const lw_absent_write* columns) {
  const Tree tree = tree_at<Tree>(parts);
  const Batch<Tree> batch(*raw);
  const lw_absent_write out = *columns;
  run_in_grid<SettleAbsent>(queue, batch.count, [=] LW_LAMBDA(Grid grid) {
    grid.each(batch.count, [&](u64 i) {
      if (!out.is_new[i]) return;
      const LeafSlot located = find_leaf_slot(tree, batch.key(i));
      // A replay that was refused has added nothing.
      const auto held = static_cast<typename Tree::Value*>(out.held)[i] =
          located.found ? tree.leaf(located.leaf)->value(located.slot) : 0;
      out.leaves[i] = located.leaf;
      out.is_new[i] =
          located.found && held == batch.values[i] &&
          !(atomic::fetch_or<Order::relaxed>(tree.allocator.link(located.leaf), 1u << located.slot) >>
                located.slot &
            1);
    });
    grid.sync();
    grid.each(batch.count, [&](u64 i) {
      if (out.is_new[i]) atomic::store<Order::relaxed>(tree.allocator.link(out.leaves[i]), 0);
      if (i % 8 == 0)
        out.new_bits[i / 8] = bitmap_byte(i / 8, batch.count, [&](u64 n) { return out.is_new[n] != 0; });
    });
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
