#include <lanework/select/detail/arrays.hpp>
#include <lanework/select/detail/sample.hpp>

extern "C" lw_u64 LW_EXPORT(lw_sampled_position)(lw_u64 length, lw_u64 k, lw_u64 draw) {
  const auto plan = lanework::selection::Plan::of(1, length, k, lanework::selection::finishing_cost(1), true);
  return draw < plan.draws ? plan.position(draw) : length;
}
