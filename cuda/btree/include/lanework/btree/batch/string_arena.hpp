// A copying garbage collector for string keys' records. One call marks and measures the live ones, and a
// second moves them to a new arena. Many slots may share a record, so its first word holds the mark, and then
// the forwarding address.
#pragma once

#include <lanework/btree/batch/common.hpp>
#include <lanework/btree/detail/string_key.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct MoveStrings;

// Calls `f(key&)` for each slot that has a record, in every node and old version. It ends with a barrier.
template <class Tree, class F>
LW_DEVICE void for_each_record(Grid grid, const Tree& tree, F f) {
  const auto in_node = [&](auto* node) {
    LW_NO_UNROLL
    for (u32 slot = 0; slot < kNodeSlots; ++slot) {
      if (node->key(slot).record_words() != 0) f(node->key(slot));
    }
  };
  for_each_leaf(grid, tree, [&](Handle leaf) { in_node(tree.leaf(leaf)); });
  grid.each(inner_nodes_for(tree.state()->budget.leaves), [&](u64 node) {
    if (tree.note(static_cast<Handle>(node))->level != 0) in_node(tree.inner(static_cast<Handle>(node)));
  });
  if constexpr (Tree::kVersioned) {
    grid.each(tree.history.state()->recorded,
              [&](u64 i) { in_node(tree.leaf(static_cast<Handle>(tree.history.log()[i].handle))); });
  }
  grid.sync();
}

template <class Tree>
void move_strings(Queue queue, const void* parts, u64 round, u64* arena, u64* words) {
  const Tree tree = tree_at<Tree>(parts);
  // This round's mark. It is odd, and no address is.
  const u64 counted = 2 * round + 1;
  u64* taken = queue.zeroed<u64>(1);
  run_in_grid<MoveStrings>(queue, 3 * tree.raw.most_leaves, [=] LW_LAMBDA(Grid grid) {
    for_each_record(grid, tree, [&](StringKey key) {
      u64* record = key.record();
      const bool is_first = arena ? atomic::compare_exchange<Order::relaxed>(record, counted, 0)
                                  : atomic::exchange<Order::relaxed>(record, counted) != counted;
      if (!is_first) return;
      const u64 place = atomic::fetch_add<Order::relaxed>(taken, key.record_words());
      if (!arena) return;
      for (u32 i = 0; i < key.record_words(); ++i) arena[place + i] = i == 0 ? 0 : record[i];
      atomic::store<Order::relaxed>(record, reinterpret_cast<u64>(arena + place));
    });
    if (arena)
      for_each_record(grid, tree, [](StringKey& key) { key.set_record(at_address<u64>(*key.record())); });
  });
  if (!arena) *words = queue.read(taken);
}

template <class Tree>
constexpr decltype(lw_tree_functions::move_strings) string_mover() {
  if constexpr (kSame<typename Tree::Key, StringKey>) {
    return Entry<move_strings<Tree>>::call;
  } else {
    return nullptr;
  }
}

}  // namespace lanework::inline LW_BACKEND::btree
