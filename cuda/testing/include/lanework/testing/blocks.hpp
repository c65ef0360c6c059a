// Marks a slab's blocks, so that a test can tell when two callers own one.
#pragma once

#include <lanework/slab/slab.hpp>
#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::testing {

LW_DEVICE Quad<u32>* quads_of(const SlabRef& slab, Handle handle) {
  return static_cast<Quad<u32>*>(slab.address(handle));
}

LW_DEVICE void mark(Tile tile, Quad<u32>* block, u32 word) {
  tile.each([&](Lane lane) { atomic::store_private_quad(block + lane.rank, {{word, word, word, word}}); });
}

LW_DEVICE bool is_marked(Tile tile, const Quad<u32>* block, u32 word) {
  return tile.ballot([&](Lane lane) {
    return atomic::load_quad<Load::fenced>(block + lane.rank).at[3] != word;
  }) == 0;
}

}  // namespace lanework::inline LW_BACKEND::testing
