// A batch of mixed operations, each made by one tile through the concurrent calls.
//
// With room assured and no ranges, one round does it, and nothing waits. Otherwise a write that finds no
// room, or a range with more rows than were set aside for it, has no effect and stays pending, and the host
// makes room and runs another round.
#pragma once

#include <lanework/btree/batch/duplicate_writes.hpp>
#include <lanework/btree/batch/edit.hpp>
#include <lanework/btree/batch/range.hpp>
#include <lanework/btree/batch/tile_order.hpp>
#include <lanework/btree/detail/write.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct CountKinds;
struct PrepareMix;
struct RunMix;
struct FinishMix;
struct SizeRows;
struct GatherRows;

// Rows set aside for a range whose size is not yet known.
inline constexpr u64 kFirstStagedRows = 32;

template <class Tree>
struct StagedRow {
  alignas(sizeof(typename Tree::Key) * (sizeof(typename Tree::Key) == sizeof(typename Tree::Value) ? 2 : 1))
      typename Tree::Key key;
  typename Tree::Value value;
};

template <class Tree>
struct Round {
  using K = typename Tree::Key;
  using V = typename Tree::Value;

  Tree tree;
  Batch<Tree> batch;
  u8* progress;
  K* keys;
  V* values;
  u64* counts;
  StagedRow<Tree>* staging;
  const u64* staging_offsets;
  u64* staged_at;
  u64* overflowed;

  LW_DEVICE void run(Tile tile, u32 kind, u64 i) const {
    const Reader<Tree, Phase::concurrent> reader(tree, Tree::Moment::present());
    const K key = batch.key(i);
    switch (kind) {
      case LW_OP_GET: {
        const Found<V> got = reader.get(tile, key);
        return answer(tile, i, got.found, got.value);
      }
      case LW_OP_INSERT:
        return answer(tile, i, write<Change::upsert>(tile, tree, key, batch.values[i]));
      case LW_OP_ERASE:
        return answer(tile, i, write<Change::erase>(tile, tree, key, 0));
      case LW_OP_CEIL:
        return answer(tile, i, reader.ceil(tile, key));
      case LW_OP_FLOOR:
        return answer(tile, i, reader.floor(tile, key));
      case LW_OP_SNAPSHOT:
        if constexpr (Tree::kVersioned) answer_count(tile, i, tree.history.snapshot_for_batch(tile, tree));
        return;
      default:
        return scan(tile, kind == LW_OP_RANGE, key, i);
    }
  }

  LW_DEVICE void scan(Tile tile, bool wants_rows, K from, u64 i) const {
    StagedRow<Tree>* staged = wants_rows ? staging + staging_offsets[i] : nullptr;
    const u64 room = wants_rows ? staging_offsets[i + 1] - staging_offsets[i] : 0;
    const u64 rows = scan_present(tile, tree, from, batch.end(i), [&](u64 row, K key, V value) {
      if (row < room) staged[row] = {key, value};
    });
    tile.elect([&] {
      counts[i] = rows;
      if (wants_rows) staged_at[i] = reinterpret_cast<u64>(staged);
      if (wants_rows && rows > room) return count_together<Order::relaxed, 1>(overflowed);
      progress[i] = LW_PROGRESS_ABSENT;
    });
  }

  LW_DEVICE void answer(Tile tile, u64 i, bool found, V value) const {
    tile.elect([&] {
      progress[i] = found ? LW_PROGRESS_PRESENT : LW_PROGRESS_ABSENT;
      if (found) values[i] = value;
    });
  }

  LW_DEVICE void answer(Tile tile, u64 i, Written<V> written) const {
    if (!written.full) answer(tile, i, written.existed, written.previous);
  }

  LW_DEVICE void answer(Tile tile, u64 i, FoundPair<K, V> pair) const {
    if (pair.found && keys) tile.elect([&] { keys[i] = batch.order.decode(pair.key); });
    answer(tile, i, pair.found, pair.value);
  }

  LW_DEVICE void answer_count(Tile tile, u64 i, u64 count) const {
    tile.elect([&] {
      if (counts) counts[i] = count;
      progress[i] = LW_PROGRESS_ABSENT;
    });
  }

