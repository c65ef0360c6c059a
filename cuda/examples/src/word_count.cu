#include <lanework/cuckoo/cuckoo.hpp>
#include <lanework/tile/launch.hpp>
using namespace lanework;

void count_words(Queue queue, CuckooMapWriteRef<u64, u32> counts, Span<const u64> words) {
  for_each_solo(queue, words.size, [=] LW_LAMBDA(Solo solo, u64 i) {
    counts.insert_or_reduce(solo, words[i], 1, Reduction::add);
  });
}
LW_EXPORT_FUNCTION(count_words)
