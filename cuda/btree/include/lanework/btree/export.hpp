// Compiles a tree's batched calls for one combination of parts. Not for NVRTC.
#pragma once

#include <lanework/btree/batch/absent_keys.hpp>
#include <lanework/btree/batch/erase_range.hpp>
#include <lanework/btree/batch/lookup_order.hpp>
#include <lanework/btree/batch/mixed.hpp>
#include <lanework/btree/batch/range.hpp>
#include <lanework/btree/batch/rebuild.hpp>
#include <lanework/btree/batch/reduce.hpp>
#include <lanework/btree/batch/string_arena.hpp>
#include <lanework/btree/btree.hpp>
#include <lanework/core/export.hpp>
#include <lanework/epoch/batch.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct ReportCounts;
struct CopyLeaves;

template <class Tree>
void report(Queue queue, const void* parts, const lw_status* status) {
  const Edit<Tree> edit{tree_at<Tree>(parts), {*status, 0, LW_EDIT_ASSURED, 0, 0}};
  queue.for_each<ReportCounts>(1, [=] LW_LAMBDA(u64) { edit.report(0, 0); });
}

template <class Tree>
void collect(Queue queue, const void* tree) {
  collect_all(queue, tree_at<Tree>(tree).reclaimer, tree_at<Tree>(tree).allocator);
}

template <class Tree>
void copy_leaves(Queue queue, const void* parts, const Handle* handles, u64 count, void* out) {
  using Stored = typename Tree::Leaf::Stored;
  const Tree tree = tree_at<Tree>(parts);
  queue.for_each<CopyLeaves>(count,
                             [=] LW_LAMBDA(u64 i) { static_cast<Stored*>(out)[i] = *tree.leaf(handles[i]); });
}

template <class Tree>
constexpr lw_tree_functions tree_functions(const void* history) {
  return {
      .tree_bytes = sizeof(Tree),
      .leaf_bytes = sizeof(typename Tree::Leaf::Stored),
      .leaf_capacity = Tree::Leaf::kCapacity,
      .sort = Entry<sort_batch<Tree>>::call,
      .write = Entry<write_batch<Tree>>::call,
      .erase_range = Entry<erase_range<Tree>>::call,
      .keep_present = Entry<keep_present<Tree>>::call,
      .settle_absent = Entry<settle_absent<Tree>>::call,
      .move_strings = string_mover<Tree>(),
      .merge_all = Entry<merge_all<Tree>>::call,
      .rebuild = Entry<rebuild<Tree>>::call,
      .uproot = Entry<uproot<Tree>>::call,
      .collect = Entry<collect<Tree>>::call,
      .report = Entry<report<Tree>>::call,
      .get = Entry<get_batch<Tree>>::call,
      .nearest = Entry<nearest_batch<Tree>>::call,
      .count = Entry<count_batch<Tree>>::call,
      .range = Entry<range_batch<Tree>>::call,
      .reduce = Entry<reduce_batch<Tree>>::call,
      .copy_leaves = Entry<copy_leaves<Tree>>::call,
      .count_kinds = Entry<count_kinds<Tree>>::call,
      .mix_round = Entry<mix_round<Tree>>::call,
      .gather_rows = Entry<gather_rows<Tree>>::call,
      .history = history,
  };
}

template <class A, class R>
struct PlainFunctions {
  template <class K, class V>
  static constexpr lw_tree_functions kTable = tree_functions<Tree<K, V, NoHistory, A, R>>(nullptr);
};

// The same trees, with strings in place of numbers of their width.
template <class Functions>
struct OfStrings {
  template <class, class V>
  static constexpr lw_tree_functions kTable = Functions::template kTable<StringKey, V>;
};

}  // namespace lanework::inline LW_BACKEND::btree

// Compiles a tree for Rust's `import_kernels!(name)`. The arguments after the parts are `LW_WIDTHS`.
#define LW_EXPORT_BTREE(name, allocator, reclaimer, ...) \
  LW_EXPORT_TABLES(name, (lanework::btree::PlainFunctions<allocator, reclaimer>), __VA_ARGS__)
