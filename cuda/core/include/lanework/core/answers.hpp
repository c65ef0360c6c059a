// What the structures' device calls return, and what they may assume.
#pragma once

#include <lanework/core/config.hpp>

namespace lanework::inline LW_BACKEND {

// The host runs a structure's kernels in phases, which don't overlap. In the *read* phase nobody writes, so
// plain loads suffice. In the *concurrent* phase any calls may run at once. There is also an *exclusive*
// phase, in which one batched write has the structure to itself; no ref is lent in it.
enum class Phase { read, concurrent };

template <class V>
struct Found {
  bool found;
  V value;
};

template <class K, class V>
struct FoundPair {
  bool found;
  K key;
  V value;
};

// What a write found.
template <class V>
struct Written {
  bool full;     // there was no room, and nothing changed
  bool existed;  // the key was there, with the value `previous`
  V previous;
};

// What a write to a set found.
template <>
struct Written<void> {
  bool full;
  bool existed;
};

}  // namespace lanework::inline LW_BACKEND
