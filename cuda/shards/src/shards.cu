#include <lanework/shards/merge.hpp>
#include <lanework/shards/move_rows.hpp>
#include <lanework/shards/partition.hpp>
#include <lanework/shards/repeats.hpp>

namespace lanework::inline LW_BACKEND::shards {

constexpr lw_shards_functions kFunctions = {
    .partition = Entry<partition>::call,
    .count_repeats = Entry<count_repeats>::call,
    .move_rows = Entry<move_rows>::call,
    .merge = Entry<merge>::call,
};

}  // namespace lanework::inline LW_BACKEND::shards

const lw_shards_functions* LW_EXPORT(lw_shards)() { return &lanework::shards::kFunctions; }
