// Host memory for the device algorithms, with no Rust: tiny pools, and a reclaimer that frees as soon as it
// may.
#pragma once

#include <deque>
#include <lanework/core/queue.hpp>
#include <lanework/epoch/epoch.hpp>
#include <lanework/slab/bump.hpp>
#include <lanework/slab/slab.hpp>
#include <vector>

namespace harness {

using namespace lanework;

class Memory {
 public:
  explicit Memory(size_t bytes) : lines_(bytes / sizeof(Line) + 1) {}
  u64 address() const { return reinterpret_cast<u64>(lines_.data()); }

 private:
  struct alignas(128) Line {
    u8 bytes[128];
  };
  std::vector<Line> lines_;
};

// Its scratch and results last as long as it does.
class TestQueue {
 public:
  Queue get() { return Queue({nullptr, allocate, nullptr, this}); }

 private:
  static void* allocate(void* owner, lw_u64 bytes, lw_u32) {
    return at_address<void>(static_cast<TestQueue*>(owner)->taken_.emplace_back(bytes).address());
  }

  std::deque<Memory> taken_;
};

template <Allocator A>
class TestPool {
 public:
  TestPool(u32 block_bytes, u32 capacity, u32 limit)
      : blocks_(size_t{block_bytes} * limit),
        header_(sizeof(lw_pool_header) + divide_up(limit, A::kGroupBlocks) * sizeof(lw_pool_group)),
        ref({blocks_.address(), header_.address(), block_bytes}) {
    grow(0);
    if (capacity > 0) grow(capacity);
  }

  void grow(u32 capacity) {
    ref.set_capacity(capacity);
    for (u32 group = capacity_ / A::kGroupBlocks; group * A::kGroupBlocks < capacity; ++group)
      ref.offer(group, capacity_, capacity);
    capacity_ = capacity;
  }

  // Takes all the free blocks.
  std::vector<Handle> drain() const {
    std::vector<Handle> handles;
    for (Handle handle; (handle = ref.allocate()) != kNoHandle;) handles.push_back(handle);
    return handles;
  }

 private:
  Memory blocks_, header_;
  u32 capacity_ = 0;

 public:
  const A ref;
};

class TestEpoch {
  static constexpr u32 kLimbos = 2;
  Memory state_{sizeof(lw_epoch_header) + kLimbos * sizeof(lw_epoch_limbo)};

 public:
  const EpochRef ref{{.header = state_.address(), .limbos = kLimbos, .advance_period = 1}};

  template <Allocator A>
  void collect_all(const A& allocator) const {
    for (u32 round = 0; round < EpochRef::kRounds; ++round) {
      ref.advance();
      for (u32 part = 0; part < kLimbos; ++part) ref.collect(allocator, part);
    }
  }
};

}  // namespace harness
