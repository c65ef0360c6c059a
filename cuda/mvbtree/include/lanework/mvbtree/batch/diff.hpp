// What differs between two snapshots. The log says which leaves of the older one were replaced before the
// newer, so only their key ranges are read.
#pragma once

#include <lanework/btree/batch/range.hpp>
#include <lanework/mvbtree/batch/log.hpp>

namespace lanework::inline LW_BACKEND::btree {

// For each of `rows`, the place of its key among `others`, or all ones.
template <class Tree>
const u64* match_rows(Queue queue, Rows<Tree> rows, Rows<Tree> others, u64 ranges) {
  u64* matches = queue.scratch<u64>(rows.count);
  queue.for_each(rows.count, [=] LW_LAMBDA(u64 i) {
    const u64 range = last_at_most(rows.offsets, ranges, i), end = others.offsets[range + 1];
    const u64 at =
        partition_point(others.offsets[range], end, [&](u64 j) { return others.keys[j] < rows.keys[i]; });
    matches[i] = at < end && others.keys[at] == rows.keys[i] ? at : kMax<u64>;
  });
  return matches;
}

// The rows with no match, or with `changed`, those whose match has another value. Their own values are
// returned as the new ones, and their matches' as the old.
template <class Tree>
lw_changed_rows select_rows(Queue queue, Rows<Tree> rows, Rows<Tree> others, const u64* matches, bool changed,
                            KeyOrder<typename Tree::Key> order) {
  const u64* places = offsets_of(queue, rows.count, [=] LW_LAMBDA(u64 i) {
    return u64{matches[i] == kMax<u64> ? !changed : changed && others.values[matches[i]] != rows.values[i]};
  });
  const u64 count = queue.read(places + rows.count);
  auto* keys = queue.scratch<typename Tree::Key>(count);
  auto* values = queue.scratch<typename Tree::Value>(count);
  auto* other_values = changed ? queue.scratch<typename Tree::Value>(count) : nullptr;
  queue.for_each(rows.count, [=] LW_LAMBDA(u64 i) {
    if (places[i + 1] == places[i]) return;
    keys[places[i]] = order.decode(rows.keys[i]);
    values[places[i]] = rows.values[i];
    if (changed) other_values[places[i]] = others.values[matches[i]];
  });
  return {keys, other_values, values, count};
}

template <class Tree>
void diff(Queue queue, const void* parts, const lw_moment* older, const lw_moment* newer,
          const lw_key_order* key_order, lw_difference* difference) {
  using K = typename Tree::Key;
  const Tree tree = tree_at<Tree>(parts);
  const u64 recorded = queue.read(&tree.history.state()->recorded);
  const Directory<Tree> replaced = list_versions(queue, tree, recorded, older->version, newer->version);
  K* highs = queue.scratch<K>(replaced.count);
  queue.for_each(replaced.count, [=] LW_LAMBDA(u64 i) {
    highs[i] = tree.leaf(replaced.values[i])->key(Tree::Leaf::Stored::kHighSlot);
  });
  const Batch<Tree> ranges({nullptr, replaced.keys, nullptr, highs, replaced.count, {0, 0}});
  const Rows<Tree> was = read_ranges(queue, tree, History::Moment(*older), ranges, kMax<u64>);
  const Rows<Tree> is = read_ranges(queue, tree, History::Moment(*newer), ranges, kMax<u64>);

  const KeyOrder<K> order(*key_order);
  const u64* matches = match_rows(queue, is, was, ranges.count);
  difference->added = select_rows(queue, is, was, matches, false, order);
  difference->changed = select_rows(queue, is, was, matches, true, order);
  const lw_changed_rows gone =
      select_rows(queue, was, is, match_rows(queue, was, is, ranges.count), false, order);
  difference->removed = {gone.keys, gone.new_values, nullptr, gone.count};
}

}  // namespace lanework::inline LW_BACKEND::btree
