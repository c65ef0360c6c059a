// Estimates how many distinct keys there are, within about 3%. It is HyperLogLog (Flajolet, Fusy, Gandouet
// and Meunier, 2007). Not for NVRTC.
#pragma once

#include <cmath>
#include <lanework/tile/block.hpp>

namespace lanework::inline LW_BACKEND::detail {

struct SketchKeys;

// All zeroes is an empty one.
struct Sketch {
  static constexpr u32 kRegisters = 1024;
  // Each is the set of the ranks that it saw, as bits.
  u32 registers[kRegisters];

  u64 estimate() const {
    double sum = 0, unused = 0;
    for (const u32 ranks : registers) {
      sum += ranks == 0 ? 1 : std::ldexp(0.5, -(31 - __builtin_clz(ranks)));
      unused += ranks == 0;
    }
    const double raw = 0.72 * kRegisters * kRegisters / sum;
    const bool is_sparse = raw < 2.5 * kRegisters && unused > 0;
    return static_cast<u64>(std::ceil(is_sparse ? kRegisters * std::log(kRegisters / unused) : raw));
  }
};

// Adds the keys for which `counts(i)`. That is asked only of the few that would raise a register.
template <class HashOf, class Counts>
void add_to_sketch(Queue queue, Sketch* whole, u64 count, HashOf hash_of, Counts counts) {
  constexpr u32 kThreads = 512, kAtOnce = 4 * kThreads, kRegisters = Sketch::kRegisters;
  const u64 share = lesser<u64>(divide_up(count / 1024 + 1, 2 * kAtOnce) * 2 * kAtOnce, 1 << 20);
  for_each_block<Sketch, kThreads, 1, SketchKeys>(
      queue, divide_up(count, share), [=] LW_LAMBDA(Block<kThreads> block, Sketch & own, u64 number) {
        u32* registers = whole->registers;
        block.each(kRegisters,
                   [&](u32 i) { own.registers[i] = atomic::load<Order::relaxed>(registers + i); });
        const u64 end = lesser((number + 1) * share, count);
        LW_NO_UNROLL
        for (u64 first = number * share; first < end; first += kAtOnce) {
          const u32 size = static_cast<u32>(lesser<u64>(end - first, kAtOnce));
          ItemRegisters<u64, kAtOnce, kThreads> hashes;
          block.template each_item<kAtOnce>(size,
                                            [&](Item item) { hashes[item] = hash_of(first + item.index); });
          block.template each_item<kAtOnce>(size, [&](Item item) {
            u32* seen = own.registers + (hashes[item] >> 32) % kRegisters;
            const u32 rank = 1u << lowest_bit(static_cast<u32>(hashes[item]) | 1u << 31);
            if (rank > SharedMemory::load(seen) && counts(first + item.index))
              SharedMemory::set_bits(seen, rank);
          });
        }
        block.sync();
        block.each(kRegisters, [&](u32 i) {
          if (own.registers[i] > atomic::load<Order::relaxed>(registers + i))
            GlobalMemory::set_bits(registers + i, own.registers[i]);
        });
      });
}

}  // namespace lanework::inline LW_BACKEND::detail
