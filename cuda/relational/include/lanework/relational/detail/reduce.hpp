// Combines the values of each code's rows.
#pragma once

#include <lanework/relational/detail/keys.hpp>
#include <lanework/tile/detail/combine.hpp>

namespace lanework::inline LW_BACKEND::relational {

struct StartResults;

// With no column, every row has a 1.
template <class V>
struct RowValues {
  const V* values;
  u64 count;

  LW_DEVICE u64 size() const { return count; }
  LW_DEVICE V value(u64 row) const { return values ? atomic::load_streamed(values + row) : 1; }
};

template <class V>
void reduce_as(Queue queue, const i64* codes, const void* values, u64 count, lw_rule raw, void* out,
               u64 distinct) {
  const detail::Rule<V> rule(raw);
  V* results = static_cast<V*>(out);
  queue.for_each<StartResults>(distinct, [=] LW_LAMBDA(u64 code) { results[code] = rule.identity(); });
  // Codes are in order of first appearance, so the lowest are the likeliest.
  detail::combine_into<4096>(queue, RowValues<V>{static_cast<const V*>(values), count},
                             [=] LW_LAMBDA(u64 row) -> V* {
                               // Streamed loads leave the cache to the results.
                               const u64 code =
                                   atomic::load_streamed(reinterpret_cast<const u64*>(codes) + row);
                               return code < distinct ? results + code : nullptr;
                             },
                             rule, {results, distinct});
}

inline void reduce(Queue queue, const i64* codes, const void* values, u64 count, u32 value_bytes,
                   lw_rule rule, void* results, u64 distinct) {
  (value_bytes == 4 ? reduce_as<u32> : reduce_as<u64>)(queue, codes, values, count, rule, results, distinct);
}

}  // namespace lanework::inline LW_BACKEND::relational
