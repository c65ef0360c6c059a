// What tuning may know of the device. No answer depends on it. Not for NVRTC.
//
// Sizes that were measured on an H100 are scaled to the GPU at hand. For tests, `LANEWORK_HARDWARE` replaces
// some of the properties, as in `architecture=75,multiprocessors=2`.
#pragma once

#include <charconv>
#include <cstdlib>
#include <lanework/core/queue.hpp>
#include <string_view>

namespace lanework::inline LW_BACKEND {

// The defaults are an H100's. The CPU back end keeps them.
struct Hardware {
  // The compute capability, as 10 * major + minor.
  u32 architecture = 90;
  u32 multiprocessors = 132;
  // L1 is each multiprocessor's, and includes its shared memory.
  u32 l1_kib = 256, l2_kib = 50 << 10;
  // How many times slower `double` is than `float`.
  u32 double_ratio = 2;

  // These take what suits an H100, and give at least 1.
  u64 scaled_by_multiprocessors(u64 on_h100) const { return scaled(on_h100, &Hardware::multiprocessors); }
  u64 scaled_by_l1(u64 on_h100) const { return scaled(on_h100, &Hardware::l1_kib); }
  u64 scaled_by_l2(u64 on_h100) const { return scaled(on_h100, &Hardware::l2_kib); }

  bool has_slow_doubles() const { return double_ratio > 4; }

 private:
  u64 scaled(u64 on_h100, u32 Hardware::* property) const {
    return greater<u64>(on_h100 * (this->*property) / (Hardware{}.*property), 1);
  }
};

namespace detail {

inline Hardware with_test_settings(Hardware hardware) {
  const char* settings = std::getenv("LANEWORK_HARDWARE");
  for (std::string_view left = settings ? settings : ""; !left.empty();) {
    const std::string_view setting = left.substr(0, left.find(',')), name = setting.substr(0, left.find('='));
    left.remove_prefix(lesser(setting.size() + 1, left.size()));
    u32* property = name == "architecture"      ? &hardware.architecture
                    : name == "multiprocessors" ? &hardware.multiprocessors
                    : name == "l1_kib"          ? &hardware.l1_kib
                    : name == "l2_kib"          ? &hardware.l2_kib
                    : name == "double_ratio"    ? &hardware.double_ratio
                                                : nullptr;
    const char* end = setting.data() + setting.size();
    u32 value = 0;
    if (!property || name == setting ||
        std::from_chars(setting.data() + name.size() + 1, end, value).ptr != end || value == 0)
      throw Failure{
          "LANEWORK_HARDWARE takes a list such as `architecture=75,l2_kib=4096`, with positive numbers for "
          "architecture, multiprocessors, l1_kib, l2_kib or double_ratio"};
    // A cooperative launch can't have more blocks than the real device holds.
    *property = property == &hardware.multiprocessors ? lesser(value, *property) : value;
  }
  return hardware;
}

#if LW_CUDA
inline Hardware read_hardware(int gpu) {
  const auto read = [&](cudaDeviceAttr attribute) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, attribute, gpu));
    return static_cast<u32>(value);
  };
  Hardware hardware;
  hardware.architecture =
      10 * read(cudaDevAttrComputeCapabilityMajor) + read(cudaDevAttrComputeCapabilityMinor);
  hardware.multiprocessors = read(cudaDevAttrMultiProcessorCount);
  // No attribute gives L1's size. From Turing on, shared memory can take all but 28 or 32 KiB of it.
  hardware.l1_kib = read(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / 1024 + 28;
  hardware.l2_kib = read(cudaDevAttrL2CacheSize) / 1024;
  hardware.double_ratio = read(cudaDevAttrSingleToDoublePrecisionPerfRatio);
  return hardware;
}
#endif

}  // namespace detail

#if LW_CUDA
// What the lambda `ask(gpu)` gives for this thread's current GPU. A thread asks again only when it moves to
// another.
template <class Ask>
auto remembered_for_gpu(Ask ask) {
  static thread_local int known_gpu = -1;
  static thread_local decltype(ask(0)) known;
  int gpu;
  check(cudaGetDevice(&gpu));
  if (gpu != known_gpu) known = ask(gpu), known_gpu = gpu;
  return known;
}
#endif

// Of this thread's current GPU.
inline Hardware hardware() {
#if LW_CUDA
  return remembered_for_gpu([](int gpu) { return detail::with_test_settings(detail::read_hardware(gpu)); });
#else
  static const Hardware known = detail::with_test_settings({});
  return known;
#endif
}

}  // namespace lanework::inline LW_BACKEND
