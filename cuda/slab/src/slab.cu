#include <lanework/slab/batch.hpp>
#include <lanework/slab/bump.hpp>
#include <lanework/slab/slab.hpp>

const lw_pool_functions* LW_EXPORT(lw_slab)() { return &lanework::detail::kPoolFunctions<lanework::SlabRef>; }
const lw_pool_functions* LW_EXPORT(lw_bump)() { return &lanework::detail::kPoolFunctions<lanework::BumpRef>; }
