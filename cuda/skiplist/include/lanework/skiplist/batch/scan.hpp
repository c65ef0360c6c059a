// Reads ranges, for the read phase. One kernel cuts them into spans and counts each span's rows, and a second
// writes the rows.
#pragma once

#include <lanework/skiplist/batch/spans.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// Kernels' names.
struct CutRanges;
struct WriteSpans;

template <class L>
struct Scans : Ranges<L> {
  u64 sequence;
  u32 versions;

  // Whether a memtable's scan gives this version. `before` is the entry before it, if there is one.
  LW_DEVICE bool is_chosen(const Record* own, const Record* before) const {
    if (own->value >> 1 > sequence || (versions == LW_VERSIONS_NEWEST_PUT && own->value % 2 == 0))
      return false;
    return !before || before->value >> 1 > sequence || !(before->key() == own->key());
  }

  // Calls `visit` with the node of each row in a span on level 0, until it returns false.
  template <class Visit>
  LW_DEVICE void walk(Span span, Visit visit) const {
    const L& list = this->list;
    const bool chooses = L::Keys::kAreVersioned && versions != LW_VERSIONS_ALL;
    Node node = list.load(span.first);
    const Record* before =
        chooses && span.first != list.header()->heads[0] ? list.record(node.down) : nullptr;
    for (Handle at = span.first; at != span.end && (at = node.right) != kNoHandle;) {
      node = list.load(at);
      if (this->is_past(span.range, at, node)) return;
      if ((!chooses || is_chosen(list.record(node.down), before)) && !visit(node)) return;
      before = list.record(node.down);
    }
  }
};

template <class L>
Scans<L> scans_of(const void* ref, const lw_skiplist_scan_batch& raw) {
  return {{*static_cast<const L*>(ref), {raw.from}, {raw.to}, raw.kind}, raw.sequence, raw.versions};
}

// The rows after which a walk may stop. Links go only forwards, so a descending scan counts all of its range.
inline u64 longest_walk(const lw_skiplist_scan_batch& raw) {
  return raw.is_descending ? kMax<u64> : raw.limit;
}

// Under a small limit, one thread walks each range and stops early. Cutting would visit all of the range.
inline u64 most_spans(u64 ranges, const lw_skiplist_scan_batch& raw) {
  constexpr u64 kLongestSerialWalk = LW_CUDA ? 1 << 10 : 1 << 16;
  if (longest_walk(raw) <= kLongestSerialWalk) return greater<u64>(ranges, 1);
  return Cutter::capacity_for(ranges, raw.likely_nodes);
}

template <class L>
void count_rows(Queue queue, const void* ref, lw_skiplist_scan_batch* raw) {
  const Scans<L> scans = scans_of<L>(ref, *raw);
  const u64 ranges = scans.count(), limit = raw->limit, most_rows = longest_walk(*raw);
  const Cutter cutter(queue, most_spans(ranges, *raw));
  SpanList* result = queue.scratch<SpanList>(1);
  u64* offsets = raw->offsets;
  u64* counts = raw->counts;
  u64* range_starts = limit == kMax<u64> ? offsets : queue.scratch<u64>(ranges + 1);
  // A few ranges are likely to be short, and then barriers are most of the cost.
  run_in_grid<CutRanges>(queue, ranges + cutter.capacity / 4, [=] LW_LAMBDA(Grid grid) {
    const SpanList cut = cutter.cut(grid, scans, 0);
    cutter.add_up(grid, cut.count, [&](u64 i) {
      u64 rows = 0;
      scans.walk(cut.spans[i], [&](const Node&) { return ++rows < most_rows; });
      return rows;
    });
    grid.each(cut.count + 1, [&](u64 i) {
      if (i == cut.count) {
        *result = cut;
        range_starts[ranges] = cutter.sums[i];
      } else if (i == 0 || cut.spans[i - 1].range != cut.spans[i].range) {
        range_starts[cut.spans[i].range] = cutter.sums[i];
      }
    });
    if (!counts && range_starts == offsets) return;
    grid.sync();
    const auto rows_of = [&](u64 i) -> u64 {
      return i < ranges ? lesser(range_starts[i + 1] - range_starts[i], limit) : 0;
    };
    if (counts) grid.each(ranges, [&](u64 i) { counts[i] = rows_of(i); });
    if (range_starts != offsets)
      grid.scan(cutter.scan_room, ranges + 1, rows_of, [&](u64 i, u64 before, u64) { offsets[i] = before; });
  });
  raw->spans = result;
  raw->span_starts = cutter.sums;
  raw->range_starts = range_starts;
}

template <class L>
void write_rows(Queue queue, const void* ref, const lw_skiplist_scan_batch* raw,
                const lw_skiplist_rows* columns, u64 room) {
  const Scans<L> scans = scans_of<L>(ref, *raw);
  const Rows rows{*columns};
  const SpanList* cut = static_cast<const SpanList*>(raw->spans);
  const u64* span_starts = raw->span_starts;
  const u64* range_starts = raw->range_starts;
  const u64* offsets = raw->offsets;
  const bool is_descending = raw->is_descending;
  const auto write_span = [=] LW_LAMBDA(u64 i) {
    if (i >= cut->count) return;
    const Span span = cut->spans[i];
    const u64 offset = offsets[span.range],
              kept = lesser(offsets[span.range + 1], room) - lesser(offset, room);
    // The range's rows from `first` to before `first + kept` are written.
    const u64 first = is_descending ? range_starts[span.range + 1] - kept : range_starts[span.range];
    const u64 end = lesser(span_starts[i + 1], first + kept);
    u64 row = span_starts[i];
    if (greater(row, first) >= end) return;
    scans.walk(span, [&](const Node& node) {
      if (row >= first)
        rows.put(scans.list, offset + (is_descending ? first + kept - 1 - row : row - first), node);
      return ++row < end;
    });
  };
  queue.for_each<WriteSpans>(most_spans(scans.count(), *raw), write_span, kSpanGrain);
}

}  // namespace lanework::inline LW_BACKEND::skiplist
