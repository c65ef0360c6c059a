#include <lanework/vector/detail/encode.hpp>
#include <lanework/vector/detail/ids.hpp>
#include <lanework/vector/detail/listed.hpp>
#include <lanework/vector/detail/search.hpp>

namespace lanework::inline LW_BACKEND::vector {

constexpr lw_vector_functions kFunctions = {
    .search = Entry<search>::call,
    .search_listed = Entry<search_listed>::call,
    .merge_lists = Entry<merge_lists>::call,
    .nearest_into = Entry<nearest_into>::call,
    .encode = Entry<encode>::call,
    .copy_rows = Entry<copy_rows>::call,
    .gather_numbers = Entry<gather_numbers>::call,
    .repeat_picks = Entry<repeat_picks>::call,
    .gather_ids = Entry<gather_ids>::call,
    .gather_text = Entry<gather_text>::call,
    .number_rows = Entry<number_rows>::call,
    .set_bits = Entry<set_bits>::call,
    .keep_live = Entry<keep_live>::call,
    .numbers_in_use = Entry<numbers_in_use>::call,
    .rows_in_bitset = Entry<rows_in_bitset>::call,
};

}  // namespace lanework::inline LW_BACKEND::vector

const lw_vector_functions* LW_EXPORT(lw_vector)() { return &lanework::vector::kFunctions; }
