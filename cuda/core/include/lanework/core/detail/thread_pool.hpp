// The CPU back end's threads. A caller always works on its own job and never waits for a helper to start, so
// jobs may come from many threads at once. Not for NVRTC.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <lanework/core/bits.hpp>
#include <mutex>
#include <thread>
#include <vector>

namespace lanework::inline LW_BACKEND::detail {

class ThreadPool {
 public:
  // It is never destroyed, as its threads sleep until the process ends.
  static ThreadPool& get() {
    static ThreadPool* pool = [] {
      // A forked process has none of the threads, and one of them may have held the lock.
      pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
      return new ThreadPool;
    }();
    return *pool;
  }

  // Calls `work()` on this thread and on up to `helpers` others, and waits for those that began.
  template <class Work>
  void run(u64 helpers, const Work& work) {
    Job job{[](const void* erased) { (*static_cast<const Work*>(erased))(); }, &work, lesser(helpers, most_)};
    if (job.wanted != 0) offer(job);
    work();
    std::unique_lock lock(mutex_);
    std::erase(jobs_, &job);
    ended_.wait(lock, [&] { return job.running == 0; });
  }

 private:
  struct Job {
    void (*call)(const void*);
    const void* work;
    u64 wanted, running = 0;
  };

  void offer(Job& job) {
    const u64 wanted = job.wanted;
    {
      const std::lock_guard lock(mutex_);
      try {
        for (; started_ < wanted; ++started_) std::thread([this] { serve(); }).detach();
      } catch (const std::exception&) {
        // The threads that did start share all the work.
      }
      jobs_.push_back(&job);
    }
    for (u64 i = 0; i < wanted; ++i) offered_.notify_one();
  }

  void serve() {
    for (std::unique_lock lock(mutex_);;) {
      offered_.wait(lock, [&] { return !jobs_.empty(); });
      Job& job = *jobs_.front();
      if (--job.wanted == 0) jobs_.erase(jobs_.begin());
      ++job.running;
      lock.unlock();
      job.call(job.work);
      lock.lock();
      if (--job.running == 0) ended_.notify_all();
    }
  }

  const u64 most_ = greater<u64>(std::thread::hardware_concurrency(), 1) - 1;
  std::mutex mutex_;
  std::condition_variable offered_, ended_;
  std::vector<Job*> jobs_;
  u64 started_ = 0;
};

// A parallel for: calls `body(begin, end)` on runs of up to `grain` indices, with at most one thread for each
// whole run.
template <class Body>
void share_out(u64 count, u64 grain, const Body& body) {
  std::atomic<u64> next{0};
  const auto work = [&] {
    for (u64 begin; (begin = next.fetch_add(grain, std::memory_order_relaxed)) < count;) {
      body(begin, lesser(begin + grain, count));
    }
  };
  count < 2 * grain ? work() : ThreadPool::get().run(count / grain - 1, work);
}

// Likewise, with `f(i)` for each index. The concurrency tests interleave those calls by themselves.
template <class F>
void for_each_index(u64 count, [[maybe_unused]] u64 grain, const F& f) {
#ifdef LW_INTERLEAVE_LOOP
  LW_INTERLEAVE_LOOP(count, f);
#else
  share_out(count, grain, [&](u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) f(i);
  });
#endif
}

}  // namespace lanework::inline LW_BACKEND::detail
