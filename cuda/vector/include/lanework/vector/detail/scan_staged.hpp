// Many queries on a GPU. A slab of rows at a time is converted to tensor-core operands (*staged*) once, and
// then meets all the queries. On Hopper, the kernel that multiplies only marks its hits in a bitmap, and
// another one collects them.
#pragma once

#include <lanework/vector/detail/hopper.hpp>
#include <lanework/vector/detail/scan_floats.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct StageFloats;
struct StageBits;
struct CheckHits;

// The rows and the hits each get up to 256 MiB.
inline Staging make_staging(Queue queue, const AllPairs& pairs, u64 budget) {
  const u64 room = lesser<u64>(budget / 4, 256 << 20),
            tile_pieces = kRowTile * blocks_of(pairs.rows) * kBlockPieces;
  // So many queries stay in L2.
  const u64 cached = hardware().scaled_by_l2(1024) / blocks_of(pairs.rows);
  const u64 query_tiles =
      lesser(divide_up<u64>(pairs.lists, kQueryTile) + 1, std::clamp<u64>(cached, 8, 128));
  const u64 hit_words = has_hopper_code() ? query_tiles * TileProducts::kWordsPerItem : 0;
  const u64 most = greater(room / greater(tile_pieces * sizeof(Piece), hit_words * sizeof(u32)), 1);
  const u64 row_tiles = lesser(divide_up<u64>(pairs.length, kRowTile), most);
  return {queue.scratch<Piece>(row_tiles * tile_pieces), queue.scratch<RowTerms>(row_tiles * kRowTile),
          queue.scratch<u32>(row_tiles * hit_words), static_cast<u32>(row_tiles),
          static_cast<u32>(query_tiles)};
}

// In each of these, eight lanes have a vector, and each a piece of every block.
template <u32 Size>
void stage_floats(Queue queue, AllPairs pairs, Prepared prepared, u64 first, u64 count) {
  queue.launch<256, 4, StageFloats>(count * kBlockPieces, [=] LW_LAMBDA(u64 thread) {
    const u64 place = thread / kBlockPieces;
    const u32 lane = thread % kBlockPieces, blocks = blocks_of(pairs.rows);
    const u8* row = pairs.float_row(first + place);
    const Frame frame = *prepared.frame.frame;
    Piece* to = prepared.staging.rows + place_of_piece<kRowTile>(place, lane, blocks);
    RowSums sums;
    const auto stage = [&](u32 block, const Packed<Size>& packed) {
      const Octet centre = prepared.frame.centre[block * kBlockPieces + lane];
      to[block * kRowTile * kBlockPieces] =
          halves_of(sums.add(unpack(pairs.rows.type(), packed), centre, frame.scale));
    };
    // Two loads are under way at a time.
    u32 block = 0;
    for (; (block + 2) * kBlockPieces <= pairs.rows.whole_octets; block += 2) {
      const Packed<Size> one = load_whole<Size>(row, block * kBlockPieces + lane),
                         other = load_whole<Size>(row, (block + 1) * kBlockPieces + lane);
      stage(block, one), stage(block + 1, other);
    }
    LW_NO_UNROLL
    for (; block < blocks; ++block)
      stage(block, load_packed<Size>(pairs.rows, row, block * kBlockPieces + lane));
    const RowTerms terms =
        prepared.screen.row(sums.of_lanes<kBlockPieces>(), static_cast<float>(frame.centre_length));
    if (lane == 0) prepared.staging.terms[place] = first + place < pairs.length ? terms : RowTerms::never();
  });
}

// The codes from `first` on, with zeroes for those from `end` on and those not `allowed`. `terms` may be
// null.
template <u32 Tile>
void stage_bits(Queue queue, Matrix codes, RowSet allowed, BitScreen screen, u64 first, u64 end, u64 count,
                Piece* staged, RowTerms* terms) {
  queue.launch<256, 1, StageBits>(count * kBlockPieces, [=] LW_LAMBDA(u64 thread) {
    const u64 place = thread / kBlockPieces, code = first + place;
    const u32 lane = thread % kBlockPieces, blocks = blocks_of(codes);
    const bool counts = code < end && allowed.has(code);
    const auto word = [&](u32 number) {
      return counts && number < codes.row_words ? codes.word(code, number) : 0;
    };
    u32 bits = 0;
    for (u32 piece = lane; piece < blocks * kBlockPieces; piece += kBlockPieces) {
      const Piece words{word(2 * piece), word(2 * piece + 1)};
      staged[place_of_piece<Tile>(place, piece, blocks)] = words;
      bits += count_bits(words.at[0]) + count_bits(words.at[1]);
    }
    LW_UNROLL
    for (u32 step = 1; step < kBlockPieces; step *= 2) bits += __shfl_xor_sync(~0u, bits, step);
    if (terms && lane == 0) terms[place] = {0, counts ? screen.bias(bits) * kCountUnit : -INFINITY, 0};
  });
}

