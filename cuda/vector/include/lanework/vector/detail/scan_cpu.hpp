// Chooses the CPU's scan.
#pragma once

#include <lanework/vector/detail/scan_bits_cpu.hpp>
#include <lanework/vector/detail/scan_floats_cpu.hpp>

namespace lanework::inline LW_BACKEND::vector {

inline bool needs_frame(const AllPairs& pairs) { return !pairs.rows.has_bits(); }

inline bool suits_tiles(const AllPairs& pairs) {
  return needs_frame(pairs) && pairs.lists >= 6 && slab_rows_of(pairs.rows) != 0;
}

// Slabs lie on the threads' stacks.
inline void prepare_scans(Queue queue, const AllPairs& pairs, u64, Prepared& prepared) {
  if (prepared.queries.is_tiled && ShortProducts::suit(pairs.rows.width))
    ShortProducts::convert_queries(queue, prepared.queries, pairs.queries, pairs.lists);
}

inline void scan(Queue queue, const AllPairs& pairs, const Prepared& prepared, Candidates candidates) {
  pairs.rows.has_bits() ? scan_bits(queue, pairs, candidates)
                        : scan_floats(queue, pairs, prepared, candidates);
}

}  // namespace lanework::inline LW_BACKEND::vector
