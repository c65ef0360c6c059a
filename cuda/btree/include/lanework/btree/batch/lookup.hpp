// Batches of point reads, in the read phase.
#pragma once

#include <lanework/btree/batch/common.hpp>
#include <lanework/btree/detail/reader.hpp>

namespace lanework::inline LW_BACKEND::btree {

// Looks up one key for each lane. Returns a bit for each that was found.
template <class Tree>
LW_DEVICE u32 get_for_lanes(LockstepTile tile, const Tree& tree, typename Tree::Moment moment,
                            const Lanes<typename Tree::Key>& wanted, Lanes<typename Tree::Value>& values) {
  // As many as fit in 64 registers. With 32-bit pairs an H100 does 14.0, 14.2 and 14.6 G/s for 1, 2 and 4.
  constexpr u32 kInFlight = !LW_CUDA || sizeof(typename Tree::Leaf::Stored) == 128 ? 4 : 2;
  const Reader<Tree, Phase::read> reader(tree, moment);
  u32 found = 0;
  LW_NO_UNROLL
  for (u32 first = 0; first < kTileLanes; first += kInFlight) {
    typename Tree::Key keys[kInFlight];
    Handle handles[kInFlight];
    typename Tree::Leaf leaves[kInFlight];
    LW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i)
      keys[i] = tile.shuffle(first + i, [&](Lane lane) { return wanted[lane]; });
    descend(tile, tree, keys, handles);
    LW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i)
      leaves[i] = Tree::Leaf::template fetch<Load::streamed>(tile, tree.leaf(handles[i]));
    LW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i) {
      leaves[i].adopt_status(tile);
      if (tile.any_in_step(!reader.answers(tile, keys[i], leaves[i]))) {
        leaves[i] = reader.settle(tile.alone(), keys[i], handles[i], leaves[i]).leaf;
      }
      const auto answer = leaves[i].find(tile, keys[i]);
      found |= u32{answer.found} << (first + i);
      tile.update([&](Lane lane) {
        if (lane.rank == first + i) values[lane] = answer.found ? answer.value : 0;
      });
    }
  }
  return found;
}

template <class Tree>
void get_batch(Queue queue, const void* parts, const void* when, const lw_tree_batch* raw,
               lw_tree_answers* answers) {
  using V = typename Tree::Value;
  const Tree tree = tree_at<Tree>(parts);
  const auto moment = moment_at<Tree>(when);
  const Batch<Tree> batch(*raw);
  V* values = queue.scratch<V>(batch.count);
  u8* validity = queue.scratch<u8>(divide_up(batch.count, 8));
  // A tile takes eight keys, and so owns one byte of the bitmap.
  for_each_tile_in_lockstep<8>(queue, divide_up(batch.count, 8), [=] LW_LAMBDA(LockstepTile tile, u64 byte) {
    u32 found = 0;
    LW_NO_UNROLL
    for (u32 half = 0; half < 8; half += kTileLanes) {
      const u64 first = byte * 8 + half;
      const auto keys =
          tile.map([&](Lane lane) { return batch.key(lesser(first + lane.rank, batch.count - 1)); });
      Lanes<V> got{};
      found |= get_for_lanes(tile, tree, moment, keys, got) << half;
      tile.update([&](Lane lane) {
        if (first + lane.rank < batch.count) values[first + lane.rank] = got[lane];
      });
    }
    tile.elect([&] {
      if (byte * 8 < batch.count)
        validity[byte] = static_cast<u8>(found & low_bits(lesser<u64>(batch.count - byte * 8, 8)));
    });
  });
  answers->validity = validity;
  answers->values = values;
}

template <class Tree>
void nearest_batch(Queue queue, const void* parts, const void* when, const lw_tree_batch* raw, u32 kind,
                   lw_tree_answers* answers) {
  const Tree tree = tree_at<Tree>(parts);
  const auto moment = moment_at<Tree>(when);
  const Batch<Tree> batch(*raw);
  auto* keys = queue.scratch<typename Tree::Key>(batch.count);
  auto* values = queue.scratch<typename Tree::Value>(batch.count);
  bool* found = queue.scratch<bool>(batch.count);
  for_each_tile(queue, batch.count, [=] LW_LAMBDA(Tile tile, u64 i) {
    const Reader<Tree, Phase::read> reader(tree, moment);
    const auto pair = kind == LW_OP_CEIL ? reader.ceil(tile, batch.key(i)) : reader.floor(tile, batch.key(i));
    tile.elect([&] {
      found[i] = pair.found;
      keys[i] = pair.found ? batch.order.decode(pair.key) : 0;
      values[i] = pair.value;
    });
  });
  answers->validity = bitmap_of(queue, batch.count, [=] LW_LAMBDA(u64 i) { return found[i]; });
  answers->keys = keys;
  answers->values = values;
}

}  // namespace lanework::inline LW_BACKEND::btree
