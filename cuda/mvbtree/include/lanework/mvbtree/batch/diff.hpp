// What differs between two snapshots. The log says which leaves of the older one were replaced before the
// newer. A tile walks each one's key range in the newer, and compares what it reads with that old leaf: once
// to count the differences, and once to write them. A range that has grown too long for one tile is cut up.
#pragma once

#include <lanework/btree/batch/range_span.hpp>
#include <lanework/btree/detail/reader.hpp>
#include <lanework/mvbtree/batch/log.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct ListReplaced;
struct CountDifferences;
struct CutLongSegments;
struct WriteDifferences;

struct Differences {
  u64 added, changed, removed;

  LW_ANYWHERE Differences operator+(Differences other) const {
    return {added + other.added, changed + other.changed, removed + other.removed};
  }
};

// An old leaf's key range, or a part of that.
template <AnyWord K>
struct DiffSegment {
  K low, high;
  Handle old;    // `kNoHandle` in a part that has no keys
  Handle start;  // the live leaf for `low`, once it has been counted
};

// A list of segments in key order, on the device.
template <class Tree>
class Comparison {
  using K = typename Tree::Key;
  using V = typename Tree::Value;
  using Leaf = typename Tree::Leaf;
  using Segment = DiffSegment<K>;

 public:
  struct Totals {
    Differences differences;  // only if there are no cuts to make
    u64 segments, cuts;
  };

  // The old leaves that `older` sees and `newer` doesn't.
  static Comparison of_replaced(Queue queue, Tree tree, u64 most_versions, u64 older, History::Moment newer) {
    const VersionList<Tree> listing(queue, most_versions);
    const Comparison own(queue, tree, newer, most_versions);
    run_in_grid<ListReplaced>(queue, most_versions, [=] LW_LAMBDA(Grid grid) {
      const auto put = [&](u64 i, K low, Handle old) {
        own.segments_[i] = {low, tree.leaf(old)->key(Leaf::Stored::kHighSlot), old, kNoHandle};
      };
      const u32 count = listing.list(grid, tree, tree.history.state()->recorded, older, newer.version(), put);
      grid.once([&] { *own.totals_ = {{}, count, 0}; });
    });
    return own;
  }

  // Waits. If it `may_cut`, it gives up on the long segments, and counts the cuts that they need.
  Totals count(Queue queue, bool may_cut) const {
    run_in_grid<CountDifferences, blocks_for<Tree>(4)>(
        queue, room_ * kTileLanes, [=, own = *this] LW_LAMBDA(Grid grid) { own.count(grid, may_cut); });
    return queue.read(totals_);
  }

  // After a count that asked for cuts.
  Comparison cut(Queue queue, Totals totals) const {
    const Comparison parts(queue, tree_, newer_, totals.segments + totals.cuts);
    run_in_grid<CutLongSegments, blocks_for<Tree>(4)>(
        queue, parts.room_, [=, own = *this] LW_LAMBDA(Grid grid) { own.cut_into(grid, parts); });
    return parts;
  }

  // After a count that asked for none.
  void write(Queue queue, u64 segments, lw_difference out, KeyOrder<K> order) const {
    for_each_tile<WriteDifferences, blocks_for<Tree>(8)>(
        queue, segments, [=, own = *this] LW_LAMBDA(Tile tile, u64 i) { own.write(tile, i, out, order); });
  }

 private:
  // The leaves that one tile should walk.
  static constexpr u32 kSegmentLeaves = LW_CUDA ? 8 : 64;

  Comparison(Queue queue, Tree tree, History::Moment newer, u64 room)
      : tree_(tree),
        newer_(newer),
        room_(room),
        segments_(queue.scratch<Segment>(room)),
        counts_(queue.scratch<Differences>(room)),
        parts_(queue.scratch<u64>(room)),
        totals_(queue.scratch<Totals>(1)),
        scan_(queue.scratch<ScanScratch>(1)) {}

  // A bit for each entry of a leaf: whether the other snapshot lacks its key, or has it with another value.
  struct Entries {
    u32 unmatched, changed;
  };

  // Calls `visit(leaf, Entries)` on the newer snapshot's leaves while it returns true. Returns the old leaf's
  // `Entries`.
  template <class Visit>
  LW_DEVICE Entries compare(Tile tile, const Segment& segment, Visit visit) const {
    auto* old = tree_.leaf(segment.old);
    const u32 within =
        Leaf::template load<Load::settled>(tile, old).entries_within(tile, segment.low, segment.high);
    const u32 first = within != 0 ? lowest_bit(within) : 0;
    // Bits for the matched entries, and in the upper half for the changed ones.
    const auto entries_of = [&](u32 all, const Lanes<u32>& bits) {
      const u32 both = tile.sum([&](Lane lane) { return bits[lane]; });
      return Entries{all & ~both, both >> kNodeSlots};
    };
    Lanes<u32> of_old{};
    const Reader<Tree, Phase::read> reader(tree_, newer_);
    reader.walk(tile, segment.low, segment.high, segment.start, [&](Leaf leaf, u32 entries) {
      Lanes<u32> of_new{};
      leaf.for_slots(tile, [&](Lane lane, u32 slot, K& key, V& value) {
        if (!(entries >> slot & 1)) return;
        Probe probe(key);
        const Place place = bisect(count_bits(within), probe, [&](u32 n) { return old->key(first + n); });
        if (!place.found) return;
        const u32 bits = old->value(first + place.slot) == value ? 1 : 1 | 1 << kNodeSlots;
        of_old[lane] |= bits << (first + place.slot), of_new[lane] |= bits << slot;
      });
      return visit(leaf, entries_of(entries, of_new));
    });
    return entries_of(within, of_old);
  }

