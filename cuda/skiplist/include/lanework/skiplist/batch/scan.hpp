// Reads, for the read phase. A scan goes down the levels, and a thread walks the few nodes below each one
// that it has so far. So a long range, or the whole list, is read in parallel.
#pragma once

#include <lanework/skiplist/batch/sort.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

using Hit = lw_skiplist_hit;

template <class L>
void seek_batch(Queue queue, const void* ref, const lw_skiplist_keys* raw, u32 how, u64 sequence, Hit* hits) {
  const L list = *static_cast<const L*>(ref);
  const Probes<typename L::Keys> keys{*raw};
  const auto seek = [=] LW_LAMBDA(u64 i) {
    const Probe key = keys.at(i, sequence << 1 | 1);
    const Gap gap = list.gap_before(key);
    const bool is_equal =
        L::Keys::kAreVersioned
            ? gap.right != kNoHandle && list.key_of(gap.right, gap.right_node).string == key.string
            : list.has(gap, key);
    Hit hit{0, kMax<u32>};
    if (is_equal || (how == LW_SEEK_CEIL && gap.right != kNoHandle)) {
      hit = {gap.right_node.word, gap.right_node.down};
    } else if (how == LW_SEEK_FLOOR && list.entry_left_of(gap) != kNoHandle) {
      hit = {gap.left_node.word, gap.left_node.down};
    }
    hits[i] = hit;
  };
  queue.for_each(raw->strings.count, seek, 1 << 11);
}

// A node on a scan's way.
struct Step {
  Handle node;
  u32 query;
};

struct Level {
  const Step* steps;
  u64 count;
};

template <class L>
struct Scans {
  L list;
  Probes<typename L::Keys> from, to;
  bool has_from, has_to;

  LW_ANYWHERE u64 count() const { return has_from ? from.strings.count : 1; }

  LW_DEVICE bool is_before(u32 query, Handle handle, const Node& node) const {
    return has_from && list.compare(handle, node, from.at(query, kMax<u64>)) < 0;
  }

  LW_DEVICE bool is_past(u32 query, Handle handle, const Node& node) const {
    if (has_to) return list.compare(handle, node, to.at(query, 0)) > 0;
    if (!has_from) return false;
    const Bytes key = list.key_of(handle, node).string, prefix = from.at(query).string;
    return Ascending::compare(Bytes{key.data, lesser(key.size, prefix.size)}, prefix) > 0;
  }

  // Calls `visit` with the nodes on `level`, from `at` to before `end`, that are in the range. Above level 0,
  // the last one before the range counts too, as the way to its start.
  template <class Visit>
  LW_DEVICE void walk(u32 query, u32 level, Handle at, Handle end, Visit visit) const {
    Handle way_in = kNoHandle;
    for (Node node; at != end; at = node.right) {
      node = list.load(at);
      if (at == list.header()->heads[level] || is_before(query, at, node)) {
        way_in = level > 0 ? at : kNoHandle;
        continue;
      }
      if (is_past(query, at, node)) break;
      if (way_in != kNoHandle) visit(way_in);
      way_in = kNoHandle;
      visit(at);
    }
    if (way_in != kNoHandle) visit(way_in);
  }

  // Above the top level, each scan has one step, which names no node.
  template <class Visit>
  LW_DEVICE void walk_below(Level above, u64 i, u32 level, Visit visit) const {
    if (!above.steps) return walk(static_cast<u32>(i), level, list.header()->heads[level], kNoHandle, visit);
    const Node node = list.load(above.steps[i].node);
    walk(above.steps[i].query, level, node.down,
         node.right == kNoHandle ? kNoHandle : list.node(node.right)->down, visit);
  }
};

template <class L>
Level level_below(Queue queue, Scans<L> scans, Level above, u32 level) {
  const u64* starts = offsets_of(queue, above.count, [=] LW_LAMBDA(u64 i) {
    u64 count = 0;
    scans.walk_below(above, i, level, [&](Handle) { ++count; });
    return count;
  });
  const u64 count = queue.read(starts + above.count);
  Step* steps = queue.scratch<Step>(count);
  queue.for_each(above.count, [=] LW_LAMBDA(u64 i) {
    Step* out = steps + starts[i];
    scans.walk_below(above, i, level, [&](Handle node) {
      *out++ = {node, above.steps ? above.steps[i].query : static_cast<u32>(i)};
    });
  });
  return {steps, count};
}

// Calls `see(level, steps)` for each level from the top, and returns level 0's, which are in order. Waits.
template <class L, class See>
Level walk_levels(Queue queue, Scans<L> scans, See see) {
  Level found{nullptr, scans.count()};
  for (u32 level = queue.read(&scans.list.header()->top) + 1; level-- > 0;)
    see(level, found = level_below(queue, scans, found, level));
  return found;
}

template <class L>
void scan_batch(Queue queue, const void* ref, lw_skiplist_scan_batch* batch) {
  const L list = *static_cast<const L*>(ref);
  const Scans<L> scans{list,
                       {batch->from ? *batch->from : lw_skiplist_keys{}},
                       {batch->to ? *batch->to : lw_skiplist_keys{}},
                       batch->from != nullptr,
                       batch->to != nullptr};
  const Level found = walk_levels(queue, scans, [](u32, Level) {});
  const u64 sequence = batch->sequence, queries = scans.count();
  const u32 versions = batch->versions;
  const u64* places = offsets_of(queue, found.count, [=] LW_LAMBDA(u64 i) -> u64 {
    if (!L::Keys::kAreVersioned || versions == LW_VERSIONS_ALL) return 1;
    const Record* own = list.record(list.node(found.steps[i].node)->down);
    if (own->value >> 1 > sequence || (versions == LW_VERSIONS_NEWEST_PUT && own->value % 2 == 0)) return 0;
    if (i == 0 || found.steps[i - 1].query != found.steps[i].query) return 1;
    const Record* before = list.record(list.node(found.steps[i - 1].node)->down);
    return before->value >> 1 > sequence || !(before->key() == own->key());
  });
  batch->count = queue.read(places + found.count);
  Hit* hits = queue.scratch<Hit>(batch->count);
  u64* offsets = queue.scratch<u64>(queries + 1);
  queue.for_each(found.count, [=] LW_LAMBDA(u64 i) {
    const Node node = list.load(found.steps[i].node);
    if (places[i + 1] != places[i]) hits[places[i]] = {node.word, node.down};
  });
  queue.for_each(queries + 1, [=] LW_LAMBDA(u64 query) {
    offsets[query] =
        places[partition_point(0, found.count, [&](u64 i) { return found.steps[i].query < query; })];
  });
  batch->hits = hits;
  batch->offsets = offsets;
}

}  // namespace lanework::inline LW_BACKEND::skiplist
