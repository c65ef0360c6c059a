// A B-link tree's parts, as device code sees them. Keys and values here are the stored unsigned integers, or
// wide words that act like them. The *index* is all the inner nodes. Leaves are level 0, and come from the
// allocator. A *live* leaf is one in the tree, as opposed to an old version of one.
// <lanework/core/answers.hpp> explains the phases.
//
// Invariants, which `validate()` checks:
// - The nodes of each level tile the key space, from 0 to the greatest key, and are chained by `next`.
// - An inner node's entries are its children's `low` fences and handles. Between kernels no child is missing.
// - Inner node `L - 1` is the leftmost of level `L`, for all LW_TREE_LEVELS levels, so a root never has to be
//   created. `height` only says at which of them a search starts.
// - A live leaf's link word in the allocator is 0 between kernels. Batches claim leaves through it.
//
// In the concurrent phase, no node leaves the tree and no `low` fence changes: leaves merge only in the
// exclusive phase. All that is unusual about the search rests on this.
#pragma once

#include <lanework/btree/abi.h>

#include <lanework/epoch/reclaimer.hpp>
#include <lanework/tile/node_lock.hpp>

namespace lanework::inline LW_BACKEND::btree {

// The versioning policy of the plain tree. <lanework/mvbtree/detail/history.hpp> has the other, and explains
// each member.
class NoHistory {
 public:
  static constexpr bool kVersioned = false;
  static constexpr u32 kLeafCapacity = kMaxEntries;

  // Which version a reader sees. Here there is only the present.
  struct Moment {
    static LW_ANYWHERE Moment present() { return {}; }
    LW_ANYWHERE bool is_present() const { return true; }
    LW_ANYWHERE bool is_beside_writers() const { return false; }
  };

  LW_ANYWHERE bool has_readers() const { return false; }

 private:
  [[maybe_unused]] u64 unused_ = 0;
};

template <AnyWord K, Word V, class H, Allocator A, Reclaimer<A> R, TileLike T = Tile>
struct Tree {
  using Tile = T;
  using Key = K;
  using Value = V;
  using History = H;
  using Moment = typename H::Moment;
  using Leaf = NodeImage<K, V, H::kLeafCapacity, T>;
  using Inner = NodeImage<K, Handle, kMaxEntries, T>;
  static constexpr bool kVersioned = H::kVersioned;

  // The same tree, for calls that a `Caller` makes.
  template <TileLike Caller>
  LW_DEVICE decltype(auto) called_by() const {
    if constexpr (kSame<NodeTile<Caller>, T>) {
      return *this;
    } else {
      return Tree<K, V, H, A, R, NodeTile<Caller>>{raw, history, allocator, reclaimer};
    }
  }

  LW_ANYWHERE lw_tree_state* state() const { return at_address<lw_tree_state>(raw.state); }
  LW_DEVICE Node<K, V>* leaf(Handle handle) const {
    return static_cast<Node<K, V>*>(allocator.address(handle));
  }
  LW_DEVICE Node<K, Handle>* inner(Handle handle) const {
    return at_address<Node<K, Handle>>(raw.inner_nodes) + handle;
  }
  // An inner node's bookkeeping, which is in a parallel array.
  LW_DEVICE lw_inner_note* note(Handle handle) const {
    return at_address<lw_inner_note>(raw.inner_notes) + handle;
  }

  // Allocates an inner node, for a caller that has just raised `shape.inner_nodes` from `nth`.
  LW_DEVICE Handle nth_inner(u32 nth) const { return nth + note(nth)->free_offset; }
  // Frees one, for a caller that lowers it to `nth` or less.
  LW_DEVICE void set_nth_inner(u32 nth, Handle freed) const { note(nth)->free_offset = freed - nth; }

  // The most leaves that the index has room for.
  LW_DEVICE u32 leaf_budget() const {
    return state()->budget.leaves - lesser(state()->budget.leaves, state()->index_slack);
  }

  LW_DEVICE u64* len_stripe() const { return &state()->len[stripe_hint() % LW_TREE_LEN_STRIPES].count; }

  lw_tree raw;
  H history;
  A allocator;
  R reclaimer;
};

// A leaf as a reader sees it: the live one or an old version. It answers only for keys in [low, high], which
// may be narrower than its own fences, as an old version can predate splits.
template <class Leaf>
struct Page {
  Leaf leaf;
  typename Leaf::Key low, high;
  Handle handle;  // the live leaf that led here
  Handle next;    // the live leaf for `high + 1`
};

}  // namespace lanework::inline LW_BACKEND::btree
