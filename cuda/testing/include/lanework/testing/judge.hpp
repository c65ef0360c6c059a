// What the test kernels share. Rust's declaration of each says what it does.
#pragma once

#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::testing {

struct Judge {
  // The wrong answers, and the successful calls, so that a test can tell that the kernel did something.
  Span<u64> counts;

  template <TileLike T>
  LW_DEVICE void expect(T tile, bool right) const {
    if (!right) tile.elect([&] { atomic::add<Order::relaxed>(&counts[0], 1); });
  }
  template <TileLike T>
  LW_DEVICE void count(T tile) const {
    tile.elect([&] { count_together<Order::relaxed, 1>(&counts[1]); });
  }
};

// Calls `body(tile, i)` for each `i` below `count`, through the kind of caller that `body` takes.
template <TileLike T, class Body>
void for_each_caller(Queue queue, u64 count, Body body) {
  if constexpr (T::kSize == 1) {
    for_each_solo(queue, count, body);
  } else {
    for_each_tile(queue, count, body);
  }
}

}  // namespace lanework::inline LW_BACKEND::testing

// Exports a function template, as `name_by_tiles` and `name_by_threads`.
#define EXPORT_FOR_BOTH_CALLERS(name)            \
  constexpr auto name##_by_tiles = name<Tile>;   \
  constexpr auto name##_by_threads = name<Solo>; \
  LW_EXPORT_FUNCTION(name##_by_tiles)            \
  LW_EXPORT_FUNCTION(name##_by_threads)
