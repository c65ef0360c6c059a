// Inserts a few entries into a node with one thread, splitting it at most once. Most nodes that a batch
// touches get only a few, and a warp then has four times as many nodes in flight as with tiles.
#pragma once

#include <lanework/btree/batch/edit.hpp>

namespace lanework::inline LW_BACKEND::btree {

// So many new entries fit after one split, wherever they land.
template <class Image>
LW_DEVICE u32 most_for_one_split(const Image& node) {
  return Image::kCapacity - node.count() + Image::kHalf;
}

// `search`, with few comparisons where each may be a trip to memory.
template <class Image>
LW_DEVICE Place search_alone(const Image& node, typename Image::Key key) {
  if constexpr (kSame<typename Image::Key, StringKey>) {
    Probe probe(key);
    return bisect(node.count(), probe, [&](u32 slot) { return node.key(SerialTile{}, slot); });
  } else {
    return node.search(SerialTile{}, key);
  }
}

// Inserts the entries, stores the node, and returns how many were new, which must not exceed
// `most_for_one_split`. All of a warp's threads call it together, and those that have no node pass
// `kNoHandle`.
//
// `Entries` is a cursor, with `is_done`, `advance`, `key`, `value` and, for one that a later entry with its
// key overrides, `is_overridden`. `add_sibling(low, separator)` is called if the node splits, and gives a
// handle.
template <class Image, class Entries, class Locate, class AddSibling>
LW_DEVICE u32 insert_few(Image& node, Handle handle, Entries rest, Locate locate, AddSibling add_sibling) {
  const SerialTile alone;
  Handle sibling = kNoHandle;
  u32 added = 0, first_changed = kNodeSlots;
  // The whole node until it is full, then its lower half, and then its upper.
  LW_NO_UNROLL
  while (any_in_warp(handle != kNoHandle)) {
    bool needs_upper = false;
    Entries entry = rest;
    LW_NO_UNROLL
    for (; handle != kNoHandle && !entry.is_done(); entry.advance()) {
      const auto key = entry.key();
      const auto value = entry.value();
      if (sibling != kNoHandle) {
        const bool is_above = key > node.high(alone);
        needs_upper |= is_above;
        if (is_above || key < node.low(alone)) continue;
      }
      const Place place = search_alone(node, key);
      first_changed = lesser(first_changed, place.slot);
      if (place.found) {
        if (!entry.is_overridden()) node.replace(alone, place.slot, value);
      } else if (node.is_full()) {
        break;
      } else {
        node.insert(alone, place.slot, key, value), ++added;
      }
    }
    const bool splits = handle != kNoHandle && !entry.is_done(), is_done = handle != kNoHandle && !splits;
    if (any_in_warp(splits)) {
      if (splits) {
        sibling = add_sibling(node.low(alone), node.key(alone, Image::kHalf));
        rest = entry, first_changed = 0;
      }
      Image lower = node, upper = lower.split(alone, sibling);
      store_in_step(upper, splits ? sibling : kNoHandle, locate);
      if (splits) node = lower;
    }
    store_in_step(node, is_done ? handle : kNoHandle, locate, first_changed);
    if (is_done) handle = needs_upper ? sibling : kNoHandle;
    if (is_done && needs_upper) node = Image::template load<Load::settled>(alone, locate(handle));
  }
  return added;
}

}  // namespace lanework::inline LW_BACKEND::btree
