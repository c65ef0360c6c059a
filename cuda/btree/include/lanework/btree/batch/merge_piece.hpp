// Merging a leaf with its group of new keys. The result may fill many leaves, and each is computed by itself.
#pragma once

#include <lanework/btree/batch/plan.hpp>

namespace lanework::inline LW_BACKEND::btree {

// The rows of one group's merge. Each is a key of the batch, or else an entry of the old leaf.
template <class Tree>
class GroupMerge {
  using K = typename Tree::Key;
  using V = typename Tree::Value;
  using Leaf = typename Tree::Leaf;

 public:
  LW_DEVICE GroupMerge(const Tree& tree, const Plan<Tree>& plan, const Group& group)
      : plan_(plan),
        old_(tree.leaf(group.landing.leaf)),
        begin_(group.begin),
        end_(group.end),
        old_count_(group.landing.count),
        added_(plan.changes_between(begin_, end_)) {}

  LW_DEVICE u64 rows() const { return u64{old_count_} + added_; }

  // Puts `count` rows, from `first` on, in the leaf's first slots.
  LW_DEVICE void read(Tile tile, u64 first, u32 count, Leaf& leaf) const {
    const u32 start = keys_before(first, begin_);
    // The next 16 keys say which of the rows are theirs and, in the upper half, which of those are new.
    Lanes<bool> repeats{};
    const u32 rows = tile.sum([&](Lane lane) {
      u32 own = 0;
      LW_UNROLL
      for (u32 n = 0; n < kNodeSlots; n += kTileLanes) {
        if (n + lane.rank >= end_ - start) continue;
        const u32 i = start + n + lane.rank;
        const u64 slot = row_of(i) - first;
        if (slot >= count) continue;
        const bool is_new = added_before(i + 1) != added_before(i);
        repeats[lane] |= !is_new && i + 1 < end_ && plan_.batch.keys[i + 1] == plan_.batch.keys[i];
        own |= (is_new ? 0x10001u : 1u) << slot;
      }
      return own;
    });
    if (tile.ballot([&](Lane lane) { return repeats[lane]; }))
      return read_by_search(tile, first, count, start, leaf);

    const u32 first_old = static_cast<u32>(first - added_before(start));
    leaf.for_slots(tile, [&](Lane, u32 slot, K& key, V& value) {
      if (slot >= count) return;
      const u32 below = (1u << slot) - 1, i = start + count_bits(rows & below);
      const u32 old_slot = first_old + slot - count_bits(rows >> 16 & below);
      const bool is_from_batch = rows >> slot & 1;
      key = *(is_from_batch ? plan_.batch.keys + i : &old_->key(old_slot));
      value = *(is_from_batch ? plan_.batch.values + i : &old_->value(old_slot));
    });
  }

 private:
  LW_DEVICE u32 added_before(u32 i) const {
    return added_ == end_ - begin_ ? i - begin_ : plan_.changes_between(begin_, i);
  }

  // Equal keys have the same row.
  LW_DEVICE u64 row_of(u32 i) const {
    return u64{added_before(i)} + (old_count_ == 0 ? 0 : plan_.landings[i].slot);
  }

  // The end of the keys whose rows are before `row`, which is known not to be before `from`.
  LW_DEVICE u32 keys_before(u64 row, u32 from) const {
    const u32 at_least = static_cast<u32>(lesser<u64>(begin_ + (row - lesser<u64>(row, old_count_)), end_));
    return gallop(greater(from, at_least), end_, [&](u32 i) { return row_of(i) < row; });
  }

  // A key may repeat any number of times, and the last wins.
  LW_DEVICE void read_by_search(Tile tile, u64 first, u32 count, u32 start, Leaf& leaf) const {
    leaf.for_slots(tile, [&](Lane, u32 slot, K& key, V& value) {
      if (slot >= count) return;
      const u64 row = first + slot;
      const u32 past = keys_before(row + 1, start), old_slot = static_cast<u32>(row - added_before(past));
      const bool is_from_batch = past > begin_ && row_of(past - 1) == row;
      key = is_from_batch ? plan_.batch.keys[past - 1] : old_->key(old_slot);
      value = is_from_batch ? plan_.batch.values[past - 1] : old_->value(old_slot);
    });
  }

  const Plan<Tree>& plan_;
  Node<K, V>* old_;
  u32 begin_, end_, old_count_, added_;
};

// Turns a group's `leaf` into one of those that its inserts make. `next` is the following piece, unless it is
// the last.
template <class Tree>
LW_DEVICE void merge_piece(Tile tile, const Tree& tree, const Plan<Tree>& plan, const Group& group, u32 piece,
                           Handle next, typename Tree::Leaf& leaf) {
  const GroupMerge<Tree> merged(tree, plan, group);
  const Pieces pieces(merged.rows(), group.added + 1);
  const u32 count = pieces.rows_in(piece);
  const bool last = piece == group.added;
  // The row after the last is the next piece's low fence. It lands in an entry slot, as such pieces are not
  // full.
  merged.read(tile, pieces.first_row(piece), count + !last, leaf);
  const auto low = piece == 0 ? leaf.low(tile) : leaf.key(tile, 0),
             high = last ? leaf.high(tile) : leaf.key(tile, count) - 1;
  leaf.set_fences(tile, low, high, last ? leaf.next(tile) : next);
  leaf.truncate(tile, count);
}

}  // namespace lanework::inline LW_BACKEND::btree
