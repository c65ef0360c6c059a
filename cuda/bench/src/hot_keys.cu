// A kernel that counts keys in a map, as a user's would.
#include <lanework/cuckoo/cuckoo.hpp>
#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::bench {

struct CountKeys;

void count_keys(Queue queue, CuckooMapWriteRef<u64, u64> counts, Span<const u64> keys) {
  for_each_solo<CountKeys>(queue, keys.size, [=] LW_LAMBDA(Solo solo, u64 i) {
    counts.insert_or_reduce(solo, keys[i], 1, Reduction::add);
  });
}

LW_EXPORT_FUNCTION(count_keys)

}  // namespace lanework::inline LW_BACKEND::bench
