// Chooses between the two kinds of table, for each call.
#include <lanework/relational/detail/factorize.hpp>
#include <lanework/relational/detail/join.hpp>
#include <lanework/relational/detail/reduce.hpp>
#include <lanework/relational/detail/take.hpp>

namespace lanework::inline LW_BACKEND::relational {

// Calls `work(Identity<Probe>)`.
template <class Work>
auto with_probe(const lw_key_columns& keys, Work work) {
  return is_narrow(keys) ? work(Identity<NarrowProbe>{}) : work(Identity<WideProbe>{});
}

u64 slot_bytes(const lw_key_columns* keys) {
  return with_probe(*keys, []<class Probe>(Identity<Probe>) { return sizeof(typename Probe::Slot); });
}

void factorize_batch(Queue queue, const lw_key_columns* keys, lw_factorize_batch* batch) {
  with_probe(*keys, [&]<class Probe>(Identity<Probe>) {
    factorize<Probe>(queue, typename Probe::Keys(*keys), *batch);
  });
}

void isin_batch(Queue queue, const lw_key_columns* keys, const lw_key_columns* among, u64 seed, u64 expected,
                u8* found) {
  with_probe(*keys, [&]<class Probe>(Identity<Probe>) {
    using Keys = typename Probe::Keys;
    isin<Probe>(queue, Keys(*keys), Keys(*among), seed, expected, found);
  });
}

void add_batch(Queue queue, const lw_dictionary* dictionary, u64 first) {
  with_probe(dictionary->keys,
             [&]<class Probe>(Identity<Probe>) { add_keys<Probe>(queue, *dictionary, first); });
}

void find_batch(Queue queue, const lw_dictionary* dictionary, const lw_key_columns* keys, i64* codes,
                u8* absent, u64* absent_count) {
  *absent_count = with_probe(*keys, [&]<class Probe>(Identity<Probe>) {
    return find_codes(queue, lookup_in<Probe>(queue, *dictionary, *keys), codes, absent);
  });
}

void match_batch(Queue queue, const lw_dictionary* dictionary, lw_groups groups, const lw_key_columns* keys,
                 u32 keeps_unmatched, lw_matches matches, u64* pairs) {
  *pairs = with_probe(*keys, [&]<class Probe>(Identity<Probe>) {
    return match(queue, lookup_in<Probe>(queue, *dictionary, *keys), groups, keeps_unmatched, matches);
  });
}

constexpr lw_relational_functions kFunctions = {
    .slot_bytes = slot_bytes,
    .factorize = Entry<factorize_batch>::call,
    .isin = Entry<isin_batch>::call,
    .add = Entry<add_batch>::call,
    .find = Entry<find_batch>::call,
    .group = Entry<group>::call,
    .match = Entry<match_batch>::call,
    .write_pairs = Entry<write_pairs>::call,
    .check_rows = Entry<check_rows>::call,
    .measure_strings = Entry<measure_strings>::call,
    .take = Entry<take>::call,
    .reduce = Entry<reduce>::call,
};

}  // namespace lanework::inline LW_BACKEND::relational

const lw_relational_functions* LW_EXPORT(lw_relational)() { return &lanework::relational::kFunctions; }