  // Runs the pending ones of up to eight operations, kind by kind, so that a warp's tiles take the same path.
  LW_DEVICE void run_by_kind(LockstepTile tile, u64 first, u32 count) const {
    // Four bits for each operation: its kind, or 15 if there is nothing to do.
    u32 kinds = tile.sum([&](Lane lane) {
      u32 both = 0;
      for (u32 n = lane.rank; n < 8; n += kTileLanes) {
        const bool pending =
            n < count && first + n < batch.count && progress[first + n] == LW_PROGRESS_PENDING;
        both |= (pending ? batch.kinds[first + n] : 15u) << 4 * n;
      }
      return both;
    });
    for (u32 kind = 0; kind < LW_OP_KINDS;) {
      const u32 unlike = kinds ^ kind * 0x11111111u;
      const u32 alike = ~(unlike | unlike >> 1 | unlike >> 2 | unlike >> 3) & 0x11111111u;
      if (!tile.any_in_step(alike != 0)) {
        ++kind;
      } else if (alike != 0) {
        kinds |= 15u << lowest_bit(alike);
        run(tile.alone(), kind, first + lowest_bit(alike) / 4);
      }
    }
  }
};

// Adds each kind's number to `counts`, and that of unknown kinds after them.
LW_DEVICE void tally_kinds(Grid grid, const u8* kinds, u64 count, u64* counts) {
  const u64 share = lesser<u64>(greater<u64>(count / 2048, 512), 1 << 30);
  grid.each_block<u32>(divide_up(count, share), [&](Block<kGridBlockThreads> block, u32&, u64 part) {
    u32 shares[LW_OP_KINDS + 1] = {};
    block.each(static_cast<u32>(lesser(count - part * share, share)), [&](u32 i) {
      const u32 own = lesser<u32>(kinds[part * share + i], LW_OP_KINDS);
      LW_UNROLL
      for (u32 kind = 0; kind <= LW_OP_KINDS; ++kind) shares[kind] += own == kind;
    });
    LW_UNROLL
    for (u32 kind = 0; kind <= LW_OP_KINDS; ++kind) block.add_up(counts + kind, shares[kind]);
  });
}

struct KindCounts {
  u64 of[LW_OP_KINDS + 1];
};

template <class Tree>
void count_kinds(Queue queue, const lw_tree_batch* raw, u64* out) {
  const Batch<Tree> batch(*raw);
  u64* counts = queue.zeroed<u64>(LW_OP_KINDS + 1);
  run_in_grid<CountKinds>(queue, batch.count / 2,
                          [=] LW_LAMBDA(Grid grid) { tally_kinds(grid, batch.kinds, batch.count, counts); });
  const auto read = queue.read(reinterpret_cast<const KindCounts*>(counts));
  std::copy(std::begin(read.of), std::end(read.of), out);
}

// For the exclusive phase, after the kinds were tallied: whether the batch is valid and has room. If not,
// says why.
template <class Tree>
LW_DEVICE bool admit_mix(Grid grid, const Edit<Tree>& edit, u64 allowed_kinds) {
  const u64* has = edit.steps().kinds;
  bool is_valid = true;
  for (u32 kind = 0; kind <= LW_OP_KINDS; ++kind) is_valid &= has[kind] == 0 || (allowed_kinds >> kind & 1);
  const bool has_room = edit.is_sure_to_fit(has[LW_OP_INSERT], has[LW_OP_INSERT] + has[LW_OP_ERASE]);
  grid.once([&] {
    edit.tree.state()->invalid_batches += !is_valid;
    edit.tree.state()->refused_replays += is_valid && !has_room;
  });
  return is_valid && has_room;
}

