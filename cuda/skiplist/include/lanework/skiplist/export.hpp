// Compiles a skip list's batched calls for one comparator and allocator. Not for NVRTC.
#pragma once

#include <lanework/skiplist/batch/insert.hpp>
#include <lanework/skiplist/batch/scan.hpp>
#include <lanework/skiplist/batch/seek.hpp>
#include <lanework/skiplist/batch/upkeep.hpp>
#include <lanework/skiplist/skiplist.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

template <class L>
constexpr lw_skiplist_functions list_functions() {
  return {
      .list_bytes = sizeof(L),
      .create = Entry<create_list<L>>::call,
      .insert = Entry<insert_batch<L>>::call,
      .extend = Entry<extend_arena>::call,
      .release = Entry<release_list<L>>::call,
      .seek = Entry<seek_batch<L>>::call,
      .count_rows = Entry<count_rows<L>>::call,
      .write_rows = Entry<write_rows<L>>::call,
      .validate = Entry<validate_list<L>>::call,
  };
}

template <class Keys, Allocator A>
inline constexpr lw_skiplist_functions kFunctions = list_functions<List<Keys, A, Phase::read>>();

template <class C, Allocator A>
const void* functions_for(u32 key_bytes) {
  if constexpr (Comparator<C, u64>) {
    if (key_bytes != 0) return &kFunctions<NumberKeys<C>, A>;
  }
  if constexpr (Comparator<C, Bytes>) {
    if (key_bytes == 0) return &kFunctions<StringKeys<C>, A>;
  }
  return nullptr;
}

}  // namespace lanework::inline LW_BACKEND::skiplist

// Compiles a list for Rust's `import_kernels!(name)`, for each kind of key that the comparator takes.
#define LW_EXPORT_SKIPLIST(name, comparator, allocator)                         \
  extern "C" const void* LW_EXPORT(name)(lw_u32 key_bytes, lw_u32) {            \
    return lanework::skiplist::functions_for<comparator, allocator>(key_bytes); \
  }
