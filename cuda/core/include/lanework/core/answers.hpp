// What the structures' device calls return.
#pragma once

#include <lanework/core/config.hpp>

namespace lanework::inline LW_BACKEND {

// What a call may assume: that no writer runs, or nothing.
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
