// Top-k of rows that are short enough to be held whole, in one kernel that needs no scratch memory. On a GPU,
// each thread holds 16 ranks in its registers.
#pragma once

#include <lanework/select/detail/arrays.hpp>
#include <lanework/select/detail/finish.hpp>

namespace lanework::inline LW_BACKEND::selection {

// Kernels' names.
struct PopSmallest;
struct SelectHeldRows;

#if LW_CUDA

inline constexpr u32 kHeld = 16;

// One lane's share of a row. Positions past its end are absent.
template <class Source, class Rank>
LW_DEVICE void hold(const Source& source, u64 list, u32 lane, u32 lanes, Rank (&held)[kHeld]) {
  constexpr u32 kPerChunk = Source::kPerChunk;
  const auto* row = source.keys + list * source.stride;
  const u32 length = static_cast<u32>(source.length), own_length = static_cast<u32>(source.length_of(list));
  const auto rank = [&](typename Source::Stored key, u32 position) {
    const auto ordered = position < own_length ? source.ordered(key) : kMax<typename Source::Bits>;
    return position < length ? rank_of<Rank>(ordered, position) : kAbsent<Rank>;
  };
  if (reinterpret_cast<u64>(row) % 16 == 0 && length % kPerChunk == 0) {
    Chunk<typename Source::Stored> chunks[kHeld / kPerChunk] = {};
    LW_UNROLL
    for (u32 i = 0; i < kHeld / kPerChunk; ++i) {
      if (const u32 first = (i * lanes + lane) * kPerChunk; first < own_length)
        chunks[i] = Source::load(row + first);
    }
    LW_UNROLL
    for (u32 i = 0; i < kHeld; ++i)
      held[i] = rank(chunks[i / kPerChunk].at[i % kPerChunk],
                     (i / kPerChunk * lanes + lane) * kPerChunk + i % kPerChunk);
  } else {
    LW_UNROLL
    for (u32 i = 0; i < kHeld; ++i)
      held[i] = rank(row[lesser(i * lanes + lane, length - 1)], i * lanes + lane);
  }
}

template <class Rank>
LW_DEVICE Rank from_lane_xor(Rank rank, u32 step) {
  const u64 low = __shfl_xor_sync(~0u, static_cast<u64>(rank), step);
  if constexpr (sizeof(Rank) == 8) {
    return low;
  } else {
    return rank_of<Rank>(__shfl_xor_sync(~0u, key_of(rank), step), low);
  }
}

// Some neighbouring lanes have a row, and find its next smallest rank `k` times.
template <class Source, class Emit>
void pop_smallest(Queue queue, Source source, u32 lanes, u32 k, Emit emit) {
  using Rank = typename Source::Rank;
  const u32 lane_bits = static_cast<u32>(__builtin_ctz(lanes));
  queue.launch<128, 1, PopSmallest>(source.lists * lanes, [=] LW_LAMBDA(u64 thread) {
    const u64 list = thread >> lane_bits;
    const u32 lane = threadIdx.x & (lanes - 1);
    Rank held[kHeld], from = 0, own = 0;
    hold(source, lesser(list, source.lists - 1), lane, lanes, held);
    LW_NO_UNROLL
    for (u32 place = 0; place < k; ++place) {
      // Ranks that are taken already wrap around, to above all the others.
      Rank gap = held[0] - from;
      LW_UNROLL
      for (u32 i = 1; i < kHeld; ++i) gap = lesser(gap, held[i] - from);
      for (u32 step = 1; step < lanes; step *= 2) gap = lesser(gap, from_lane_xor(gap, step));
      from += gap + 1;
      // The lanes write together.
      const u32 writer = place & (lanes - 1);
      if (lane == writer) own = from - 1;
      if ((writer + 1 == lanes || place + 1 == k) && lane <= writer && list < source.lists)
        emit(list, place - writer + lane, own);
    }
  });
}

// A rank that from `k` to `most` of the threads' minima are within. At least `k` threads have one.
template <class Bits, class Rank>
LW_DEVICE Rank bound_of_minima(Rank minimum, u32 k, u32 most) {
  constexpr u32 kPositionBits = 14, kHalf = 4 * sizeof(Rank);
  // The kth minimum has the bits of `start` that are decided so far.
  Rank start = 0;
  LW_NO_UNROLL
  for (u32 bit = kHalf + 8 * sizeof(Bits); bit > 0; bit = bit == kHalf + 1 ? kPositionBits : bit - 1) {
    const Rank middle = start | Rank{1} << (bit - 1);
    const u32 below = __syncthreads_count(minimum < middle);
    if (below >= k && below <= most) return middle - 1;
    if (below < k) start = middle;
  }
  return start;
}

template <class Rank, u32 Most>
struct KeptRanks {
  Rank ranks[Most];
  u32 count;
};

// A block has a row. Only a few more than `k` threads have a rank within the bound, so the ranks that they
// keep always fit.
template <u32 Threads, class Source, class Emit>
void select_held_rows(Queue queue, Source source, u32 k, Emit emit) {
  using Rank = typename Source::Rank;
  constexpr u32 kRoom = lesser(Threads * kHeld, kBlockRanks);
  using Storage = KeptRanks<Rank, kRoom>;
  for_each_block<Storage, Threads, 1, SelectHeldRows>(
      queue, source.lists, [=] LW_LAMBDA(Block<Threads> block, Storage & shared, u64 list) {
        Rank held[kHeld], minimum = kAbsent<Rank>, bound = kOpen<Rank>;
        hold(source, list, threadIdx.x, Threads, held);
        LW_UNROLL
        for (const Rank rank : held) minimum = lesser(minimum, rank);
        if (threadIdx.x == 0) shared.count = 0;
        if (static_cast<u32>(__syncthreads_count(minimum != kAbsent<Rank>)) > k)
          bound = bound_of_minima<typename Source::Bits>(minimum, k,
                                                         lesser(k + k / 8 + 1, greater(k, kRoom / kHeld)));
        if (minimum <= bound) {
          u32 count = 0;
          LW_UNROLL
          for (const Rank rank : held) count += rank <= bound;
          Rank* to = shared.ranks + SharedMemory::fetch_add(&shared.count, count);
          LW_UNROLL
          for (const Rank rank : held) {
            if (rank <= bound) *to++ = rank;
          }
        }
        block.sync();
        sort_in_block<kRoom>(block, shared.ranks, shared.count);
        block.each(k, [&](u32 place) { emit(list, place, shared.ranks[place]); });
      });
}

// Returns whether the rows were short enough. `emit` is as for `smallest`.
template <u32 Threads = 32, class Source, class Emit>
bool select_short_rows(Queue queue, Source source, u64 k, Emit emit) {
  constexpr u32 kMostThreads = sizeof(typename Source::Rank) == 8 ? 1024 : 256;
  const u64 lanes = power_of_two_from(divide_up<u64>(source.length, kHeld));
  if (lanes > kMostThreads) return false;
  if (lanes <= 32 && k * lanes <= 160) {
    pop_smallest(queue, source, static_cast<u32>(lanes), static_cast<u32>(k), emit);
    return true;
  }
  if constexpr (Threads < kMostThreads) {
    // A bound needs more minima than `k`.
    const bool wants_more = Threads < 2 * k && 4 * Threads < source.length && Threads < 512;
    if (lanes > Threads || wants_more) return select_short_rows<2 * Threads>(queue, source, k, emit);
  }
  if (source.length <= kBlockRanks || k * kHeld <= kBlockRanks) {
    select_held_rows<Threads>(queue, source, static_cast<u32>(k), emit);
    return true;
  }
  if (source.length > kShortList || k > kBlockRanks) return false;
  finish_few(queue, source, Candidates<typename Source::Rank>{}, static_cast<u32>(k), 0, emit);
  return true;
}

#else

template <class Source, class Emit>
bool select_short_rows(Queue queue, Source source, u64 k, Emit emit) {
  if (source.length > kShortList) return false;
  const auto select = [&](u64 list) {
    typename Source::Rank ranks[kShortList];
    for (u64 position = 0; position < source.length; ++position) ranks[position] = source.at(list, position);
    // A heap wins while most ranks never enter it.
    if (8 * k <= source.length) {
      std::partial_sort(ranks, ranks + k, ranks + source.length);
    } else {
      std::nth_element(ranks, ranks + k - 1, ranks + source.length);
      std::sort(ranks, ranks + k);
    }
    for (u64 place = 0; place < k; ++place) emit(list, place, ranks[place]);
  };
  queue.for_each(source.lists, select, divide_up<u64>(1 << 14, source.length));
  return true;
}

#endif

}  // namespace lanework::inline LW_BACKEND::selection
