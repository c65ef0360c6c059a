// Compiles a multiversion tree's batched calls for one combination of parts. Not for NVRTC.
#pragma once

#include <lanework/btree/export.hpp>
#include <lanework/mvbtree/batch/diff.hpp>
#include <lanework/mvbtree/batch/log.hpp>
#include <lanework/mvbtree/mvbtree.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class K, class V, class A, class R>
struct VersionedFunctions {
  using Parts = Tree<K, V, History, A, R>;
  static constexpr lw_history_functions kHistory = {
      .prune = Entry<prune<Parts>>::call,
      .list_orphans = Entry<list_orphans<Parts>>::call,
      .diff = Entry<diff<Parts>>::call,
  };
  static constexpr lw_tree_functions kTable = tree_functions<Parts>(&kHistory);
};

}  // namespace lanework::inline LW_BACKEND::btree

// Like `LW_EXPORT_BTREE`.
#define LW_EXPORT_VERSIONED_BTREE(name, allocator, reclaimer, ...) \
  LW_EXPORT_TREE_TABLES(name, lanework::btree::VersionedFunctions, allocator, reclaimer, __VA_ARGS__)
