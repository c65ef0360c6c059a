// Compiles a multiversion tree's batched calls for one combination of parts. Not for NVRTC.
#pragma once

#include <lanework/btree/export.hpp>
#include <lanework/mvbtree/batch/diff.hpp>
#include <lanework/mvbtree/batch/log.hpp>
#include <lanework/mvbtree/batch/undo.hpp>
#include <lanework/mvbtree/mvbtree.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
constexpr lw_history_functions history_functions() {
  return {
      .prune = Entry<prune<Tree>>::call,
      .undo = Entry<undo<Tree>>::call,
      .list_orphans = Entry<list_orphans<Tree>>::call,
      .diff = Entry<diff<Tree>>::call,
  };
}

template <class Tree>
inline constexpr lw_history_functions kHistoryFunctions = history_functions<Tree>();

template <class A, class R>
struct VersionedFunctions {
  template <class K, class V>
  static constexpr lw_tree_functions kTable =
      tree_functions<Tree<K, V, History, A, R>>(&kHistoryFunctions<Tree<K, V, History, A, R>>);
};

}  // namespace lanework::inline LW_BACKEND::btree

// Like `LW_EXPORT_BTREE`.
#define LW_EXPORT_VERSIONED_BTREE(name, allocator, reclaimer, ...) \
  LW_EXPORT_TABLES(name, (lanework::btree::VersionedFunctions<allocator, reclaimer>), __VA_ARGS__)
