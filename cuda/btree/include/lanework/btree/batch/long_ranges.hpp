// Load-balances ranges that are too long for one tile. Each is cut into segments of a few leaves, which are
// counted in parallel. After a prefix sum of the counts, a range is an interval of ranks, and its rows are
// written in equal shares by many tiles.
//
// If the ranges add up to more than the tree, as overlapping ones may, the whole tree is cut up once instead.
#pragma once

#include <lanework/btree/batch/range_span.hpp>
#include <lanework/btree/detail/reader.hpp>

namespace lanework::inline LW_BACKEND::btree {

// A `Tally` runs one segment's or one short range's `scan(emit)`, and returns the result. This one only
// counts, and <lanework/btree/batch/reduce.hpp> has one that also reduces the values.
struct OnlyCount {
  template <class Scan>
  LW_DEVICE auto operator()(Tile, u64, Scan scan) const {
    return scan(EmitNothing{});
  }
};

template <class Tree>
class LongRanges {
  using K = typename Tree::Key;

 public:
  // `starts[i]` is `kNoHandle` for a long range, and `counts[i]` is then an estimate of its leaves.
  LongRanges(Queue queue, Tree tree, typename Tree::Moment moment, Batch<Tree> batch, lw_tree_page page,
             const Handle* starts, u64* counts)
      : tree_(tree),
        moment_(moment),
        batch_(batch),
        limit_(page.limit),
        is_descending_(page.is_descending),
        starts_(starts),
        counts_(counts),
        room_(lesser<u64>(most_leaves(tree, moment) / kLeastGrain + 64, 1 << 20)),
        firsts_(queue.scratch<u64>(batch.count + 1)),
        lows_(queue.scratch<K>(room_)),
        ends_(moment.is_beside_writers() ? queue.scratch<K>(room_) : nullptr),
        before_(queue.scratch<u64>(room_ + 1)),
        segments_(queue.scratch<u64>(1)) {}

  u64 most_segments() const { return room_; }

  // Replaces the long ranges' guesses by their counts. It ends with a barrier.
  template <class Tally>
  LW_DEVICE void count(Grid grid, ScanScratch* scan, Tally tally) const {
    // All threads must agree on it.
    const u64 all_leaves = (ends_ ? tree_.raw.most_leaves : tree_.state()->shape.leaves) + orphans();
    // A range with a limit is cut up only so far, and further if that proves too short.
    Cutting cutting{kLeastGrain, limit_ / 4 + 16};
    // A lone range of few leaves would leave most tiles idle, and wait for the others' walks.
    if (batch_.count == 1 && lesser(counts_[0], cutting.reach) <= lesser<u64>(room_, 1 << 14))
      cutting.grain /= 4;
    while (true) {
      const u64 segments = grid.scan(
          scan, batch_.count, [&](u64 i) { return segments_of(i, cutting); },
          [&](u64 i, u64 before, u64) { firsts_[i] = before; });
      grid.once([&] { *segments_ = segments; });
      if (segments == 0) return;
      const bool exceeds_tree = segments > all_leaves / cutting.grain + 64;
      if (segments > room_ && !exceeds_tree && cutting.grain == kLeastGrain) {
        cutting.grain *= 2 * divide_up(segments, room_);
        continue;
      }
      const bool cuts_tree = exceeds_tree || segments > room_;
      const u64 counted = cuts_tree ? lesser(divide_up(all_leaves, kLeastGrain), room_) : segments;
      count_segments(grid, scan, tally, cuts_tree ? counted : 0, counted, cutting);
      const u64 pairs = grid.scan(
          scan, counted, [&](u64 i) { return before_[i]; },
          [&](u64 i, u64 before, u64) { before_[i] = before; });
      const auto before = [&](u64 segment) { return segment < counted ? before_[segment] : pairs; };
      const auto pairs_of = [&](u64 i) {
        return before(firsts_[i] + segments_of(i, cutting)) - before(firsts_[i]);
      };
      const auto is_short_of_limit = [&](u64 i) -> u64 {
        return is_long(i) && cutting.reach < counts_[i] && pairs_of(i) < limit_;
      };
      if (!cuts_tree && limit_ != kMax<u64> &&
          grid.scan(scan, batch_.count, is_short_of_limit, [](u64, u64, u64) {}) != 0) {
        cutting = {kLeastGrain, 8 * cutting.reach};
        continue;
      }
      grid.each_tile(batch_.count, [&](Tile tile, u64 i) {
        if (!is_long(i)) return;
        const K from = batch_.key(i);
        const u64 rank = !cuts_tree  ? before_[firsts_[i]]
                         : from == 0 ? 0
                                     : count_through(tile, counted, from - 1);
        const u64 rows = cuts_tree ? count_through(tile, counted, batch_.end(i)) - rank : pairs_of(i);
        const u64 wanted = lesser(rows, limit_);
        tile.elect([&] { firsts_[i] = rank + (is_descending_ ? rows - wanted : 0), counts_[i] = wanted; });
      });
      grid.once([&] { *segments_ = counted; });
      return grid.sync();
    }
  }

