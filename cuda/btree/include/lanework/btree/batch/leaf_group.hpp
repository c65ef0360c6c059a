// Merges a leaf with the run of a sorted batch that lands in it. The result may fill many leaves, or
// *pieces*, and a tile can compute any one of them independently.
#pragma once

#include <lanework/btree/batch/sorted_batch.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
class LeafGroup {
  using K = typename Tree::Key;
  using V = typename Tree::Value;
  using Leaf = typename Tree::Leaf;

 public:
  // Finds the end of the group that starts at `begin`, and the old entries that it has no key for.
  LW_DEVICE LeafGroup(Tile tile, const SortedBatch<Tree>& batch, Leaf& leaf, u32 begin)
      : batch_(batch), begin_(begin) {
    const K high = leaf.high(tile);
    end_ = batch.key(batch.count - 1) <= high
               ? batch.count
               : static_cast<u32>(gallop(u64{begin} + 1, u64{batch.count},
                                         [&](u64 i) { return batch.key(static_cast<u32>(i)) <= high; }));
    rank_entries(tile, leaf, begin_, end_);
    Lanes<u32> kept{};
    leaf.for_slots(tile, [&](Lane lane, u32 slot, K& key, V&) {
      const u32 rank = ranks_[lane].at[slot % 4];
      if (slot < leaf.count() && (rank == end_ || batch.key(rank) != key)) kept[lane] |= 1u << slot;
    });
    kept_ = tile.sum([&](Lane lane) { return kept[lane]; });
  }

  // A group that was found before, good for the rows of one piece only.
  LW_DEVICE LeafGroup(Tile tile, const SortedBatch<Tree>& batch, Leaf& leaf, u32 begin, u32 end, u32 kept,
                      u32 pieces, u32 piece)
      : batch_(batch), begin_(begin), end_(end), kept_(kept) {
    const u64 row = Pieces(rows(), pieces).first_row(piece);
    // An old entry that is ranked at either end of this window is outside the piece.
    rank_entries(tile, leaf, begin + static_cast<u32>(row - lesser<u64>(row, kMaxEntries)),
                 static_cast<u32>(lesser<u64>(begin + row + kNodeSlots, end)));
  }

  LW_DEVICE u32 end() const { return end_; }
  LW_DEVICE u32 kept() const { return kept_; }
  LW_DEVICE u64 rows() const { return u64{end_ - begin_} + count_bits(kept_); }

  // Turns `leaf`, which has the old leaf's header, into one piece. `old` must be as it was. `next` is the
  // following piece, unless this is the last.
  LW_DEVICE void make_piece(Tile tile, Node<K, V>* old, u32 pieces, u32 piece, Handle next,
                            Leaf& leaf) const {
    using Stored = typename Leaf::Stored;
    const Pieces dealt(rows(), pieces);
    const u64 first_row = dealt.first_row(piece);
    const u32 count = dealt.rows_in(piece);
    // The rows that are old entries and, in the upper half, the number of those before the piece.
    const u32 tally = tile.sum([&](Lane lane) {
      u32 own = 0;
      LW_UNROLL
      for (u32 i = 0; i < 4; ++i) {
        const u32 bit = 1u << (4 * lane.rank + i);
        const u64 row = u64{ranks_[lane].at[i] - begin_} + count_bits(kept_ & (bit - 1));
        if (kept_ & bit)
          own += row < first_row ? 1 << 16 : row - first_row <= count ? 1u << (row - first_row) : 0;
      }
      return own;
    });
    const auto source_of = [&](u32 slot) {
      const u32 old_before = (tally >> 16) + count_bits(tally & ((1u << slot) - 1));
      const bool is_old = tally >> slot & 1;
      return Source{is_old, is_old ? nth_bit(kept_, old_before)
                                   : static_cast<u32>(begin_ + first_row + slot - old_before)};
    };
    const auto key_from = [&](Source source) {
      return source.is_old ? old->key(source.at) : batch_.key(source.at);
    };
    leaf.for_slots(tile, [&](Lane, u32 slot, K& key, V& value) {
      if (slot >= count) return;
      const Source source = source_of(slot);
      key = key_from(source);
      value = source.is_old ? old->value(source.at) : batch_.value(source.at);
    });
    if (pieces > 1) {
      const bool is_last = piece + 1 == pieces;
      leaf.set_fences(tile, piece == 0 ? old->key(Stored::kLowSlot) : leaf.key(tile, 0),
                      is_last ? old->key(Stored::kHighSlot) : key_from(source_of(count)) - 1,
                      is_last ? static_cast<Handle>(old->value(Stored::kNextSlot)) : next);
    }
    leaf.truncate(tile, count);
  }

 private:
  struct Source {
    bool is_old;
    u32 at;
  };

  // For each old entry, the first key of [from, to) that isn't below it. A lane's four searches overlap.
  LW_DEVICE void rank_entries(Tile tile, Leaf& leaf, u32 from, u32 to) {
    leaf.for_slots(tile, [&](Lane lane, u32 slot, K&, V&) { ranks_[lane].at[slot % 4] = from; });
    if (from == to || leaf.count() == 0) return;
    // Appends, and large batches into few leaves, mostly have all their old entries on one side.
    if (to - from > 4 && leaf.key(tile, leaf.count() - 1) < batch_.key(from)) return;
    LW_NO_UNROLL
    for (u32 step = 1u << highest_bit(to - from); step != 0; step /= 2) {
      leaf.for_slots(tile, [&](Lane lane, u32 slot, K& key, V&) {
        u32& rank = ranks_[lane].at[slot % 4];
        const bool is_within = step <= to - rank;
        rank += batch_.key(is_within ? rank + step - 1 : from) < key && is_within ? step : 0;
      });
    }
  }

  const SortedBatch<Tree>& batch_;
  u32 begin_, end_, kept_;
  Lanes<Quad<u32>> ranks_;
};

}  // namespace lanework::inline LW_BACKEND::btree
