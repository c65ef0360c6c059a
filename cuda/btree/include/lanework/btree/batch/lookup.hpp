// Batches of point reads, in the read phase.
#pragma once

#include <lanework/btree/batch/common.hpp>
#include <lanework/btree/detail/reader.hpp>
#include <lanework/tile/detail/regroup.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct GetKeys;
struct GetFewKeys;
struct GetPresentKeys;
struct GetWideKeys;
struct GetBesideWriters;
struct FindNearest;

// Null if the key is absent.
template <class Tree>
LW_DEVICE const typename Tree::Value* find_value(const Tree& tree, typename Tree::Key key) {
  const LeafSlot located = find_leaf_slot(tree, key);
  return located.found ? &tree.leaf(located.leaf)->value(located.slot) : nullptr;
}

// Looks up a key for each of the first `Keys` lanes. Returns a bit for each that was found.
template <u32 Keys, class Tree>
LW_DEVICE u32 get_for_lanes(LockstepTile tile, const Tree& tree, typename Tree::Moment moment,
                            const Lanes<typename Tree::Key>& wanted, Lanes<typename Tree::Value>& values) {
  // As many as fit in 64 registers. With 32-bit pairs an H100 does 14.0, 14.2 and 14.6 G/s for 1, 2 and 4.
  constexpr u32 kInFlight = lesser<u32>(Keys, !LW_CUDA || sizeof(typename Tree::Leaf::Stored) == 128 ? 4 : 1);
  const Reader<Tree, Phase::read> reader(tree, moment);
  u32 found = 0;
  LW_NO_UNROLL
  for (u32 first = 0; first < Keys; first += kInFlight) {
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
      auto answer = leaves[i].find_below_greatest(tile, keys[i]);
      if (tile.any_in_step(!reader.answers(tile, keys[i], leaves[i]))) {
        leaves[i].adopt_status(tile);
        answer = reader.settle(tile.alone(), keys[i], handles[i], leaves[i]).leaf.find(tile, keys[i]);
      }
      found |= u32{answer.found} << (first + i);
      tile.update([&](Lane lane) {
        if (lane.rank == first + i) values[lane] = answer.found ? answer.value : 0;
      });
    }
  }
  return found;
}

// Likewise for all lanes. The present needs no stamps, so it reads a leaf's keys, and then only the one
// value.
template <class Tree>
LW_DEVICE u32 get_present_for_lanes(LockstepTile tile, const Tree& tree,
                                    const Lanes<typename Tree::Key>& wanted,
                                    Lanes<typename Tree::Value>& values) {
  using K = typename Tree::Key;
  constexpr u32 kInFlight = LW_CUDA ? 2 : 4;
  Lanes<const typename Tree::Value*> sources{};
  LW_NO_UNROLL
  for (u32 first = 0; first < kTileLanes; first += kInFlight) {
    K keys[kInFlight];
    Handle handles[kInFlight];
    typename Tree::Leaf leaves[kInFlight];
    LW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i)
      keys[i] = tile.shuffle(first + i, [&](Lane lane) { return wanted[lane]; });
    descend(tile, tree, keys, handles);
    LW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i)
      leaves[i] = Tree::Leaf::template fetch_keys<Load::streamed>(tile, tree.leaf(handles[i]));
    LW_UNROLL
    for (u32 i = 0; i < kInFlight; ++i) {
      const Place place = leaves[i].place_below_greatest(tile, keys[i]);
      tile.update([&](Lane lane) {
        if (lane.rank == first + i && place.found) sources[lane] = &tree.leaf(handles[i])->value(place.slot);
      });
    }
  }
  tile.update([&](Lane lane) {
    // Unused slots hold the greatest key too.
    if (wanted[lane] == kMax<K>) sources[lane] = find_value(tree, kMax<K>);
    values[lane] = sources[lane] ? atomic::load_streamed(sources[lane]) : 0;
  });
  return tile.ballot([&](Lane lane) { return sources[lane] != nullptr; });
}

// Likewise, for a snapshot while writes go on.
template <class Tree>
LW_DEVICE u32 get_beside_writers(LockstepTile tile, const Tree& tree, typename Tree::Moment moment,
                                 const Lanes<typename Tree::Key>& wanted,
                                 Lanes<typename Tree::Value>& values) {
  u32 found = 0;
  LW_NO_UNROLL
  for (u32 turn = 0; turn < kTileLanes; ++turn) {
    const auto key = tile.shuffle(turn, [&](Lane lane) { return wanted[lane]; });
    const auto answer = Reader<Tree, Phase::read>(tree, moment).get(tile.alone(), key);
    found |= u32{answer.found} << turn;
    tile.update([&](Lane lane) {
      if (lane.rank == turn) values[lane] = answer.found ? answer.value : 0;
    });
  }
  return found;
}

template <class Tree>
using Lookups = detail::Lookups<typename Tree::Key, typename Tree::Value>;

#if LW_CUDA
template <class Tree>
bool are_few(typename Tree::Moment moment, u64 lookups) {
  return !moment.is_beside_writers() && lookups <= hardware().scaled_by_multiprocessors(1 << 14);
}

