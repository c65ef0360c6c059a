// Finds the equal keys of one batch, in scratch memory.
#pragma once

#include <lanework/cuckoo/detail/table.hpp>
#include <lanework/tile/memory_spaces.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

// A linear-probing set, at most half full, which starts as zeroes. An entry is an element's position, plus
// one.
struct KeySet {
  u32* entries;
  u32 size;

  struct Entry {
    u32 at;
    u32 held;  // or 0, if the key was absent
  };

  // `has_same_key(position)` compares another element's key with this one's.
  template <class HasSameKey>
  LW_DEVICE Entry find_or_add(u64 hash, u32 position, HasSameKey has_same_key) const {
    for (u32 at = scaled(static_cast<u32>(hash), size);; at = at + 1 == size ? 0 : at + 1) {
      u32 held = GlobalMemory::load(entries + at);
      if (held == 0) held = GlobalMemory::compare_and_swap(entries + at, 0, position + 1);
      if (held == 0 || has_same_key(held - 1)) return {at, held};
    }
  }
};

}  // namespace lanework::inline LW_BACKEND::cuckoo
