// Arrow's validity bitmaps, as inputs.
#pragma once

#include <lanework/core/config.hpp>

namespace lanework::inline LW_BACKEND::detail {

LW_DEVICE bool is_valid(lw_validity validity, u64 row) {
  const u64 bit = validity.first + row;
  return validity.bits == 0 || at_address<const u8>(validity.bits)[bit / 8] >> bit % 8 & 1;
}

}  // namespace lanework::inline LW_BACKEND::detail
