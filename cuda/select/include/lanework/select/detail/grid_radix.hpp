// Radix select with the whole device, on one list at a time, inside one kernel.
#pragma once

#include <lanework/select/detail/radix.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::selection {

template <class Source>
class GridRadix {
 public:
  using Rank = typename Source::Rank;
  static constexpr u32 kThreads = kGridBlockThreads;
  using Storage = RadixStorage<Rank, kThreads>;

  GridRadix(Queue queue, const Source& source)
      : slices_(static_cast<u32>(lesser<u64>(divide_up(source.length, 1 << 14), 2048))),
        counts_(queue.scratch<u64>(kDigits)),
        spans_(queue.scratch<Interval<Rank>>(slices_)),
        next_(queue.scratch<Window<Rank>>(1)) {}

  // Ends with a barrier, unless the whole list is enough.
  template <class IsEnough>
  LW_DEVICE Window<Rank> narrow_until(Grid grid, const Source& source, u64 list, u64 k,
                                      IsEnough is_enough) const {
    auto window = Window<Rank>::of(source.length);
    for (; !is_enough(window); window = *next_) {
      grid.each(kDigits, [&](u64 digit) { counts_[digit] = 0; });
      grid.sync();
      grid.each_block<Storage>(slices_, [&](Block<kThreads> block, Storage& shared, u64 slice) {
        count_slice(block, shared, window, slice, source, list);
      });
      grid.sync();
      grid.each_block<Storage>(
          1, [&](Block<kThreads> block, Storage& shared, u64) { take_step(block, shared, window, k); });
      grid.sync();
    }
    return window;
  }

 private:
  LW_DEVICE void count_slice(Block<kThreads> block, Storage& shared, Window<Rank> window, u64 slice,
                             const Source& source, u64 list) const {
    const u64 size = divide_up(source.length, slices_ * kThreads) * kThreads, begin = slice * size;
    const Interval<Rank> seen =
        count_digits(block, shared, window, begin, lesser(begin + size, source.length),
                     [&](u64 position) { return source.at(list, position); });
    block.each(kDigits, [&](u32 digit) {
      if (digit == 0) spans_[slice] = seen;
      if (shared.counts[digit] != 0) atomic::add<Order::relaxed>(counts_ + digit, shared.counts[digit]);
    });
  }

  LW_DEVICE void take_step(Block<kThreads> block, Storage& shared, Window<Rank> window, u64 k) const {
    Interval<Rank> seen = Interval<Rank>::empty();
    block.each(slices_, [&](u32 slice) { seen = seen.joined(spans_[slice]); });
    const Window<Rank> next = narrow(block, shared, window, k, counts_, join_shares(block, shared, seen));
    block.each(1, [&](u32) { *next_ = next; });
  }

  u32 slices_;
  u64* counts_;
  Interval<Rank>* spans_;
  Window<Rank>* next_;
};

}  // namespace lanework::inline LW_BACKEND::selection
