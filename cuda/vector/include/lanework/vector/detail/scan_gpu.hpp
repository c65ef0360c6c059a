// Chooses a GPU's scan. Nothing else in the index asks which architecture it runs on.
//
//   architecture     bits                              floats
//   any              one query: population counts      up to 16 numbers: differences of floats
//                                                      up to 8 queries: halves, m16n8k8
//   7.5              8-bit tensor cores, m8n8k16       halves, m16n8k8
//   8.0 to 9.0       1-bit tensor cores, m16n8k256     halves, m16n8k16
//   9.0              many wide codes: staged, wgmma    over 128 queries: staged, wgmma
//   10.0 and later   8-bit tensor cores, m16n8k32      halves, m16n8k16
//
// Code for 9.0 has every one of these, so a test can run them all on one GPU.
#pragma once

#include <lanework/vector/detail/scan_bits_batch.hpp>
#include <lanework/vector/detail/scan_bits_single.hpp>
#include <lanework/vector/detail/scan_points.hpp>
#include <lanework/vector/detail/scan_staged.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The driver may have compiled an older architecture's PTX for this GPU, so the code's own counts too.
constexpr Instructions instructions_for(u32 gpu, u32 code) {
  if (gpu < 80 || code < 80) return Instructions::turing;
  return gpu < 100 ? Instructions::ampere : Instructions::blackwell;
}
static_assert(instructions_for(75, 90) == Instructions::turing &&
              instructions_for(90, 75) == Instructions::turing);
static_assert(instructions_for(87, 80) == Instructions::ampere &&
              instructions_for(90, 90) == Instructions::ampere);
static_assert(instructions_for(120, 90) == Instructions::blackwell);

static __global__ void compiled_beside_the_scans() {}

inline Instructions choose_instructions() {
  return remembered_for_gpu([](int) {
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, compiled_beside_the_scans));
    return instructions_for(hardware().architecture, static_cast<u32>(attributes.ptxVersion));
  });
}

inline bool needs_frame(const AllPairs& pairs) {
  return !pairs.rows.has_bits() && pairs.rows.width > kMostPointWidth;
}

// Whether the queries are enough to repay staging the rows.
inline bool suits_tiles(const AllPairs& pairs) {
  if (!pairs.rows.has_bits()) return needs_frame(pairs) && pairs.lists > 128;
  return pairs.lists >= 512 && pairs.rows.width > 1024 && has_hopper_code();
}

inline void prepare_scans(Queue queue, const AllPairs& pairs, u64 budget, Prepared& prepared) {
  if (needs_frame(pairs)) prepared.backlog = make_backlog(queue, pairs.lists);
  if (!suits_tiles(pairs)) return;
  prepared.staging = make_staging(queue, pairs, budget);
  if (pairs.rows.has_bits()) prepared.queries = stage_bit_queries(queue, pairs);
}

inline void scan(Queue queue, const AllPairs& pairs, const Prepared& prepared, Candidates candidates) {
  if (needs_frame(pairs)) {
    (prepared.queries.is_tiled ? scan_staged : scan_plain)(queue, pairs, prepared, candidates,
                                                           choose_instructions());
    return check_backlog(queue, pairs, candidates, prepared.backlog);
  }
  if (prepared.queries.is_tiled)
    return scan_staged(queue, pairs, prepared, candidates, choose_instructions());
  if (!pairs.rows.has_bits()) return scan_points(queue, pairs, candidates);
  if (pairs.lists == 1) return scan_single(queue, pairs, candidates);
  const Instructions instructions = choose_instructions();
  if (instructions == Instructions::turing) return scan_batch<Instructions::turing>(queue, pairs, candidates);
  if (instructions == Instructions::blackwell)
    return scan_batch<Instructions::blackwell>(queue, pairs, candidates);
  scan_batch<Instructions::ampere>(queue, pairs, candidates);
}

}  // namespace lanework::inline LW_BACKEND::vector
