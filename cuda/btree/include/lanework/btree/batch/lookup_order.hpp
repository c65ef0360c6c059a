// Chooses the order in which a batch of gets visits the tree.
//
// In the batch's own order, a key in a large tree costs two trips to memory for its leaf, and two for the
// leaf's parent. Keys that are looked up at about the same time, in one part of the tree, share those through
// L2. A batch with keys for most leaves is *regrouped* by part, in device memory. With fewer, each block
// groups only its own keys, in shared memory. The blocks all start together, so they *sweep* the tree in
// step.
#pragma once

#include <lanework/btree/batch/lookup.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct ChooseSplitters;
struct GetInSweep;

// *Splitters* are keys that cut the tree into parts of about one size, as a binary heap from position 1 on.
// They take every node's children to be equally large, and come from its top `levels`.
template <class Tree>
LW_DEVICE typename Tree::Key splitter_at(const Tree& tree, u32 position, u32 levels = LW_TREE_LEVELS) {
  typename Tree::Key splitter = 0;
  u32 fraction = (2 * position + 1) << (31 - highest_bit(position));
  Handle handle = atomic::load_live(&tree.state()->height) - 1;
  // Beside a write, a node may be torn. Any splitters give right answers.
  for (levels = lesser(levels, handle + 1); levels > 0 && handle != kNoHandle; --levels) {
    auto* node = tree.inner(handle);
    const u64 scaled = u64{fraction} * node->status().count();
    splitter = atomic::load_live(&node->key(upper(scaled)));
    handle = atomic::load_live(&node->value(upper(scaled)));
    fraction = lower(scaled);
  }
  return splitter;
}

template <u32 PartsLog2, AnyWord K>
LW_DEVICE u32 part_of(const K* splitters, K key) {
  u32 position = 1;
  LW_UNROLL
  for (u32 step = 0; step < PartsLog2; ++step) position += position + (splitters[position] <= key);
  return position - (1 << PartsLog2);
}

#if LW_CUDA
template <class Tree>
struct SweptChunk {
  static constexpr u32 kMostKeys = 2048, kThreads = 256, kBlocksPerSm = 4;
  // One for each lane of a warp.
  static constexpr u32 kPartsLog2 = 5, kParts = 1 << kPartsLog2;
  // Each key, and then its value.
  Choose<(sizeof(typename Tree::Key) > sizeof(typename Tree::Value)), typename Tree::Key,
         typename Tree::Value>
      grouped[kMostKeys];
  typename Tree::Key splitters[kParts];
  u32 starts[kParts], found[kMostKeys / 32];
  unsigned short places[kMostKeys];
};

// For the present, and narrow keys.
template <class Tree>
void answer_in_sweep(Queue queue, Tree tree, KeyOrder<typename Tree::Key> order, Lookups<Tree> batch) {
  using K = typename Tree::Key;
  using V = typename Tree::Value;
  using Storage = SweptChunk<Tree>;
  constexpr u32 kMostKeys = Storage::kMostKeys, kThreads = Storage::kThreads, kParts = Storage::kParts;
  // Each sweep has a block for every place on the device.
  const u64 resident = hardware().multiprocessors * Storage::kBlocksPerSm;
  const u64 blocks = divide_up(batch.count, resident * kMostKeys) * resident;
  const u32 chunk = static_cast<u32>(divide_up(batch.count, blocks * 32) * 32);
  for_each_block<Storage, kThreads, Storage::kBlocksPerSm, GetInSweep>(
      queue, divide_up(batch.count, chunk),
      [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 number) {
        const u64 first = number * chunk;
        const u32 size = static_cast<u32>(lesser<u64>(batch.count - first, chunk));
        const auto each_key = [&](auto f) { block.template each_item<kMostKeys>(size, f); };
        ItemRegisters<K, kMostKeys, kThreads> keys;
        ItemRegisters<u32, kMostKeys, kThreads> rank_and_part;
        each_key([&](Item item) { keys[item] = order.encode(batch.keys[first + item.index]); });
        block.each(kParts, [&](u32 i) {
          shared.splitters[i] = splitter_at(tree, greater(i, 1), 3), shared.starts[i] = 0;
        });
        each_key([&](Item item) {
          const u32 part = part_of<Storage::kPartsLog2>(shared.splitters, keys[item]);
          rank_and_part[item] = SharedMemory::fetch_add(shared.starts + part, 1) * kParts + part;
        });
        block.sync();
        // Each lane has one part's start.
        u32 start = 0;
        LW_UNROLL
        for (u32 part = 0; part < kParts; ++part) start += part < lane_in_warp() ? shared.starts[part] : 0;
        block.sync();
        block.each(kParts, [&](u32 part) { shared.starts[part] = start; });
        each_key([&](Item item) {
          const u32 place = shared.starts[rank_and_part[item] % kParts] + rank_and_part[item] / kParts;
          shared.grouped[place] = keys[item], shared.places[item.index] = static_cast<unsigned short>(place);
        });
        block.sync();
        block.each(divide_up(size, 32) * 32, [&](u32 i) {
          const LockstepTile tile;
          const auto wanted =
              tile.map([&](Lane) { return i < size ? static_cast<K>(shared.grouped[i]) : 0; });
          Lanes<V> values{};
          const u32 found = get_present_for_lanes(tile, tree, wanted, values);
          tile.update([&](Lane lane) { shared.grouped[i] = values[lane]; });
          const u32 bits = __ballot_sync(~0u, found >> i % kTileLanes & 1);
          if (i % 32 == 0) shared.found[i / 32] = bits;
        });
        block.each(divide_up(size, 32) * 32, [&](u32 i) {
          const u32 place = shared.places[lesser(i, size - 1)];
          if (batch.values && i < size) batch.values[first + i] = static_cast<V>(shared.grouped[place]);
          write_bits(LockstepTile{}, batch.validity, batch.count, (first + i) / kTileLanes,
                     [&](Lane) { return i < size && (shared.found[place / 32] >> place % 32 & 1); });
        });
      });
}
#endif

