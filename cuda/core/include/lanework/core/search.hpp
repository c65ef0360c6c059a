// Searches by one thread. Each takes a predicate that holds for a prefix of [begin, end), and returns the
// first index at which it fails, or `end`.
#pragma once

#include <lanework/core/bits.hpp>

namespace lanework::inline LW_BACKEND {

template <class Index, class Holds>
LW_DEVICE Index partition_point(Exactly<Index> begin, Index end, Holds holds) {
  while (begin < end) {
    const Index middle = begin + (end - begin) / 2;
    if (holds(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

// Costs the logarithm of the distance from `begin` to the answer.
template <class Index, class Holds>
LW_DEVICE Index gallop(Exactly<Index> begin, Index end, Holds holds) {
  for (Index step = 1; step <= end - begin; step *= 2) {
    if (!holds(begin + step - 1)) return partition_point(begin, begin + step - 1, holds);
    begin += step;
  }
  return partition_point(begin, end, holds);
}

// The index of the last element that is at most `value`. The array ascends, and its first element qualifies.
template <class T, class Index>
LW_DEVICE Index last_at_most(const T* sorted, Index count, Exactly<T> value) {
  return partition_point(1, count, [&](Index i) { return sorted[i] <= value; }) - 1;
}

}  // namespace lanework::inline LW_BACKEND
