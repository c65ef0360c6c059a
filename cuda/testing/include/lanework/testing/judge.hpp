// What the test kernels share.
#pragma once

#include <lanework/testing/abi.h>

#include <lanework/tile/tile.hpp>

namespace lanework::inline LW_BACKEND::testing {

struct Judge {
  lw_verdict* verdict;

  template <TileLike T>
  LW_DEVICE void expect(T tile, bool right) const {
    if (!right) tile.elect([&] { atomic::add<Order::relaxed>(&verdict->wrong, 1); });
  }
  template <TileLike T>
  LW_DEVICE void count(T tile) const {
    tile.elect([&] { count_together<Order::relaxed, 1>(&verdict->done); });
  }
};

template <class T>
T ref_at(const void* address) {
  return *static_cast<const T*>(address);
}

}  // namespace lanework::inline LW_BACKEND::testing
