// Makes a few host threads overlap in the middle of their calls, however few cores are free.
//
// A call takes under a microsecond, so threads that are left alone mostly run one after another. A crew's
// threads run freely, but now and then one stands still before an atomic access, until another of them stands
// still, has to wait, or ends. The last to stand still is always woken, as each of the others does one of
// those.
#pragma once

#include <condition_variable>
#include <lanework/core/config.hpp>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace lanework::inline LW_BACKEND::bench {

class Crew {
 public:
  // Calls `body(i)` on a thread for each `i` below `size`.
  template <class Body>
  static void run(u64 size, u64 seed, const Body& body) {
    Crew crew(size);
    std::vector<std::thread> threads;
    std::mt19937_64 random(seed);
    const u32 mean_run = 8u << random() % 5;
    for (u64 i = 0; i < size; ++i) {
      threads.emplace_back([&, i, own_seed = static_cast<u32>(random())] {
        Member member{crew, std::minstd_rand(own_seed), mean_run};
        current_ = &member;
        body(i);
        current_ = nullptr;
        crew.wake(1);
      });
    }
    for (std::thread& thread : threads) thread.join();
  }

  // For `lw_schedule`. Any thread may call it.
  static void step(bool waiting) {
    if (waiting) {
      if (current_ != nullptr) current_->crew.wake(0);
      std::this_thread::yield();
    } else if (current_ != nullptr && --current_->steps_left == 0) {
      current_->steps_left = 1 + current_->random() % (2 * current_->mean_run);
      current_->crew.stand_still();
    }
  }

 private:
  struct Member {
    Crew& crew;
    std::minstd_rand random;
    u32 mean_run;
    // The first access notes the start of a call, so the first stop is always within that call.
    u32 steps_left = 2;
  };

  explicit Crew(u64 size) : running_(size) {}

  void wake(u64 ended) {
    const std::lock_guard lock(mutex_);
    running_ -= ended, ++wakings_;
    woken_.notify_all();
  }

  void stand_still() {
    std::unique_lock lock(mutex_);
    const u64 own = ++wakings_;
    woken_.notify_all();
    woken_.wait(lock, [&] { return wakings_ != own || running_ == 1; });
  }

  static inline thread_local Member* current_ = nullptr;
  std::mutex mutex_;
  std::condition_variable woken_;
  u64 running_, wakings_ = 0;
};

}  // namespace lanework::inline LW_BACKEND::bench