  // Writes the first `total` rows, as far as they are the long ranges'. It may run in a later launch than
  // `count`.
  template <class Rows>
  LW_DEVICE void write(Grid grid, const Rows& rows, u64 total) const {
    const u64 share = LW_CUDA ? lesser<u64>(greater<u64>(total >> 16, 16), 128) : 512;
    grid.each_tile(segments() == 0 ? 0 : divide_up(total, share), [&](Tile tile, u64 part) {
      const u64 end = lesser((part + 1) * share, total);
      for (u64 row = part * share; row < end;) {
        const u64 range = last_at_most(rows.offsets, batch_.count, row),
                  stop = lesser(rows.offsets[range + 1], end);
        if (is_long(range)) {
          const u64 mirror = rows.offsets[range] + rows.offsets[range + 1] - 1;
          scan_ranks(tile, firsts_[range] + (row - rows.offsets[range]), stop - row,
                     [&](u64 n, K key, typename Tree::Value value) {
                       rows.put(is_descending_ ? mirror - row - n : row + n, key, value);
                     });
        }
        row = stop;
      }
    });
  }

  // The rest is for after `count`.
  LW_DEVICE bool is_long(u64 i) const { return starts_[i] == kNoHandle; }
  LW_DEVICE u64 segments() const { return *segments_; }
  LW_DEVICE u64 first_rank(u64 range) const { return firsts_[range]; }
  LW_DEVICE u64 segment_at(u64 rank) const { return last_at_most(before_, segments(), rank); }
  LW_DEVICE u64 pairs_before(u64 segment) const { return before_[segment]; }

  // Calls `emit(n, key, value)` for so many pairs, from a rank on.
  template <class Emit>
  LW_DEVICE void scan_ranks(Tile tile, u64 rank, u64 count, Emit emit) const {
    const u64 segment = segment_at(rank), skipped = rank - before_[segment];
    const auto put = [&](u64 n, K key, typename Tree::Value value) {
      if (n >= skipped) emit(n - skipped, key, value);
    };
    reader().scan(tile, lows_[segment], kMax<K>, put, skipped + count);
  }

 private:
  static constexpr u64 kLeastGrain = LW_CUDA ? 4 : 32;

  // In leaves: the size of a segment, and how much of each range is cut up.
  struct Cutting {
    u64 grain, reach;
  };

  static u64 most_leaves(const Tree& tree, [[maybe_unused]] const typename Tree::Moment& moment) {
    if constexpr (Tree::kVersioned)
      return tree.raw.most_leaves + moment.most_orphans();
    else
      return tree.raw.most_leaves;
  }

  LW_DEVICE u64 orphans() const {
    if constexpr (Tree::kVersioned)
      return moment_.orphan_count();
    else
      return 0;
  }

  LW_DEVICE Reader<Tree, Phase::read> reader() const { return {tree_, moment_}; }

  LW_DEVICE u64 segments_of(u64 i, Cutting cutting) const {
    return is_long(i) ? divide_up(lesser(counts_[i], cutting.reach), cutting.grain) : 0;
  }

  // Where a segment lies, in leaves. `of_tree` is the number that the whole tree is cut into, or 0.
  struct Segment {
    u64 first;  // of its range
    K from, to;
    u64 begin, end;
    bool is_last;
  };

