#include <lanework/cuckoo/cuckoo.hpp>
#include <lanework/tile/launch.hpp>
using namespace lanework;

void join_and_sum(Queue queue, CuckooMapReadRef<u32, u32> cities, CuckooMapWriteRef<u32, u64> totals,
                  Span<const u32> buyers, Span<const u32> cents) {
  for_each_solo(queue, buyers.size, [=] LW_LAMBDA(Solo solo, u64 order) {
    const Found<u32> city = cities.get(solo, buyers[order]);
    if (city.found) totals.insert_or_reduce(solo, city.value, cents[order], Reduction::add);
  });
}
LW_EXPORT_FUNCTION(join_and_sum)
