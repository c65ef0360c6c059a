#include <lanework/core/function.hpp>

namespace lanework::inline LW_BACKEND::testing {

void count_up(Queue queue, Span<u32> elements) {
  queue.for_each(elements.size, [=] LW_LAMBDA(u64 i) { elements[i] = i % 1'000'003; });
}

LW_EXPORT_FUNCTION(count_up)

}  // namespace lanework::inline LW_BACKEND::testing
