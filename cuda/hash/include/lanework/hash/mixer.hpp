// The fastest hasher here, for integers only: SplitMix64's output for the state `key + seed`.
#pragma once

#include <lanework/hash/hasher.hpp>

namespace lanework::inline LW_BACKEND {

class Mixer {
 public:
  LW_ANYWHERE constexpr explicit Mixer(u64 seed) : seed_(seed) {}

  LW_DEVICE u64 operator()(u64 key) const {
    u64 bits = key + (seed_ + 0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

 private:
  u64 seed_;
};

}  // namespace lanework::inline LW_BACKEND
