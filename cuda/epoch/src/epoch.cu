#include <lanework/epoch/batch.hpp>
#include <lanework/epoch/epoch.hpp>
#include <lanework/slab/slab.hpp>

namespace lanework::inline LW_BACKEND::detail {

struct RetireBlocks;

void retire_blocks(Queue queue, const lw_epoch* epoch, const lw_pool* pool, const Handle* handles,
                   u64 count) {
  const EpochRef reclaimer(*epoch);
  const SlabRef slab(*pool);
  queue.for_each<RetireBlocks>(count, [=] LW_LAMBDA(u64 i) { reclaimer.retire(slab, handles[i]); });
}

void collect_blocks(Queue queue, const lw_epoch* epoch, const lw_pool* pool) {
  collect_all(queue, EpochRef(*epoch), SlabRef(*pool));
}

constexpr lw_epoch_functions kEpochFunctions = {
    .retire = Entry<retire_blocks>::call,
    .collect = Entry<collect_blocks>::call,
};

}  // namespace lanework::inline LW_BACKEND::detail

const lw_epoch_functions* LW_EXPORT(lw_epoch)() { return &lanework::detail::kEpochFunctions; }