  LW_DEVICE void count(Grid grid, bool may_cut) const {
    const u64 segments = totals_->segments;
    grid.each_tile_in_lockstep(segments, [&](LockstepTile together, u64 i) {
      Segment segment = segments_[lesser(i, segments - 1)];
      segment.start = descend(together, tree_, segment.low);
      if (i < segments) count(together.alone(), i, segment, may_cut ? kSegmentLeaves : kMax<u32>);
    });
    grid.sync();
    const Differences total = grid.scan<Differences>(
        scan_, segments, [&](u64 i) { return counts_[i]; },
        [&](u64 i, Differences before, Differences) { counts_[i] = before; });
    grid.once([&] { totals_->differences = total; });
  }

  LW_DEVICE void count(Tile tile, u64 i, const Segment& segment, u32 most_leaves) const {
    u64 added = 0;
    u32 leaves = 0;
    const Entries of_old =
        segment.old == kNoHandle ? Entries{} : compare(tile, segment, [&](Leaf&, Entries own) {
          added += count_bits(own.unmatched);
          return ++leaves <= most_leaves;
        });
    tile.elect([&] {
      const u64 cuts = leaves > most_leaves ? cuts_for(segment) : 0;
      if (cuts != 0) atomic::add<Order::relaxed>(&totals_->cuts, cuts);
      segments_[i].start = segment.start;
      counts_[i] = {added, count_bits(of_old.changed), count_bits(of_old.unmatched)};
      parts_[i] = cuts + 1;
    });
  }

  LW_DEVICE u64 cuts_for(const Segment& segment) const {
    return divide_up<u64>(RangeSpan<Tree>(tree_, newer_, segment.low, segment.high).leaves(), kSegmentLeaves);
  }

  LW_DEVICE void cut_into(Grid grid, const Comparison& out) const {
    const u64 segments = totals_->segments;
    grid.scan(
        scan_, segments, [&](u64 i) { return parts_[i]; },
        [&](u64 i, u64 before, u64) { parts_[i] = before; });
    const auto make_part = [&](u64 place) {
      const u64 i = last_at_most(parts_, segments, place), end = i + 1 < segments ? parts_[i + 1] : out.room_;
      out.segments_[place] = part_of(segments_[i], place - parts_[i], end - parts_[i]);
    };
    grid.each(out.room_, make_part, 1 << 8);
    grid.once([&] { *out.totals_ = {{}, out.room_, 0}; });
  }

  LW_DEVICE Segment part_of(Segment whole, u64 part, u64 parts) const {
    if (parts == 1) return whole;
    const RangeSpan<Tree> span(tree_, newer_, whole.low, whole.high);
    const K low = span.key_after(part * span.leaves() / parts);
    if (part + 1 == parts) return {low, whole.high, whole.old, kNoHandle};
    const K end = span.key_after((part + 1) * span.leaves() / parts);
    return {low, end - 1, end == low ? kNoHandle : whole.old, kNoHandle};
  }

  LW_DEVICE void write(Tile tile, u64 i, const lw_difference& out, KeyOrder<K> order) const {
    const Segment segment = segments_[i];
    if (segment.old == kNoHandle) return;
    // Returns the row after the last. `keys` may be null.
    const auto put = [&](const Leaf& leaf, u32 entries, void* keys, void* values, u64 row) {
      leaf.for_entries(tile, entries, [&](u32 n, K key, V value) {
        if (keys) static_cast<K*>(keys)[row + n] = order.decode(key);
        static_cast<V*>(values)[row + n] = value;
      });
      return row + count_bits(entries);
    };
    const Differences first = counts_[i];
    Differences next = first;
    const Entries of_old = compare(tile, segment, [&](const Leaf& leaf, Entries own) {
      next.added = put(leaf, own.unmatched, out.added.keys, out.added.new_values, next.added);
      next.changed = put(leaf, own.changed, out.changed.keys, out.changed.new_values, next.changed);
      return true;
    });
    if ((of_old.changed | of_old.unmatched) == 0) return;
    const Leaf old = Leaf::template load<Load::settled>(tile, tree_.leaf(segment.old));
    put(old, of_old.changed, nullptr, out.changed.old_values, first.changed);
    put(old, of_old.unmatched, out.removed.keys, out.removed.old_values, first.removed);
  }

  Tree tree_;
  History::Moment newer_;
  u64 room_;
  Segment* segments_;
  Differences* counts_;  // of each segment, and then of those before it
  u64* parts_;           // that each is cut into, and then those before it
  Totals* totals_;
  ScanScratch* scan_;
};

template <class Tree>
void diff(Queue queue, const void* parts, u64 most_versions, u64 older, const lw_moment* newer,
          const lw_key_order* order, lw_difference* difference) {
  using K = typename Tree::Key;
  using V = typename Tree::Value;
  auto comparison = Comparison<Tree>::of_replaced(queue, tree_at<Tree>(parts), most_versions, older,
                                                  History::Moment(*newer));
  auto totals = comparison.count(queue, true);
  if (totals.cuts != 0) {
    comparison = comparison.cut(queue, totals);
    totals = comparison.count(queue, false);
  }
  const auto [added, changed, removed] = totals.differences;
  *difference = {{queue.result<K>(added), nullptr, queue.result<V>(added), added},
                 {queue.result<K>(changed), queue.result<V>(changed), queue.result<V>(changed), changed},
                 {queue.result<K>(removed), queue.result<V>(removed), nullptr, removed}};
  comparison.write(queue, totals.segments, *difference, KeyOrder<K>(*order));
}

}  // namespace lanework::inline LW_BACKEND::btree
