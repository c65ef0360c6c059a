// Looking keys up in a finished table, and what is built on that: `isin`, and a dictionary's codes.
#pragma once

#include <lanework/relational/detail/build.hpp>

namespace lanework::inline LW_BACKEND::relational {

struct FillFilter;
struct FindMembers;
struct MarkMembers;
struct AddKeys;
struct FindCodes;

// A Bloom filter that keeps each key's bits in one word. While it fits in the cache and the table doesn't, it
// saves most absent keys their trip to memory.
struct Filter {
  u64* words = nullptr;
  u64 word_count = 0;

  LW_DEVICE u64* word_of(u64 hash) const { return words + scaled(hash, word_count); }
  static LW_DEVICE u64 bits_of(u64 hash) {
    return u64{1} << hash % 64 | u64{1} << hash / 64 % 64 | u64{1} << hash / 4096 % 64 |
           u64{1} << hash / 262144 % 64;
  }
  LW_DEVICE bool may_have(u64 hash) const { return !words || (~*word_of(hash) & bits_of(hash)) == 0; }
};

template <class Probe>
struct Lookup {
  using Keys = typename Probe::Keys;

  Table<Probe> table;
  Keys stored, asked;
  Filter filter{};

  // The stored row with the key of an asked one, or `kNoRow`.
  LW_DEVICE u64 operator()(u64 row) const {
    if (!asked.has_key(row)) return kNoRow;
    table.prefetch_after(asked, row);
    const Probe probe = table.probe(asked, row);
    return filter.may_have(probe.hash()) ? table.find(stored, probe) : kNoRow;
  }
};

// With a filter, if that pays and there is memory for it.
template <class Probe>
Lookup<Probe> filtered(Queue queue, Lookup<Probe> lookup) {
  const Table<Probe> table = lookup.table;
  const typename Probe::Keys stored = lookup.stored;
  // A byte for each key lets about one absent key in thirty pass.
  const u64 bytes = lesser(stored.count(), table.raw.slots / 2), cache = hardware().scaled_by_l2(24 << 20);
  if (!LW_CUDA || table.bytes() <= 2 * cache || bytes == 0 || bytes > cache ||
      lookup.asked.count() < 2 * stored.count())
    return lookup;
  const Filter filter{queue.scratch_if_any<u64>(divide_up(bytes, 8)), divide_up(bytes, 8)};
  if (!filter.words) return lookup;
  queue.zero(filter.words, filter.word_count);
  queue.for_each<FillFilter>(stored.count(), [=] LW_LAMBDA(u64 row) {
    const u64 hash = stored.hash(row, table.raw.seed);
    // Looking first keeps a hot key's rows from queueing.
    if (stored.has_key(row) && (~atomic::load_hint(filter.word_of(hash)) & Filter::bits_of(hash)) != 0)
      atomic::fetch_or<Order::relaxed>(filter.word_of(hash), Filter::bits_of(hash));
  });
  lookup.filter = filter;
  return lookup;
}

template <class Probe>
Lookup<Probe> lookup_in(Queue queue, const lw_dictionary& dictionary, const lw_key_columns& asked) {
  using Keys = typename Probe::Keys;
  return filtered<Probe>(queue, {{dictionary.table}, Keys(dictionary.keys), Keys(asked)});
}

// A claim costs several lookups, so the table is of the shorter column.
template <class Probe>
void isin(Queue queue, const typename Probe::Keys& keys, const typename Probe::Keys& among, u64 seed,
          u64 expected, u8* found) {
  const IntoBitmap out{found, keys.count()};
  if (among.count() <= 2 * keys.count()) {
    const auto lookup = filtered<Probe>(queue, {table_of<Probe>(queue, among, expected, seed), among, keys});
    return for_each_bit<FindMembers>(
        queue, 0, keys.count(), [=] LW_LAMBDA(u64 row) { return lookup(row) != kNoRow; }, out);
  }
  const Table<Probe> table = table_of<Probe>(queue, keys, expected, seed);
  const auto lookup = filtered<Probe>(queue, {table, keys, among});
  u32* is_member = queue.zeroed<u32>(divide_up(keys.count(), 32));
  queue.for_each<MarkMembers>(among.count(), [=] LW_LAMBDA(u64 row) {
    const u64 first = lookup(row);
    if (first != kNoRow && !(atomic::load_hint(is_member + first / 32) >> first % 32 & 1))
      atomic::fetch_or<Order::relaxed>(is_member + first / 32, 1u << first % 32);
  });
  const Lookup<Probe> first_of{table, keys, keys};
  for_each_bit<FindMembers>(
      queue, 0, keys.count(),
      [=] LW_LAMBDA(u64 row) {
        // Only a key's first row is marked.
        if (is_member[row / 32] >> row % 32 & 1) return true;
        const u64 first = first_of(row);
        return first != kNoRow && (is_member[first / 32] >> first % 32 & 1) != 0;
      },
      out);
}

template <class Probe>
void add_keys(Queue queue, const lw_dictionary& dictionary, u64 first) {
  const Table<Probe> table{dictionary.table};
  const typename Probe::Keys keys(dictionary.keys);
  queue.for_each<AddKeys>(keys.count() - first, [=] LW_LAMBDA(u64 i) {
    table.prefetch_after(keys, first + i);
    table.claim(keys, first + i);
  });
}

// Striped, as nearly every warp may have some to add.
struct Counts {
  u64 at[64];
};

// Returns the number of absent keys, if there is a bitmap for them.
template <class Probe>
u64 find_codes(Queue queue, Lookup<Probe> lookup, i64* codes, u8* absent) {
  const IntoBitmap out{absent, lookup.asked.count()};
  Counts* counts = absent ? queue.zeroed<Counts>(1) : nullptr;
  for_each_bit<FindCodes>(
      queue, 0, out.count,
      [=] LW_LAMBDA(u64 row) {
        const u64 code = lookup(row);
        codes[row] = static_cast<i64>(code);
        return code == kNoRow && lookup.asked.has_key(row);
      },
      [=] LW_LAMBDA(u64 row, u32 bits) {
        if (!out.bytes) return;
        out(row, bits);
        if (bits != 0) atomic::add<Order::relaxed>(counts->at + row / 32 % 64, count_bits(bits));
      });
  u64 total = 0;
  for (const u64 count : (absent ? queue.read(counts) : Counts{}).at) total += count;
  return total;
}

}  // namespace lanework::inline LW_BACKEND::relational