template <class Tree>
void mix_round(Queue queue, const void* parts, const lw_tree_edit* request, const lw_tree_batch* raw,
               lw_tree_mix* state) {
  struct Left {
    u64 refused, overflowed;
  };
  const Batch<Tree> batch(*raw);
  const lw_tree_mix mix = *state;
  const bool is_exclusive = request != nullptr, is_first = mix.rounds == 0;
  const Edit<Tree> edit{tree_at<Tree>(parts), is_exclusive ? *request : lw_tree_edit{}};
  Left* left = is_exclusive ? nullptr : queue.zeroed<Left>(1);
  Round<Tree> round{edit.tree,
                    batch,
                    mix.progress,
                    static_cast<typename Tree::Key*>(mix.answers.keys),
                    static_cast<typename Tree::Value*>(mix.answers.values),
                    mix.answers.counts,
                    nullptr,
                    nullptr,
                    mix.staged_at,
                    nullptr};
  if (left)
    round.tree.raw.refusals = reinterpret_cast<u64>(&left->refused), round.overflowed = &left->overflowed;

  if (mix.ranges != 0) {
    // A range that overflowed gets room to have grown since.
    const u64* offsets = offsets_of(queue, batch.count, [=] LW_LAMBDA(u64 i) -> u64 {
      if (batch.kinds[i] != LW_OP_RANGE) return 0;
      if (is_first) return kFirstStagedRows;
      return round.progress[i] == LW_PROGRESS_PENDING
                 ? round.counts[i] + round.counts[i] / 2 + kFirstStagedRows
                 : 0;
    });
    const u64 rows = is_first ? mix.ranges * kFirstStagedRows : queue.read(offsets + batch.count);
    round.staging = queue.scratch<StagedRow<Tree>>(rows);
    round.staging_offsets = offsets;
  }
  const DuplicateWrites<Tree> duplicates(queue, batch, round.progress, round.values,
                                         is_first && mix.writes >= 1024);
  // A small batch finishes sooner with more tiles.
  const u64 busy_tiles = hardware().scaled_by_multiprocessors(1 << 16);
  const u32 per_tile = static_cast<u32>(lesser<u64>(divide_up(batch.count + 1, busy_tiles), 8));
  const TileOrder order(queue, mix.writes, divide_up(batch.count, per_tile));

  run_in_grid<PrepareMix, 6>(queue, batch.count, [=] LW_LAMBDA(Grid grid) {
    order.sample(grid, batch);
    if (!is_first) return;
    duplicates.clear(grid);
    if (is_exclusive) tally_kinds(grid, batch.kinds, batch.count, edit.steps().kinds);
    grid.each(batch.count, [&](u64 i) {
      round.progress[i] = LW_PROGRESS_PENDING;
      round.values[i] = 0;
      if (round.keys) round.keys[i] = 0;
      if (round.counts) round.counts[i] = 0;
      if (mix.kinds) mix.kinds[i] = batch.kinds[i];
    });
    grid.sync();
    if (!is_exclusive || admit_mix(grid, edit, mix.allowed_kinds)) return duplicates.take_out(grid);
    grid.each(batch.count, [&](u64 i) { round.progress[i] = LW_PROGRESS_ABSENT; });
  });
  for_each_tile_in_lockstep<RunMix, sizeof(typename Tree::Leaf::Stored) == 128 ? 10 : blocks_for<Tree>(6)>(
      queue, order.tiles(),
      [=] LW_LAMBDA(LockstepTile tile, u64 i) { round.run_by_kind(tile, order[i] * per_tile, per_tile); });
  run_in_grid<FinishMix, 6>(queue, batch.count, [=] LW_LAMBDA(Grid grid) {
    duplicates.answer_all(grid, at_address<u64>(round.tree.raw.refusals));
    grid.each(divide_up(batch.count, 8), [&](u64 byte) {
      mix.answers.validity[byte] =
          bitmap_byte(byte, batch.count, [&](u64 i) { return round.progress[i] == LW_PROGRESS_PRESENT; });
    });
    if (is_exclusive) edit.finish(grid);
  });
  if (is_exclusive) return;
  const Left read = queue.read(left);
  state->refused = read.refused;
  state->ranges = read.overflowed;
  ++state->rounds;
}

template <class Tree>
void gather_rows(Queue queue, const lw_tree_batch* raw, const lw_tree_mix* mix, lw_tree_rows* out) {
  const Batch<Tree> batch(*raw);
  const u64 *counts = mix->answers.counts, *staged_at = mix->staged_at;
  u64* offsets = out->offsets;
  queue.for_each<SizeRows>(batch.count + 1, [=] LW_LAMBDA(u64 i) {
    offsets[i] = i < batch.count && batch.kinds[i] == LW_OP_RANGE ? counts[i] : 0;
  });
  exclusive_sum(queue, offsets, batch.count);
  make_rows<Tree>(queue, queue.read(offsets + batch.count), out);
  const Rows<Tree> rows(*out, batch.order);
  for_each_tile_in_lockstep<GatherRows>(queue, batch.count, [=] LW_LAMBDA(LockstepTile tile, u64 i) {
    const u64 first = rows.offsets[lesser(i, batch.count)], end = rows.offsets[lesser(i + 1, batch.count)];
    write_coalesced<typename Tree::Key, typename Tree::Value>(first, end, rows, [&](auto emit) {
      tile.update([&](Lane lane) {
        for (u64 row = lane.rank; row < end - first; row += kTileLanes) {
          const StagedRow<Tree> staged = at_address<const StagedRow<Tree>>(staged_at[i])[row];
          emit(row, staged.key, staged.value);
        }
      });
    });
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