inline QueryOperands stage_bit_queries(Queue queue, const AllPairs& pairs) {
  const u64 count = divide_up<u64>(pairs.lists, kQueryTile) * kQueryTile;
  Piece* staged = queue.scratch<Piece>(count * blocks_of(pairs.queries) * kBlockPieces);
  stage_bits<kQueryTile>(queue, pairs.queries, RowSet::all(), pairs.bit_screen, 0, pairs.lists, count, staged,
                         nullptr);
  return {staged, nullptr, true};
}

// Neighbouring units go to different warps, as sorted rows would give one warp most of the hits.
template <Kind K>
void check_hits(Queue queue, AllPairs pairs, Candidates candidates, Backlog backlog, TileProducts job,
                u32 first_list, u32 first_position) {
  const u32 units = job.items() * TileProducts::kUnits;
  const u32 warps = static_cast<u32>(lesser<u64>(units, hardware().scaled_by_multiprocessors(8191)));
  queue.launch<128, 6, CheckHits>(u64{warps} * 32, [=] LW_LAMBDA(u64 thread) {
    if (thread / 32 >= warps) return;
    HitQueue<K, K == Kind::floats> hit_queue(pairs, candidates, backlog);
    const u32 lane = lane_in_warp();
    // Each lane looks into a unit of its own.
    for (u32 first = static_cast<u32>(thread / 32); first < units; first += 32 * warps) {
      const u32 unit = first + lane * warps;
      for (u32 left = unit < units ? job.lanes_of(unit) : 0; __any_sync(~0u, left != 0); left &= left - 1) {
        const u32 owner = lowest_bit(left | 1u << 31);
        hit_queue.add(left != 0 ? job.word_of(unit, owner) : 0, [&](u32 bit) {
          return Hit{first_list + job.query_of(unit, owner, bit),
                     first_position + job.row_of(unit, owner, bit)};
        });
      }
    }
    hit_queue.flush();
  });
}

inline void multiply_on_hopper(Queue queue, const AllPairs& pairs, const Prepared& prepared,
                               Candidates candidates, Panels tiles, u64 first, u32 row_tiles) {
  const Staging& staging = prepared.staging;
  const u32 blocks = blocks_of(pairs.rows),
            turn = divide_up(tiles.count, divide_up(tiles.count, staging.query_tiles));
  const bool has_bits = pairs.rows.has_bits();
  for (u32 tile = 0; tile < tiles.count; tile += turn) {
    const u32 first_query = tile * kQueryTile;
    const Piece* queries = static_cast<const Piece*>(prepared.queries.memory) +
                           (pairs.first_query - tiles.lead + first_query) * blocks * kBlockPieces;
    const TileProducts job{queries,       staging.rows, tiles.terms + first_query,
                           staging.terms, staging.hits, lesser(turn, tiles.count - tile),
                           row_tiles,     blocks};
    multiply_tiles(queue, has_bits ? Kind::bits : Kind::floats, job);
    (has_bits ? check_hits<Kind::bits> : check_hits<Kind::floats>)(queue, pairs, candidates, prepared.backlog,
                                                                   job, first_query - tiles.lead,
                                                                   static_cast<u32>(first));
  }
}

// Bits are staged only on Hopper.
inline void scan_staged(Queue queue, const AllPairs& pairs, const Prepared& prepared, Candidates candidates,
                        Instructions instructions) {
  constexpr u32 kPanelTiles = 8;
  const Staging& staging = prepared.staging;
  const bool is_hopper = has_hopper_code();
  const Panels panels =
      Panels::of(queue, pairs, prepared, candidates, is_hopper ? kQueryTile : kPanelTiles * kTileQueries);
  const u64 tiles = divide_up<u64>(pairs.length, kRowTile),
            slab = divide_up(tiles, divide_up<u64>(tiles, staging.row_tiles));
  for (u64 tile = 0; tile < tiles; tile += slab) {
    const u64 first = tile * kRowTile, count = lesser(slab, tiles - tile) * kRowTile;
    if (pairs.rows.has_bits()) {
      stage_bits<kRowTile>(queue, pairs.rows, pairs.allowed, pairs.bit_screen, first, pairs.length, count,
                           staging.rows, staging.terms);
    } else {
      const u32 size = bytes_of(pairs.rows.type());
      (size == 4   ? stage_floats<4>
       : size == 2 ? stage_floats<2>
                   : stage_floats<1>)(queue, pairs, prepared, first, count);
    }
    if (is_hopper) {
      multiply_on_hopper(queue, pairs, prepared, candidates, panels, first,
                         static_cast<u32>(count / kRowTile));
    } else {
      (instructions == Instructions::turing
           ? scan_floats<Instructions::turing, kPanelTiles, StagedRows>
           : scan_floats<Instructions::ampere, kPanelTiles, StagedRows>)(queue, pairs, prepared, candidates,
                                                                         panels, first, first + count);
    }
  }
}

}  // namespace lanework::inline LW_BACKEND::vector
