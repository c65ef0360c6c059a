#include <lanework/select/abi.h>

#include <lanework/select/detail/short_rows.hpp>
#include <lanework/select/detail/smallest.hpp>

namespace lanework::inline LW_BACKEND::selection {

template <class Stored, class Rank>
void select_as(Queue queue, const lw_select_batch batch) {
  using Source = Arrays<Stored, Rank>;
  using Bits = typename Source::Bits;
  const Source arrays{static_cast<const Stored*>(batch.keys),
                      batch.lengths,
                      batch.rows,
                      batch.length,
                      batch.stride,
                      batch.k,
                      KeyOrder<Bits>(batch.order),
                      static_cast<Bits>(batch.rotation),
                      batch.takes_largest ? kMax<Bits> : Bits{0}};
  Stored *keys = static_cast<Stored*>(batch.chosen_keys), padding = static_cast<Stored>(batch.padding);
  if (!batch.chosen_values && batch.k > kBlockRanks) {
    return kth_key(queue, arrays, batch.k, [=] LW_LAMBDA(u64 row, Rank rank) {
      keys[row] = batch.k > arrays.length_of(row) ? padding : arrays.key(rank);
    });
  }

  const auto emit = [=] LW_LAMBDA(u64 row, u64 place, Rank rank) {
    const u64 to = row * batch.k + place, index = position_of(rank), from = row * batch.stride + index;
    const bool is_padding = index >= arrays.length_of(row);
    const Stored key = is_padding ? padding : arrays.key(rank);
    if (!batch.chosen_values) {
      if (place + 1 == batch.k) keys[row] = key;
      return;
    }
    keys[to] = key;
    if (!batch.payload) {
      static_cast<u64*>(batch.chosen_values)[to] = is_padding ? kMax<u64> : index;
    } else if (batch.value_bytes == 4) {
      static_cast<u32*>(batch.chosen_values)[to] =
          is_padding ? 0 : static_cast<const u32*>(batch.payload)[from];
    } else {
      static_cast<u64*>(batch.chosen_values)[to] =
          is_padding ? 0 : static_cast<const u64*>(batch.payload)[from];
    }
  };
  // Only a row of 2^32 has narrow keys in wide ranks.
  if constexpr (sizeof(Rank) == 2 * sizeof(Bits)) {
    if (select_short_rows(queue, arrays, batch.k, emit)) return;
  }
  smallest(queue, arrays, batch.k, batch.scratch_budget, batch.is_sorted || !batch.chosen_values, emit);
}

void select_batch(Queue queue, const lw_select_batch* batch) {
  if (batch->key_bytes == 8) return select_as<u64, WideRank>(queue, *batch);
  if (batch->key_bytes == 2) return select_as<unsigned short, u64>(queue, *batch);
  (batch->length < kMax<u32> ? select_as<u32, u64> : select_as<u32, WideRank>)(queue, *batch);
}

constexpr lw_select_functions kFunctions = {.select = Entry<select_batch>::call};

}  // namespace lanework::inline LW_BACKEND::selection

const lw_select_functions* LW_EXPORT(lw_select)() { return &lanework::selection::kFunctions; }