// Returns false, with nothing queued, if there is no memory for it.
template <class Tree>
bool answer_regrouped(Queue queue, Tree tree, typename Tree::Moment moment,
                      KeyOrder<typename Tree::Key> order, Lookups<Tree> all) {
  using K = typename Tree::Key;
  K* splitters = queue.scratch_if_any<K>(detail::kPartitions);
  if (splitters == nullptr) return false;
  queue.for_each<ChooseSplitters>(detail::kPartitions - 1, [=] LW_LAMBDA(u64 i) {
    splitters[i + 1] = splitter_at(tree, static_cast<u32>(i) + 1);
  });
  const auto partition_of = [=]
      LW_LAMBDA(K key) { return part_of<detail::kPartitionsLog2>(splitters, order.encode(key)); };
  return detail::answer_regrouped(queue, all, partition_of, [&](Lookups<Tree> grouped) {
    answer_lookups(queue, tree, moment, order, grouped);
  });
}

template <class Tree>
void answer_in_best_order(Queue queue, Tree tree, typename Tree::Moment moment,
                          KeyOrder<typename Tree::Key> order, Lookups<Tree> all) {
  constexpr bool kCanSweep = LW_CUDA && !WideWord<typename Tree::Key>;
  const u64 leaves = tree.raw.most_leaves;
  const bool is_large = detail::is_beyond_cache(leaves * sizeof(typename Tree::Leaf::Stored));
  const u64 least = hardware().scaled_by_multiprocessors(1 << 18);
  const bool sweeps = kCanSweep && is_large && moment.is_present() && all.count >= least;
  // One sweep takes only so many keys, and keys in different sweeps share nothing.
  const u64 least_to_regroup = sweeps && all.count <= 8 * least ? leaves / 2 : leaves / 4;
  if (is_large && all.count >= least_to_regroup && answer_regrouped(queue, tree, moment, order, all)) return;
#if LW_CUDA
  if constexpr (kCanSweep) {
    if (sweeps) return answer_in_sweep(queue, tree, order, all);
  }
#endif
  answer_lookups(queue, tree, moment, order, all);
}

template <class Tree>
void get_batch(Queue queue, const void* parts, const void* when, const lw_tree_batch* raw,
               const lw_tree_answers* answers) {
  const Tree tree = tree_at<Tree>(parts);
  const auto moment = moment_at<Tree>(when);
  const Batch<Tree> batch(*raw);
  Lookups<Tree> all{batch.keys, static_cast<typename Tree::Value*>(answers->values), answers->validity,
                    batch.count};
  u8* bools = answers->bools;
#if LW_CUDA
  // A second launch would add a quarter to such a batch's time.
  if (bools && are_few<Tree>(moment, all.count))
    return answer_few_lookups(queue, tree, moment, batch.order, all, bools);
#endif
  if (bools) all.validity = queue.scratch<u8>(divide_up(all.count, 8));
  answer_in_best_order(queue, tree, moment, batch.order, all);
  if (bools) detail::expand_bits(queue, all.validity, all.count, bools);
}

}  // namespace lanework::inline LW_BACKEND::btree
