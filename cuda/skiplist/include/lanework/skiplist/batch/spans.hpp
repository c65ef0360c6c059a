// Cuts ranges into spans that threads can walk side by side, though each level is a linked list.
//
// A range starts as one span, the whole top level. In each round, a span is replaced by those under its
// nodes, on the level below. The rounds stop at the bottom, or when the spans would outgrow their scratch
// memory, so that memory needn't depend on the ranges' lengths.
#pragma once

#include <lanework/skiplist/batch/columns.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// The entries after `first`'s, up to and including `end`'s, as far as they are in a range. Both nodes are on
// `level`, and `end` may be `kNoHandle`. As `first` is left out, each entry is met just after the one before.
struct alignas(16) Span {
  Handle first, end;
  u32 range, level;
};

template <class L>
struct Ranges {
  L list;
  KeyColumn<typename L::Keys> from, to;
  u32 kind;

  LW_ANYWHERE u64 count() const { return kind == LW_SCAN_ALL ? 1 : from.count(); }

  LW_DEVICE bool is_past(u32 range, Handle handle, const Node& node) const {
    if (kind == LW_SCAN_ALL) return false;
    if (!L::Keys::kAreStrings || kind == LW_SCAN_RANGES)
      return list.compare(handle, node, to.at(range, 0)) > 0;
    const Bytes key = list.key_of(handle, node).string, prefix = from.string(range);
    return Ascending::compare(Bytes{key.data, lesser(key.size, prefix.size)}, prefix) > 0;
  }

  // Moves `first` to the last node on its level that is before the range.
  LW_DEVICE Span trimmed(Span span) const {
    if (kind == LW_SCAN_ALL) return span;
    const Probe start = from.at(span.range, kMax<u64>);
    for (Handle next = list.node(span.first)->right; next != span.end;
         span.first = next, next = list.node(next)->right) {
      if (list.compare(next, list.load(next), start) >= 0) break;
    }
    return span;
  }

  LW_DEVICE Span lowered(Span span) const {
    return trimmed({list.node(span.first)->down,
                    span.end == kNoHandle ? kNoHandle : list.node(span.end)->down, span.range,
                    span.level - 1});
  }

  // Calls `visit` with the parts into which the span's nodes cut it, and returns how many there are.
  template <class Visit>
  LW_DEVICE u64 cut(Span span, Visit visit) const {
    for (u64 parts = 1;; ++parts) {
      const Handle next = list.node(span.first)->right;
      visit(Span{span.first, next, span.range, span.level});
      if (next == span.end || is_past(span.range, next, list.load(next))) return parts;
      span.first = next;
    }
  }

  // Lowers a span until its nodes cut it, or it is on level `lowest`, and returns the number of its parts. So
  // a short range gets to the bottom in few rounds.
  LW_DEVICE u64 lower_until_cut(Span& span, u32 lowest) const {
    while (span.level > lowest) {
      Span last;
      if (const u64 parts = cut(span, [&](Span part) { last = part; }); parts > 1) return parts;
      span = lowered(last);
    }
    return 1;
  }
};

// The spans that repay a CPU thread.
inline constexpr u64 kSpanGrain = 1 << 7;

// Some spans, in order.
struct SpanList {
  Span* spans;
  u64 count;
};

// The scratch memory for cutting ranges.
struct Cutter {
  // Enough to keep the device busy on one long range.
  static constexpr u64 kSpareSpans = LW_CUDA ? 1 << 18 : 1 << 10;

  // `most_spans` is at least the number of ranges. With no more than that, no range is cut.
  Cutter(Queue queue, u64 most_spans)
      : capacity(most_spans),
        spans(queue.scratch<Span>(2 * capacity)),
        sums(queue.scratch<u64>(capacity + 1)),
        scan_room(queue.scratch<ScanScratch>(1)) {}

  // On a GPU, spans of more than some 16 entries leave most threads waiting for the longest.
  static u64 capacity_for(u64 ranges, u64 likely_nodes = 0) {
    return 2 * ranges + greater(kSpareSpans, LW_CUDA ? likely_nodes / 16 : 0);
  }

  // Sets `sums` to the weights before each `i` up to and including `count`, and returns the last. Ends with a
  // barrier.
  template <class Weigh>
  LW_DEVICE u64 add_up(Grid grid, u64 count, Weigh weigh) const {
    grid.each(count + 1, [&](u64 i) { sums[i] = i < count ? weigh(i) : 0; }, kSpanGrain);
    grid.sync();
    return grid.scan(
        scan_room, count + 1, [&](u64 i) { return sums[i]; },
        [&](u64 i, u64 before, u64) { sums[i] = before; });
  }

  // Each range gets at least one span, and every span is on level `lowest`, which is not above the top. Ends
  // with a barrier.
  template <class L>
  LW_DEVICE SpanList cut(Grid grid, const Ranges<L>& ranges, u32 lowest) const {
    SpanList now{spans, ranges.count()};
    const u32 top = ranges.list.top();
    grid.each(now.count, [&](u64 i) {
      now.spans[i] = ranges.trimmed({ranges.list.header()->heads[top], kNoHandle, static_cast<u32>(i), top});
    });
    for (;;) {
      grid.sync();
      const u64 total =
          add_up(grid, now.count, [&](u64 i) { return ranges.lower_until_cut(now.spans[i], lowest); });
      if (total == now.count) return now;
      if (total > capacity) break;
      Span* next = now.spans == spans ? spans + capacity : spans;
      grid.each(now.count, [&](u64 i) {
        Span* out = next + sums[i];
        if (now.spans[i].level == lowest) return void(*out = now.spans[i]);
        ranges.cut(now.spans[i], [&](Span part) { *out++ = ranges.lowered(part); });
      });
      now = {next, total};
    }
    grid.each(now.count, [&](u64 i) {
      while (now.spans[i].level > lowest) now.spans[i] = ranges.lowered(now.spans[i]);
    });
    grid.sync();
    return now;
  }

  u64 capacity;
  Span* spans;
  u64* sums;
  ScanScratch* scan_room;
};

}  // namespace lanework::inline LW_BACKEND::skiplist
