// The sum, minimum or maximum of each range's values, in the one pass that counts the ranges. A short range
// is folded by its tile. A long one queries a 16-ary segment tree over its segments' folds, and rereads only
// the two segments at its ends.
#pragma once

#include <lanework/btree/batch/range.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct FoldShortRanges;
struct FoldLongRanges;

// Every kind of fold works on 64 bits, and starts from zero: a minimum is the maximum of complements.
template <Word V>
class Fold {
 public:
  explicit Fold(const lw_tree_fold& raw)
      : order_(raw.order),
        kind_(static_cast<u32>(raw.kind)),
        is_signed_(raw.order.flip_always != 0),
        is_float_(raw.order.flip_if_negative != 0) {}

  LW_DEVICE bool is_sum() const { return kind_ == LW_FOLD_SUM; }

  LW_DEVICE u64 lift(V value) const {
    const Real real = bit_cast<Real>(value);
    if (!is_sum()) return is_float_ && real != real ? kMax<V> : order_.encode(value) ^ flip();
    if (is_float_) return bit_cast<u64>(static_cast<double>(real));
    return is_signed_ && sizeof(V) == 4 ? static_cast<u64>(static_cast<int>(value)) : value;
  }

  LW_DEVICE u64 join(u64 a, u64 b) const {
    return !is_sum()   ? greater(a, b)
           : is_float_ ? bit_cast<u64>(bit_cast<double>(a) + bit_cast<double>(b))
                       : a + b;
  }

  // The inverse of `lift`, for a minimum or a maximum.
  LW_DEVICE V lower(u64 folded) const {
    const V infinity = static_cast<V>(sizeof(V) == 4 ? 0x7f800000 : 0x7ff0000000000000);
    // A float's order goes on past the infinities, through the NaNs.
    const V least = is_float_ ? static_cast<V>(~order_.encode(infinity)) : 0;
    return order_.decode(greater(static_cast<V>(folded), least) ^ flip());
  }

  // Runs `scan(emit)`, and joins what it emits in any lane to `folded`.
  template <class Scan>
  LW_DEVICE void over(Tile tile, u64& folded, Scan scan) const {
    u64 own = 0;
    scan([&](u64, auto, V value) { own = join(own, lift(value)); });
    for (u32 lane = 0; lane < (Tile::kIsSerial ? 1 : kTileLanes); ++lane)
      folded = join(folded, tile.shuffle(lane, [&](Lane) { return own; }));
  }

 private:
  using Real = Choose<sizeof(V) == 4, float, double>;

  LW_DEVICE V flip() const { return kind_ == LW_FOLD_MIN ? kMax<V> : 0; }

  KeyOrder<V> order_;
  u32 kind_;
  bool is_signed_, is_float_;
};

// Like `OnlyCount`, and keeps each fold.
template <Word V>
struct KeepFolds {
  template <class Scan>
  LW_DEVICE auto operator()(Tile tile, u64 i, Scan scan) const {
    decltype(scan(EmitNothing{})) counted{};
    u64 folded = 0;
    fold.over(tile, folded, [&](auto emit) { counted = scan(emit); });
    tile.elect([&] { folds[i] = folded; });
    return counted;
  }

  Fold<V> fold;
  u64* folds;
};

// The segment tree, level after level in one array: the segments' folds, then a fold of each 16 of those, and
// so on.
template <Word V>
struct Pyramid {
  static constexpr u64 kFanout = 16;

  // It ends with a barrier, if it does anything.
  LW_DEVICE void build(Grid grid, u64 count) const {
    for (u64* level = base.folds; count >= kFanout; level += count, count /= kFanout) {
      grid.each(count / kFanout, [&](u64 i) {
        u64 folded = 0;
        for (u64 n = 0; n < kFanout; ++n) folded = base.fold.join(folded, level[i * kFanout + n]);
        level[count + i] = folded;
      });
      grid.sync();
    }
  }

  LW_DEVICE u64 between(u64 count, u64 begin, u64 end) const {
    u64 folded = 0;
    for (const u64* level = base.folds; begin < end;
         level += count, count /= kFanout, begin /= kFanout, end /= kFanout) {
      while (begin < end && begin % kFanout != 0) folded = base.fold.join(folded, level[begin++]);
      while (begin < end && end % kFanout != 0) folded = base.fold.join(folded, level[--end]);
    }
    return folded;
  }

  KeepFolds<V> base;
};

template <class Tree>
LW_DEVICE u64 fold_long_range(Tile tile, const LongRanges<Tree>& ranges,
                              const Pyramid<typename Tree::Value>& pyramid, u64 rank, u64 count) {
  const u64 first = ranges.segment_at(rank), last = ranges.segment_at(rank + count - 1);
  u64 folded = pyramid.between(ranges.segments(), first + 1, last);
  LW_NO_UNROLL
  for (u32 is_last = first == last; is_last < 2; ++is_last) {
    const u64 begin = is_last ? greater(rank, ranges.pairs_before(last)) : rank;
    const u64 end = is_last ? rank + count : ranges.pairs_before(first + 1);
    pyramid.base.fold.over(tile, folded,
                           [&](auto emit) { ranges.scan_ranks(tile, begin, end - begin, emit); });
  }
  return folded;
}

template <class Tree>
void reduce_batch(Queue queue, const void* tree, const void* moment, const lw_tree_batch* raw,
                  const lw_tree_fold* how, const lw_tree_answers* answers) {
  using V = typename Tree::Value;
  const u64 count = raw->count;
  const Ranges<Tree> ranges(queue, tree_at<Tree>(tree), moment_at<Tree>(moment), Batch<Tree>(*raw), kAllRows,
                            queue.scratch<u64>(count));
  const Fold<V> fold(*how);
  const u64 segments = ranges.long_ones.most_segments();
  const Pyramid<V> pyramid{{fold, queue.scratch<u64>(segments + segments / 8)}};
  u64* folds = queue.scratch<u64>(count);
  const lw_tree_answers out = *answers;
  ranges.template count_short<FoldShortRanges, false>(queue, KeepFolds<V>{fold, folds});
  run_in_grid<FoldLongRanges, blocks_for<Tree>(4)>(
      queue, ranges.threads_for(kMax<u64>), [=] LW_LAMBDA(Grid grid) {
        const LongRanges<Tree>& long_ones = ranges.long_ones;
        long_ones.count(grid, ranges.scan, pyramid.base);
        grid.sync();
        pyramid.build(grid, long_ones.segments());
        grid.each_tile(long_ones.segments() == 0 ? 0 : count, [&](Tile tile, u64 i) {
          if (!long_ones.is_long(i)) return;
          const u64 rows = ranges.counts[i];
          const u64 folded =
              rows == 0 ? 0 : fold_long_range(tile, long_ones, pyramid, long_ones.first_rank(i), rows);
          tile.elect([&] { folds[i] = folded; });
        });
        grid.sync();
        grid.each(count, [&](u64 i) {
          if (fold.is_sum()) return void(static_cast<u64*>(out.values)[i] = folds[i]);
          static_cast<V*>(out.values)[i] = out.validity && ranges.counts[i] == 0 ? 0 : fold.lower(folds[i]);
          if (out.validity && i % 8 == 0)
            out.validity[i / 8] = bitmap_byte(i / 8, count, [&](u64 n) { return ranges.counts[n] != 0; });
        });
      });
}

}  // namespace lanework::inline LW_BACKEND::btree
