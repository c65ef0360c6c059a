#include <lanework/btree/btree.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing {

template <TileLike T>
void insert_floats(Queue queue, BTreeWriteRef<float, u32> tree, u64 tiles, Judge judge) {
  for_each_caller<T>(queue, tiles, [=] LW_LAMBDA(T tile, u64 i) {
    const float key = static_cast<float>(i) - 100.5f;
    if (tree.insert(tile, key, static_cast<u32>(i)).full) return;
    const auto found = tree.ceil(tile, key - 0.5f);
    judge.expect(tile, found.found && found.key == key && found.value == i);
    judge.count(tile);
  });
}

EXPORT_FOR_BOTH_CALLERS(insert_floats)

}  // namespace lanework::inline LW_BACKEND::testing