// While there is a tile for each key, a batch takes only as long as one search. With `bools`, it writes those
// and no bitmap.
template <class Tree>
void answer_few_lookups(Queue queue, Tree tree, typename Tree::Moment moment,
                        KeyOrder<typename Tree::Key> order, Lookups<Tree> batch, u8* bools = nullptr) {
  for_each_tile_in_lockstep<GetFewKeys, blocks_for<Tree>(8)>(
      queue, batch.count, [=] LW_LAMBDA(LockstepTile tile, u64 i) {
        const auto keys = tile.map([&](Lane) { return i < batch.count ? order.encode(batch.keys[i]) : 0; });
        Lanes<typename Tree::Value> values{};
        const bool is_found = get_for_lanes<1>(tile, tree, moment, keys, values) != 0 && i < batch.count;
        // A warp's eight tiles have one byte of the bitmap.
        const u32 bits = __ballot_sync(~0u, __shfl_sync(~0u, is_found, lane_in_warp() * kTileLanes));
        if (!bools && lane_in_warp() == 0) batch.validity[i / 8] = static_cast<u8>(bits);
        tile.update([&](Lane lane) {
          if (lane.rank != 0 || i >= batch.count) return;
          if (batch.values) batch.values[i] = values[lane];
          if (bools) bools[i] = is_found;
        });
      });
}
#endif

// `get(tile, keys, values)` is as `get_for_lanes`.
template <class Name, u32 BlocksPerSm, class Tree, class Get>
void answer_in_tiles(Queue queue, KeyOrder<typename Tree::Key> order, Lookups<Tree> batch, Get get) {
  for_each_tile_in_lockstep<Name, BlocksPerSm>(
      queue, divide_up(batch.count, kTileLanes), [=] LW_LAMBDA(LockstepTile tile, u64 i) {
        const u64 first = i * kTileLanes;
        const auto is_asked = [&](Lane lane) { return first + lane.rank < batch.count; };
        const auto keys = tile.map(
            [&](Lane lane) { return is_asked(lane) ? order.encode(batch.keys[first + lane.rank]) : 0; });
        Lanes<typename Tree::Value> values{};
        const u32 found = get(tile, keys, values);
        write_bits(tile, batch.validity, batch.count, i,
                   [&](Lane lane) { return is_asked(lane) && (found >> lane.rank & 1); });
        tile.update([&](Lane lane) {
          if (batch.values && is_asked(lane)) batch.values[first + lane.rank] = values[lane];
        });
      });
}

template <class Tree>
void answer_lookups(Queue queue, Tree tree, typename Tree::Moment moment, KeyOrder<typename Tree::Key> order,
                    Lookups<Tree> batch) {
  using Keys = Lanes<typename Tree::Key>;
  using Values = Lanes<typename Tree::Value>;
#if LW_CUDA
  if (are_few<Tree>(moment, batch.count)) return answer_few_lookups(queue, tree, moment, order, batch);
#endif
  if (moment.is_present()) {
    if constexpr (WideWord<typename Tree::Key>) {
      // Each lane searches for its own key.
      answer_in_tiles<GetWideKeys, 12, Tree>(
          queue, order, batch, [=] LW_LAMBDA(LockstepTile tile, const Keys& keys, Values& values) {
            const auto sources = tile.map([&](Lane lane) { return find_value(tree, keys[lane]); });
            tile.update([&](Lane lane) { values[lane] = sources[lane] ? *sources[lane] : 0; });
            return tile.ballot([&](Lane lane) { return sources[lane] != nullptr; });
          });
    } else {
      answer_in_tiles<GetPresentKeys, 10, Tree>(
          queue, order, batch, [=] LW_LAMBDA(LockstepTile tile, const Keys& keys, Values& values) {
            return get_present_for_lanes(tile, tree, keys, values);
          });
    }
  } else if constexpr (Tree::kVersioned) {
    if (moment.is_beside_writers()) {
      return answer_in_tiles<GetBesideWriters, blocks_for<Tree>(10), Tree>(
          queue, order, batch, [=] LW_LAMBDA(LockstepTile tile, const Keys& keys, Values& values) {
            return get_beside_writers(tile, tree, moment, keys, values);
          });
    }
    answer_in_tiles<GetKeys, blocks_for<Tree>(8), Tree>(
        queue, order, batch, [=] LW_LAMBDA(LockstepTile tile, const Keys& keys, Values& values) {
          return get_for_lanes<kTileLanes>(tile, tree, moment, keys, values);
        });
  }
}

template <class Tree>
void nearest_batch(Queue queue, const void* parts, const void* when, const lw_tree_batch* raw, u32 kind,
                   const lw_tree_answers* answers) {
  const Tree tree = tree_at<Tree>(parts);
  const auto moment = moment_at<Tree>(when);
  const Batch<Tree> batch(*raw);
  auto* keys = static_cast<typename Tree::Key*>(answers->keys);
  auto* values = static_cast<typename Tree::Value*>(answers->values);
  u8* validity = answers->validity;
  bool* found = queue.scratch<bool>(batch.count);
  for_each_tile<FindNearest>(queue, batch.count, [=] LW_LAMBDA(Tile tile, u64 i) {
    const Reader<Tree, Phase::read> reader(tree, moment);
    const auto pair = kind == LW_OP_CEIL ? reader.ceil(tile, batch.key(i)) : reader.floor(tile, batch.key(i));
    tile.elect([&] {
      found[i] = pair.found;
      keys[i] = pair.found ? batch.order.decode(pair.key) : 0;
      values[i] = pair.value;
    });
  });
  queue.for_each<FindNearest>(divide_up(batch.count, 8), [=] LW_LAMBDA(u64 byte) {
    validity[byte] = bitmap_byte(byte, batch.count, [&](u64 i) { return found[i]; });
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
