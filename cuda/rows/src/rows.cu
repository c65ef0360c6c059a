#include <lanework/rows/detail/places.hpp>
#include <lanework/rows/detail/read.hpp>
#include <lanework/rows/detail/write.hpp>

namespace lanework::inline LW_BACKEND::rows {

constexpr lw_rows_functions kFunctions = {
    .get = Entry<get>::call,
    .write = Entry<write>::call,
    .erase = Entry<erase>::call,
    .export_pairs = Entry<export_pairs>::call,
    .set_room = Entry<set_room>::call,
    .pack = Entry<pack>::call,
    .count_faults = Entry<count_faults>::call,
};

}  // namespace lanework::inline LW_BACKEND::rows

const lw_rows_functions* LW_EXPORT(lw_rows)() { return &lanework::rows::kFunctions; }
