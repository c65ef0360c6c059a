// Creates, extends, checks and frees a list.
#pragma once

#include <lanework/skiplist/batch/spans.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// Kernels' names.
struct LinkHeads;
struct SetCapacity;
struct FreeLevel;
struct CheckLevels;

template <class L>
void create_list(Queue queue, const void* ref, const Handle* heads) {
  const L list = *static_cast<const L*>(ref);
  queue.for_each<LinkHeads>(kLevels, [=] LW_LAMBDA(u64 level) {
    list.header()->heads[level] = heads[level];
    *list.node(heads[level]) = {0, kNoHandle, level > 0 ? heads[level - 1] : 0};
  });
}

inline void extend_arena(Queue queue, lw_skiplist_header* header, u64 capacity) {
  queue.for_each<SetCapacity>(
      1, [=] LW_LAMBDA(u64) { atomic::store<Order::relaxed>(&header->capacity, capacity); });
}

// Takes no memory, as lists are dropped when there is none. Thread `i` frees what is under every node
// `i + n * kThreads` of a sparse level, one level at a time, from the bottom so that its way down is still
// there.
template <class L>
void release_list(Queue queue, const void* ref) {
  constexpr u64 kThreads = LW_CUDA ? 2048 : 1;
  const L list = *static_cast<const L*>(ref);
  for (u32 level = 0; level < kLevels; ++level) {
    queue.for_each<FreeLevel>(kThreads, [=] LW_LAMBDA(u64 thread) {
      u32 sparse = 0;
      for (u64 nodes = list.header()->len; nodes > kThreads && sparse + 1 < kLevels; nodes /= 4) ++sparse;
      const auto free_between = [&](Handle from, Handle to) {
        for (Handle next; from != to; from = next) {
          next = list.node(from)->right;
          list.allocator.free(from);
        }
      };
      const auto under = [&](Handle node) {
        for (u32 at = sparse; at > level && node != kNoHandle; --at) node = list.node(node)->down;
        return node;
      };
      if (level >= sparse)
        return free_between(thread == 0 ? list.header()->heads[level] : kNoHandle, kNoHandle);
      u64 turn = 0;
      for (Handle node = list.header()->heads[sparse]; node != kNoHandle; node = list.node(node)->right) {
        if (turn++ % kThreads == thread) free_between(under(node), under(list.node(node)->right));
      }
    });
  }
}

struct Findings {
  u64 entries, nodes;
  // An index into `validate_list`'s messages.
  u32 fault;
};

template <class L>
LW_DEVICE void check_span(const L& list, Span span, Findings* findings) {
  u64 nodes = 0;
  u32 fault = 0;
  for (Handle at = span.first, next; at != span.end && fault == 0; at = next) {
    const Node before = list.load(at);
    if ((next = before.right) == kNoHandle) {
      fault = span.end != kNoHandle;
      break;
    }
    ++nodes;
    const Probe key = list.key_of(next, list.load(next));
    const Handle below = list.node(next)->down;
    if (at != list.header()->heads[span.level] && list.compare(at, before, key) >= 0) fault = 2;
    if (span.level > 0 && list.compare(below, list.load(below), key) != 0) fault = 3;
  }
  if (fault != 0) atomic::store<Order::relaxed>(&findings->fault, fault);
  atomic::add<Order::relaxed>(&findings->nodes, nodes);
  if (span.level == 0) atomic::add<Order::relaxed>(&findings->entries, nodes);
}

// Checks from the top down, so that spans are only cut along levels that have passed.
template <class L>
void validate_list(Queue queue, const void* ref, const char** fault) {
  const Ranges<L> all{*static_cast<const L*>(ref), {}, {}, LW_SCAN_ALL};
  const Cutter cutter(queue, Cutter::capacity_for(1));
  Findings* findings = queue.zeroed<Findings>(1);
  run_in_grid<CheckLevels>(queue, cutter.capacity, [=] LW_LAMBDA(Grid grid) {
    for (u32 level = all.list.top() + 1; level-- > 0 && findings->fault == 0;) {
      const SpanList cut = cutter.cut(grid, all, level);
      grid.each(cut.count, [&](u64 i) { check_span(all.list, cut.spans[i], findings); }, kSpanGrain);
      grid.sync();
    }
  });
  constexpr const char* kFaults[] = {nullptr, "a level's links miss a node", "a level is out of order",
                                     "a tower has two keys"};
  const Findings found = queue.read(findings);
  const lw_skiplist_header header = queue.read(all.list.header());
  *fault = kFaults[found.fault];
  if (!*fault && (header.len != found.entries || header.nodes != found.nodes))
    *fault = "the counts are wrong";
}

}  // namespace lanework::inline LW_BACKEND::skiplist
