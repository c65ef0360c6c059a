// What the peers' programs share. Each is run as `PROGRAM SIZE RUNS [PREFIX...]`, as `lanework-bench run`
// takes those, and prints JSON Lines. `cargo xtask peers` installs the libraries and builds the programs.
#pragma once
#ifdef __CUDACC__

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

using u32 = std::uint32_t;
using u64 = std::uint64_t;

__device__ u32 fmix(u32 x) {
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

__device__ u64 fmix(u64 x) {
  x = (x ^ x >> 33) * 0xff51afd7ed558ccd;
  x = (x ^ x >> 33) * 0xc4ceb9fe1a85ec53;
  return x ^ x >> 33;
}

// The benchmark's order of queries.
__device__ u64 shuffled(u64 i, u32 log2_len) {
  for (const u64 odd : {0x9e3779b1u, 0x85ebca6bu}) {
    i = i * odd % (u64{1} << log2_len);
    i ^= i >> log2_len / 2;
  }
  return i;
}

// The median of the runs after a warm-up.
template <class Prepare, class Work>
double median_seconds(int runs, Prepare prepare, Work work) {
  std::vector<double> seconds;
  for (int run = 0; run <= runs; ++run) {
    prepare();
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    cudaDeviceSynchronize();
    if (run > 0)
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[runs / 2];
}

inline void print_figure(const std::string& row, const char* peer, double value) {
  std::printf("{\"name\": \"%s\", \"peer\": \"%s\", \"value\": %f}\n", row.c_str(), peer, value);
}

inline std::vector<std::string> prefixes;

// Whether any row whose name starts with `family` was asked for.
inline bool is_wanted(const std::string& family) {
  return prefixes.empty() || std::any_of(prefixes.begin(), prefixes.end(), [&](const std::string& prefix) {
           return family.rfind(prefix, 0) == 0 || prefix.rfind(family, 0) == 0;
         });
}

void measure_all(u32 size, int runs);

int main(int count, char** arguments) try {
  if (count < 3) throw std::runtime_error("give a size and a number of runs");
  prefixes.assign(arguments + 3, arguments + count);
  measure_all(std::stoul(arguments[1]), std::stoi(arguments[2]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

#endif
