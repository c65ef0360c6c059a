// A batch's input and output columns, as kernels see them.
#pragma once

#include <lanework/core/key.hpp>
#include <lanework/skiplist/detail/list.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

inline constexpr u32 kNoRecord = kMax<u32>;

template <class Keys>
struct KeyColumn : lw_skiplist_keys {
  LW_ANYWHERE u64 count() const { return strings.count; }

  // The host checks offsets, but not those that a replay finds in their place.
  LW_DEVICE bool has_bad_offsets(u64 i) const {
    if (!Keys::kAreStrings || strings.offsets == 0) return false;
    const ByteStringsRef column(strings);
    return column.offset(i) > column.offset(i + 1) || column.offset(i + 1) > bytes;
  }

  LW_DEVICE Bytes string(u64 i) const { return has_bad_offsets(i) ? Bytes{} : ByteStringsRef(strings)[i]; }

  LW_DEVICE Probe at(u64 i, [[maybe_unused]] u64 tag = 0) const {
    if constexpr (Keys::kAreStrings) {
      return Keys::probe(string(i), tag);
    } else {
      return Keys::probe(strings.width == 4 ? KeyOrder<u32>(order).encode(at_address<u32>(strings.bytes)[i])
                                            : KeyOrder<u64>(order).encode(at_address<u64>(strings.bytes)[i]));
    }
  }
};

template <class Keys>
struct Writes : lw_skiplist_batch {
  LW_ANYWHERE u64 count() const { return keys.strings.count; }
  LW_ANYWHERE KeyColumn<Keys> key_column() const { return {keys}; }

  LW_DEVICE bool deletes(u64 i) const { return payloads.count == 0 || (is_delete && is_delete[i]); }
  LW_DEVICE Bytes payload(u64 i) const { return deletes(i) ? Bytes{} : ByteStringsRef(payloads)[i]; }

  LW_DEVICE u64 value(u64 i) const {
    if (Keys::kAreVersioned) return (first_sequence + i) << 1 | !deletes(i);
    return value_bytes == 4 ? static_cast<const u32*>(values)[i] : static_cast<const u64*>(values)[i];
  }

  LW_DEVICE Probe key(u64 i) const { return key_column().at(i, Keys::kAreVersioned ? value(i) : 0); }

  LW_DEVICE bool is_invalid(u64 i) const {
    return key_column().has_bad_offsets(i) || key_column().string(i).size > LW_SKIPLIST_MOST_KEY_BYTES ||
           payload(i).size > LW_SKIPLIST_MOST_PAYLOAD_BYTES;
  }
};

struct Rows : lw_skiplist_rows {
  // `node` is on level 0, or names `kNoRecord`.
  template <class L>
  LW_DEVICE void put(const L& list, u64 row, const Node& node) const {
    const bool is_found = node.down != kNoRecord;
    if (values) store(values, value_bytes, row, is_found ? list.record(node.down)->value : 0);
    if (!keys) return;
    if (L::Keys::kAreStrings) return void(static_cast<u32*>(keys)[row] = node.down);
    const u64 key = key_bytes == 4 ? KeyOrder<u32>(order).decode(static_cast<u32>(node.word))
                                   : KeyOrder<u64>(order).decode(node.word);
    store(keys, key_bytes, row, is_found ? key : 0);
  }

  static LW_DEVICE void store(void* column, u32 width, u64 row, u64 bits) {
    if (width == 4) {
      static_cast<u32*>(column)[row] = static_cast<u32>(bits);
    } else {
      static_cast<u64*>(column)[row] = bits;
    }
  }
};

}  // namespace lanework::inline LW_BACKEND::skiplist
