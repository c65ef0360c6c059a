// Every query against every row: what the scans share.
#pragma once

#include <lanework/core/key.hpp>
#include <lanework/select/detail/candidates.hpp>
#include <lanework/vector/detail/screen.hpp>

namespace lanework::inline LW_BACKEND::vector {

// A distance, and then a row.
using Rank = selection::WideRank;
using Candidates = selection::Candidates<Rank>;

LW_DEVICE double distance_of(Rank rank) { return decode_key<double>(selection::key_of(rank)); }

// List `i` is the query `first_query + i`, and its elements are the rows.
struct AllPairs {
  Matrix rows, queries;
  RowSet allowed;
  Metric metric;
  u64 first_query, lists, length;

  template <Element E>
  LW_DEVICE Rank rank(u64 list, u64 row) const {
    if (!allowed.has(row)) return selection::kAbsent<Rank>;
    const double exact = distance<E>(metric, queries.row(first_query + list), rows.row(row), rows.row_words);
    return selection::rank_of<Rank>(encode_key(exact), row);
  }

  // A scan may suspect its own padding.
  template <Element E>
  LW_OUT_OF_LINE void offer(const Candidates& candidates, u64 list, u64 row) const {
    if (list < lists && row < length) candidates.offer(list, rank<E>(list, row));
  }

  // Two bits, for an even row and the next.
  LW_DEVICE u32 allowed_pair(u64 row) const {
    return row >= length ? 0 : allowed.from(row) & (row + 1 < length ? 3 : 1);
  }

  // Zero past the last word or list.
  LW_DEVICE u64 query_word(u64 list, u32 word) const {
    return list < lists && word < queries.row_words ? queries.word(first_query + list, word) : 0;
  }

  LW_DEVICE float query_norm(u64 list) const { return list < lists ? queries.norm(first_query + list) : 0; }

  // Bits need no `floats`.
  LW_DEVICE QueryTerms query_terms(const Candidates& candidates, u64 list, FloatScreen floats) const {
    if (list >= lists) return QueryTerms::never();
    const Rank bound = candidates.bounds[list];
    if (bound == selection::kOpen<Rank>) return QueryTerms::always();
    if (rows.kind() != Element::bit) return floats.query(query_norm(list), distance_of(bound));
    u32 in_query = 0;
    for (u32 word = 0; word < queries.row_words; ++word) in_query += count_bits(query_word(list, word));
    return BitScreen{metric}.query(in_query, distance_of(bound));
  }
};

}  // namespace lanework::inline LW_BACKEND::vector