  LW_DEVICE Segment locate(u64 of_tree, Cutting cutting, u64 segment) const {
    if (of_tree != 0) return {0, 0, kMax<K>, segment, segment + 1, segment + 1 == of_tree};
    const u64 range = last_at_most(firsts_, batch_.count, segment), leaves = counts_[range];
    const u64 begin = (is_descending_ ? leaves - lesser(leaves, cutting.reach) : 0) +
                      (segment - firsts_[range]) * cutting.grain;
    return {firsts_[range], batch_.key(range),     batch_.end(range),
            begin,          begin + cutting.grain, begin + cutting.grain >= leaves};
  }

  // Sets a segment's first key, and the one after its last. Two lanes each find one.
  LW_DEVICE void cut(Tile tile, u64 of_tree, const Segment& own, K& low, K& end) const {
    const RangeSpan<Tree> span(tree_, moment_, own.from, own.to);
    const auto cuts = tile.map([&](Lane lane) -> K {
      const u64 place = lane.rank == 0 ? own.begin : own.end;
      return lane.rank < 2u - own.is_last
                 ? span.key_after(of_tree != 0 ? place * span.leaves() / of_tree : place)
                 : 0;
    });
    low = tile.shuffle(0, [&](Lane lane) { return cuts[lane]; });
    end = tile.shuffle(1, [&](Lane lane) { return cuts[lane]; });
  }

  // Its `+` makes a scan into a running maximum of the cuts, which restarts with each range.
  struct LatestCut {
    u64 range;
    K key;

    LW_DEVICE LatestCut operator+(LatestCut other) const {
      return range > other.range || (range == other.range && key > other.key) ? *this : other;
    }
  };

  // Beside a write, tiles may see different indexes. So the cuts are made to ascend, and to meet, before any
  // is used.
  LW_DEVICE void agree_on_cuts(Grid grid, ScanScratch* scan, u64 of_tree, u64 segments,
                               Cutting cutting) const {
    grid.each_tile(segments, [&](Tile tile, u64 segment) {
      K low, end;
      cut(tile, of_tree, locate(of_tree, cutting, segment), low, end);
      tile.elect([&] { lows_[segment] = low, ends_[segment] = greater(low, end); });
    });
    grid.sync();
    grid.scan<LatestCut>(
        scan, segments, [&](u64 i) { return LatestCut{locate(of_tree, cutting, i).first + 1, ends_[i]}; },
        [&](u64 i, LatestCut before, LatestCut own) {
          if (before.range == own.range) lows_[i] = before.key;
          ends_[i] = (before + own).key;
        });
  }

  // It ends with a barrier.
  template <class Tally>
  LW_DEVICE void count_segments(Grid grid, ScanScratch* scan, Tally tally, u64 of_tree, u64 segments,
                                Cutting cutting) const {
    const bool has_cuts = Tree::kVersioned && ends_;
    if (has_cuts) agree_on_cuts(grid, scan, of_tree, segments, cutting);
    grid.each_tile(segments, [&](Tile tile, u64 segment) {
      const Segment own = locate(of_tree, cutting, segment);
      K low, end;
      has_cuts ? void((low = lows_[segment], end = ends_[segment])) : cut(tile, of_tree, own, low, end);
      const bool is_empty = !own.is_last && low == end;
      const u64 pairs = tally(tile, segment, [&](auto emit) {
        return is_empty ? 0 : reader().scan(tile, low, own.is_last ? own.to : end - 1, emit).rows;
      });
      tile.elect([&] { lows_[segment] = low, before_[segment] = pairs; });
    });
    grid.sync();
  }

  // Once the whole tree is cut up: the number of pairs whose key is at most `key`.
  LW_DEVICE u64 count_through(Tile tile, u64 segments, K key) const {
    const u64 segment = last_at_most(lows_, segments, key);
    return before_[segment] + reader().scan(tile, lows_[segment], key, EmitNothing{}).rows;
  }

  Tree tree_;
  typename Tree::Moment moment_;
  Batch<Tree> batch_;
  u64 limit_;
  bool is_descending_;
  const Handle* starts_;
  u64* counts_;
  u64 room_;
  u64* firsts_;  // each range's first segment, and in the end its first rank
  K *lows_, *ends_;
  u64* before_;  // each segment's pairs, and then the pairs before it
  u64* segments_;
};

}  // namespace lanework::inline LW_BACKEND::btree
