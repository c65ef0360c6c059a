// Dense codes, in order of first appearance.
//
// Each row claims its key, and notes the first row that it saw with it. A bitmap says which rows are first in
// the end. A key's code is the rank of its first row there, so it doesn't depend on hashes or on timing. The
// bitmap fits in the cache, so rows learn their codes without going back to the table.
#pragma once

#include <lanework/relational/detail/build.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::relational {

struct RankFirstRows;
struct WriteCodes;
struct RenumberSlots;

// Leaves the cache to the table's hot keys.
LW_DEVICE void store_streamed(i64* code, u64 value) {
#if LW_CUDA
  __stcs(code, static_cast<i64>(value));
#else
  *code = static_cast<i64>(value);
#endif
}

// It starts as zeroes.
struct FirstRows {
  struct alignas(16) Word {
    u64 bits;
    u64 before;  // the bits set in all earlier words
  };
  struct Outcome {
    u64 distinct, is_full;
  };

  Word* words;
  u64 word_count;

  // In the word after the last, so that one launch zeroes both.
  LW_ANYWHERE Outcome* outcome() const { return reinterpret_cast<Outcome*>(words + word_count); }

  // A row can be displaced before it has added itself. Sums come out the same in either order.
  LW_DEVICE void add(u64 row, u64 bits) const {
    if (bits != 0) atomic::add<Order::relaxed>(&words[row / 64].bits, bits << row % 64);
  }
  LW_DEVICE void remove(u64 row) const { add(row, kMax<u64>); }

  // `kNoRow` if it isn't one.
  LW_DEVICE u64 rank_of(u64 row) const {
    const Word word = words[row / 64];
    return word.bits >> row % 64 & 1 ? word.before + count_bits(word.bits & low_bits(row % 64)) : kNoRow;
  }
};

// Leaves in `codes` the row that each saw first.
template <class Probe>
FirstRows find_first_rows(Queue queue, Table<Probe> table, const typename Probe::Keys& keys, i64* codes) {
  const u64 word_count = divide_up(keys.count(), 64);
  const FirstRows firsts{queue.zeroed<FirstRows::Word>(word_count + 1), word_count};
  ScanScratch* room = queue.scratch<ScanScratch>(1);
  claim_all(
      queue, keys.count(),
      [=] LW_LAMBDA(u64 row) {
        if (!keys.is_chosen(row)) return false;
        table.prefetch_after(keys, row);
        const bool has_key = keys.has_key(row);
        const Claim claim = has_key ? table.claim(keys, row) : Claim{kNoRow, kNoRow};
        store_streamed(codes + row, claim.row);
        if (has_key && claim.row == kNoRow) atomic::store<Order::relaxed>(&firsts.outcome()->is_full, 1);
        if (claim.row == row && claim.displaced != kNoRow) firsts.remove(claim.displaced);
        return claim.row == row;
      },
      [=] LW_LAMBDA(u64 row, u32 bits) { firsts.add(row, bits); });
  run_in_grid<RankFirstRows>(queue, word_count / 4, [=] LW_LAMBDA(Grid grid) {
    const u64 distinct = grid.scan(
        room, word_count, [&](u64 i) { return u64{count_bits(firsts.words[i].bits)}; },
        [&](u64 i, u64 before, u64) { firsts.words[i].before = before; });
    grid.once([&] { firsts.outcome()->distinct = distinct; });
  });
  return firsts;
}

template <class Probe>
void write_codes(Queue queue, Table<Probe> table, const typename Probe::Keys& keys, FirstRows firsts,
                 lw_factorize_batch batch) {
  queue.for_each<WriteCodes>(keys.count(), [=] LW_LAMBDA(u64 row) {
    const u64 seen =
        keys.is_chosen(row) ? atomic::load_streamed(reinterpret_cast<u64*>(batch.codes) + row) : kNoRow;
    if (seen == kNoRow) return;
    u64 rank = firsts.rank_of(seen);
    if (rank == kNoRow) {
      // An earlier row came later.
      rank = firsts.rank_of(table.find(keys, table.probe(keys, row)));
    } else if (seen == row) {
      batch.first_rows[rank] = static_cast<i64>(row);
    }
    store_streamed(batch.codes + row, batch.first_code + rank);
  });
}

template <class Probe>
void factorize(Queue queue, const typename Probe::Keys& keys, lw_factorize_batch& batch) {
  for (Sizing sizing = choose_size(queue, keys, batch.chosen_count, batch.expected_keys, batch.seed);;
       sizing = Sizing::sure(batch.chosen_count)) {
    const Table<Probe> table = new_table<Probe>(queue, sizing, batch.seed, batch.keeps_table);
    const FirstRows firsts = find_first_rows(queue, table, keys, batch.codes);
    const FirstRows::Outcome outcome = queue.read(firsts.outcome());
    if (outcome.is_full) continue;
    batch.table = table.raw;
    batch.distinct = outcome.distinct;
    batch.first_rows = queue.result<i64>(outcome.distinct);
    write_codes(queue, table, keys, firsts, batch);
    return queue.for_each<RenumberSlots>(batch.keeps_table ? sizing.slots + 1 : 0, [=] LW_LAMBDA(u64 at) {
      table.renumber(at, [&](u64 row) { return firsts.rank_of(row); });
    });
  }
}

}  // namespace lanework::inline LW_BACKEND::relational
