// Runs several bodies at once: as real threads, or, with LW_SEEDED_SCHEDULER, as fibers that a seeded
// generator switches between at every atomic access. The same seed then gives the same interleaving.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <lanework/core/peers.hpp>
#include <random>
#include <thread>
#include <vector>

#ifdef LW_SEEDED_SCHEDULER
#include <ucontext.h>
#endif

namespace harness {

using namespace lanework;
using Body = std::function<void()>;

inline const char* scenario = "";
inline u64 seed = 0;

// How many of a scenario's runs or histories there were, and in how many of them calls overlapped.
struct Tally {
  u64 all = 0, overlapping = 0;

  void note(bool overlaps) { ++all, overlapping += overlaps; }
};

// Only the seeded scheduler can tell of runs.
inline Tally runs, histories;

inline void require(bool holds, const char* fault) {
  if (holds) return;
  std::fprintf(stderr, "%s, seed %llu: %s\n", scenario, seed, fault);
  std::_Exit(1);
}

// Orders the starts and ends of operations. It is relaxed, so that it hides no race from ThreadSanitizer.
inline u64 now() {
  static std::atomic<u64> ticks{0};
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const u64 tick = ticks.fetch_add(1, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return tick;
}

#ifdef LW_SEEDED_SCHEDULER

class Scheduler {
 public:
  explicit Scheduler(const std::vector<Body>& bodies)
      : bodies_(bodies), fibers_(bodies.size()), random_(seed) {
    // Some faults need many quick switches. Others need one fiber to stand still while the rest get far
    // ahead.
    mean_run_ = 1u << random_() % 9;
    mean_stall_ = random_() % 3 == 0 ? 0 : 64u << random_() % 8;
  }

  static inline Scheduler* active = nullptr;

  void run() {
    static std::vector<std::vector<char>> stacks(16, std::vector<char>(1 << 18));
    for (size_t i = 0; i < fibers_.size(); ++i) {
      ucontext_t& context = fibers_[i].context;
      getcontext(&context);
      context.uc_stack = {.ss_sp = stacks.at(i).data(), .ss_flags = 0, .ss_size = stacks[i].size()};
      makecontext(&context, start, 0);
    }
    active = this;
    current_ = random_() % fibers_.size();
    swapcontext(&caller_, &fibers_[current_].context);
    active = nullptr;
    runs.note(has_interrupted_);
  }

  u32 current() const { return static_cast<u32>(current_); }

  void step(bool waiting) {
    require(++steps_ < 20'000'000, "no progress");
    if (!waiting && random_() % mean_run_ != 0) return;
    const bool stalls = !waiting && mean_stall_ != 0 && random_() % (256 / mean_run_ + 1) == 0;
    fibers_[current_].wakes_at = steps_ + (stalls ? random_() % (2 * mean_stall_) : 0);
    switch_away();
  }

 private:
  struct Fiber {
    ucontext_t context;
    u64 wakes_at = 0;
    bool done = false;
  };

  static void start() {
    active->bodies_[active->current_]();
    active->fibers_[active->current_].done = true;
    active->switch_away();
  }

  // To a random fiber that is awake or, if none is, to the one that wakes first.
  void switch_away() {
    const size_t from = current_, offset = random_() % fibers_.size();
    Fiber* next = nullptr;
    for (size_t i = 0; i < fibers_.size(); ++i) {
      Fiber& fiber = fibers_[(offset + i) % fibers_.size()];
      if (!fiber.done && (next == nullptr || (next->wakes_at > steps_ && fiber.wakes_at < next->wakes_at)))
        next = &fiber;
    }
    if (next == &fibers_[from]) return;
    has_interrupted_ |= !fibers_[from].done;
    if (next != nullptr) current_ = next - fibers_.data();
    swapcontext(&fibers_[from].context, next != nullptr ? &next->context : &caller_);
  }

  const std::vector<Body>& bodies_;
  std::vector<Fiber> fibers_;
  std::mt19937_64 random_;
  ucontext_t caller_;
  size_t current_ = 0;
  u64 steps_ = 0;
  u32 mean_run_, mean_stall_;
  bool has_interrupted_ = false;
};

inline void run_together(const std::vector<Body>& bodies) { Scheduler(bodies).run(); }

inline void let_others_run() {}

// Real threads need much more work than fibers before they overlap.
inline constexpr u32 kWorkScale = 1;

inline constexpr bool kMustOverlap = true;

#else

inline void run_together(const std::vector<Body>& bodies) {
  std::atomic<size_t> ready{0};
  std::vector<std::thread> threads;
  for (const Body& body : bodies) {
    threads.emplace_back([&] {
      for (ready.fetch_add(1); ready.load() < bodies.size();) std::this_thread::yield();
      body();
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// With fewer cores than threads, they would otherwise run one after another.
inline void let_others_run() { std::this_thread::yield(); }

inline constexpr u32 kWorkScale = 8;

// Whether threads overlap is up to the machine. ThreadSanitizer finds a race between calls that didn't, too.
inline constexpr bool kMustOverlap = false;

#endif

}  // namespace harness

#ifdef LW_SEEDED_SCHEDULER
void lw_schedule(bool waiting) {
  if (harness::Scheduler::active) harness::Scheduler::active->step(waiting);
}

lanework::u32 lanework::stripe_hint() {
  return harness::Scheduler::active ? harness::Scheduler::active->current() : 0;
}
#endif
