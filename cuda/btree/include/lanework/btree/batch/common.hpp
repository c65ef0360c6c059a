// What the host's batched calls share.
#pragma once

#include <lanework/btree/batch/directory.hpp>
#include <lanework/core/key.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
const Tree& tree_at(const void* tree) {
  return *static_cast<const Tree*>(tree);
}

template <class Tree>
typename Tree::Moment moment_at(const void* moment) {
  return moment ? *static_cast<const typename Tree::Moment*>(moment) : Tree::Moment::present();
}

// A batch's columns, with their types.
template <class Tree>
struct Batch {
  using K = typename Tree::Key;

  explicit Batch(const lw_tree_batch& raw)
      : kinds(raw.kinds),
        keys(static_cast<const K*>(raw.keys)),
        ends(static_cast<const K*>(raw.ends)),
        values(static_cast<const typename Tree::Value*>(raw.values)),
        count(raw.count),
        order(raw.order) {}

  LW_DEVICE K key(u64 i) const { return order.encode(keys[i]); }
  LW_DEVICE K end(u64 i) const { return order.encode(ends[i]); }

  const u8* kinds;
  const K *keys, *ends;
  const typename Tree::Value* values;
  u64 count;
  KeyOrder<K> order;
};

// Gets memory for an edit. Afterwards `*editor.tree` must be read again.
inline const Handle* provide(const lw_tree_editor& editor, u64 leaves, u64 versions, u64 blocks) {
  const Handle* handles = editor.provide(editor.owner, leaves, versions, blocks);
  if (handles == nullptr) throw Failure{"no room in the tree"};
  return handles;
}

// For the exclusive phase: whether a snapshot sees the leaf's present contents.
template <class Tree>
LW_DEVICE bool must_copy([[maybe_unused]] const Tree& tree,
                         [[maybe_unused]] typename Tree::Leaf::Stored* leaf) {
  if constexpr (Tree::kVersioned) {
    return tree.history.is_held(leaf);
  } else {
    return false;
  }
}

// For the exclusive phase: ends an edit that recorded this many old versions.
template <class Tree>
LW_DEVICE void count_recorded([[maybe_unused]] const Tree& tree, [[maybe_unused]] u32 versions) {
  if constexpr (Tree::kVersioned) tree.history.count_recorded(versions);
}

// Two counts below 2^32 in one word, so that one scan sums both.
LW_ANYWHERE u64 pack(u32 upper, u32 lower) { return u64{upper} << 32 | lower; }
LW_ANYWHERE u32 upper(u64 packed) { return static_cast<u32>(packed >> 32); }
LW_ANYWHERE u32 lower(u64 packed) { return static_cast<u32>(packed); }

// How rows are dealt evenly to leaves.
struct Pieces {
  // Leaves that are made in bulk keep two slots free, so that the next inserts don't split them all.
  template <class Leaf>
  static LW_DEVICE u32 needed_for(u64 rows) {
    return rows <= Leaf::kCapacity ? 1 : static_cast<u32>(divide_up(rows, Leaf::kCapacity - 2));
  }

  LW_DEVICE Pieces(u64 rows, u32 count)
      : each_(count == 1 ? rows : rows / count), spare_(rows - each_ * count) {}

  LW_DEVICE u64 first_row(u32 piece) const { return each_ * piece + lesser<u64>(piece, spare_); }
  LW_DEVICE u32 rows_in(u32 piece) const { return static_cast<u32>(each_) + (piece < spare_); }

 private:
  u64 each_, spare_;
};

}  // namespace lanework::inline LW_BACKEND::btree
