// Kernels that give a bit for each row.
#pragma once

#include <lanework/core/peers.hpp>
#include <lanework/core/queue.hpp>

namespace lanework::inline LW_BACKEND::relational {

// Runs `test(row)` for the rows from `first`, a multiple of 32, to before `end`. Then `put(row, bits)` gets
// the answers of the 32 from each such multiple.
template <class Name, class Test, class Put>
void for_each_bit(Queue queue, u64 first, u64 end, Test test, Put put) {
#if LW_CUDA
  queue.launch<256, 1, Name>(end - first, [=] LW_LAMBDA(u64 i) {
    const u64 row = first + i;
    const u32 bits = __ballot_sync(~0u, row < end && test(row));
    if (row % 32 == 0 && row < end) put(row, bits);
  });
#else
  const auto run = [&](u64 word) {
    const u64 row = first + 32 * word;
    u32 bits = 0;
    for (u32 bit = 0; bit < 32 && row + bit < end; ++bit) bits |= u32{test(row + bit)} << bit;
    put(row, bits);
  };
  queue.for_each<Name>(divide_up(end - first, 32), run, 1 << 8);
#endif
}

// A `put` for Arrow's bitmap of `count` bits, whose last word may be cut short.
struct IntoBitmap {
  u8* bytes;
  u64 count;

  LW_DEVICE void operator()(u64 row, u32 bits) const {
    LW_UNROLL
    for (u32 byte = 0; byte < 4; ++byte) {
      if (row + 8 * byte < count) bytes[row / 8 + byte] = static_cast<u8>(bits >> 8 * byte);
    }
  }
};

}  // namespace lanework::inline LW_BACKEND::relational
