// What every scan works on: the queries, the rows that they may match, and a search's scratch memory.
// <lanework/vector/detail/search.hpp> explains the terms.
#pragma once

#include <lanework/core/key.hpp>
#include <lanework/select/detail/candidates.hpp>
#include <lanework/vector/detail/bit_screen.hpp>
#include <lanework/vector/detail/operands.hpp>
#include <lanework/vector/detail/row_set.hpp>

#if LW_CUDA
#include <lanework/vector/detail/float_distance_gpu.hpp>
#else
#include <lanework/vector/detail/float_distance_cpu.hpp>
#endif

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct SetQueryTerms;

// A distance, and then a row.
using Rank = selection::WideRank;
using Candidates = selection::Candidates<Rank>;

LW_DEVICE Rank rank_at(double distance, u64 row) {
  return selection::rank_of<Rank>(encode_key(distance), row);
}
LW_DEVICE double distance_of(Rank rank) { return decode_key<double>(selection::key_of(rank)); }

// List `i` is the query `first_query + i`. Its elements are `length` positions, each of which stands for a
// row.
struct AllPairs {
  // Bits are interleaved, and lie by position. Floats lie by row, and their queries are widened.
  Matrix rows, queries;
  Measure measure;
  BitScreen bit_screen;
  u64 first_query, lists, length;
  // Positions stand for these ascending rows or, if this is null, for those from `first_row` on.
  const u32* listed_rows;
  u64 first_row;
  // By position. All floats are allowed.
  RowSet allowed;
  // Null, or for each query the last row that it doesn't meet.
  const u32* after;

  LW_DEVICE u64 row_at(u64 position) const {
    return listed_rows ? listed_rows[position] : first_row + position;
  }
  LW_DEVICE const u64* bit_query(u64 list) const { return queries.row(first_query + list); }
  LW_DEVICE const Octet* float_query(u64 list) const {
    return reinterpret_cast<const Octet*>(queries.bytes(first_query + list));
  }
  // Past the last position, it is the last's.
  LW_DEVICE const u8* float_row(u64 position) const {
    return rows.bytes(row_at(lesser(position, length - 1)));
  }

  // Whether a hit is a real, allowed pair. A screen may pass its own padding.
  LW_DEVICE bool counts(u64 list, u64 position) const {
    return list < lists && position < length && allowed.has(position) &&
           (!after || row_at(position) > after[first_query + list]);
  }

  template <Kind K>
  LW_DEVICE Rank rank(u64 list, u64 position) const {
    const u64 row = row_at(position);
    if constexpr (K == Kind::bits) {
      return rank_at(bit_distance(measure, bit_query(list), rows.row(position), rows.row_words), row);
    } else {
      return rank_at(float_distance(measure.metric, float_query(list), rows, row), row);
    }
  }

  template <Kind K>
  LW_DEVICE void offer(const Candidates& candidates, u64 list, u64 position) const {
    if (counts(list, position)) candidates.offer(list, rank<K>(list, position));
  }

  // A bit for each of the positions from this one to the next multiple of 32, which may be past the last.
  LW_DEVICE u32 allowed_from(u32 position) const {
    const u32 left = static_cast<u32>(length) - lesser(position, static_cast<u32>(length));
    return allowed.from(position) & (left < 32 ? (1u << left) - 1 : kMax<u32>);
  }

  // Zero past the last word or list.
  LW_DEVICE u64 query_word(u64 list, u32 word) const {
    return list < lists && word < queries.row_words ? queries.word(first_query + list, word) : 0;
  }

  LW_DEVICE BitTerms bit_terms(const Candidates& candidates, u64 list) const {
    if (list >= lists) return BitTerms::never();
    const Rank bound = candidates.bounds[list];
    // Past infinity, a bound is open.
    if (!(distance_of(bound) < INFINITY)) return BitTerms::always();
    u32 in_query = 0;
    for (u32 word = 0; word < queries.row_words; ++word) in_query += count_bits(query_word(list, word));
    return bit_screen.query(in_query, distance_of(bound));
  }
};

// Scratch memory for the rows that a GPU has made into operands, and for what their products pass.
struct Staging {
  Piece* rows;
  RowTerms* terms;
  u32* hits;
  u32 row_tiles, query_tiles;
};

// A query and a row that passed the screen.
struct Hit {
  u32 list, position;
};

// Hits that a GPU's scan leaves to a later kernel. The count goes on past the room.
struct Backlog {
  Hit* hits;
  u64* count;
  u64 room;
};

// What a search makes once, for all its scans. Each uses only some of it.
struct Prepared {
  FrameRef frame;
  FloatScreen screen;
  QueryOperands queries;
  Staging staging;
  Backlog backlog;
};

// The terms of `count` queries, from `lead` before the first list on. Those of bits are for counts as floats.
// It also empties the backlog.
inline const QueryTerms* query_terms(Queue queue, AllPairs pairs, const Prepared& prepared,
                                     Candidates candidates, u64 lead, u64 count) {
  QueryTerms* terms = queue.scratch<QueryTerms>(count);
  const QueryShape* shapes = prepared.queries.shapes;
  u64* backlog = prepared.backlog.count;
  queue.for_each<SetQueryTerms>(count, [=] LW_LAMBDA(u64 i) {
    const u64 list = i - lead;
    if (i == 0 && backlog) *backlog = 0;
    if (list >= pairs.lists) {
      terms[i] = QueryTerms::never();
    } else if (pairs.rows.has_bits()) {
      const auto [scale, least] = pairs.bit_terms(candidates, list);
      terms[i] = {scale * kCountScale, -least * kCountUnit, 0};
    } else {
      terms[i] = shapes[pairs.first_query + list].within(distance_of(candidates.bounds[list]));
    }
  });
  return terms;
}

}  // namespace lanework::inline LW_BACKEND::vector
