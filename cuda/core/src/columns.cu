// Checks and conversions of Arrow's offsets and bitmaps.
#include <lanework/core/algorithms.hpp>
#include <lanework/core/byte_strings.hpp>
#include <lanework/core/detail/validity.hpp>

namespace lanework::inline LW_BACKEND::detail {

struct CheckOffsets;
struct BlankNullBits;
struct BlankNullElements;
struct ExpandBits;
struct PackBools;

void check_offsets(Queue queue, lw_byte_strings raw, u64 bytes, lw_offset_findings* out) {
  lw_offset_findings* findings = queue.zeroed<lw_offset_findings>(1);
  const ByteStringsRef strings(raw);
  const u64 count = raw.count + 1;
  queue.for_each<CheckOffsets>(count, [=] LW_LAMBDA(u64 i) {
    const u64 start = strings.offset(i - (i > 0)), end = strings.offset(i);
    if (end > bytes || end < start) {
      atomic::fetch_max<Order::relaxed>(&findings->bad_from_end, count - i);
    } else if (end - start > atomic::load_hint(&findings->longest)) {
      atomic::fetch_max<Order::relaxed>(&findings->longest, end - start);
    }
  });
  *out = queue.read(findings);
}

void find_null(Queue queue, lw_validity validity, u64 count, u64* row) {
  *row = first_where(queue, count, [=] LW_LAMBDA(u64 i) { return !is_valid(validity, i); });
}

void blank_nulls(Queue queue, lw_validity validity, u64 count, u8* column, u64 element_bytes) {
  if (element_bytes == 0) {
    return queue.for_each<BlankNullBits>(divide_up(count, 8), [=] LW_LAMBDA(u64 byte) {
      column[byte] &= bitmap_byte(byte, count, [&](u64 i) { return is_valid(validity, i); });
    });
  }
  queue.for_each<BlankNullElements>(count, [=] LW_LAMBDA(u64 i) {
    if (is_valid(validity, i)) return;
    for (u64 byte = 0; byte < element_bytes; ++byte) column[i * element_bytes + byte] = 0;
  });
}

void expand_bits(Queue queue, const u8* bits, u64 count, u8* bools) {
  const u64 whole = reinterpret_cast<u64>(bools) % 8 == 0 ? count / 8 : 0;
  // A thread takes one of the whole bytes, or else one of the bits after them.
  queue.for_each<ExpandBits>(count - 7 * whole, [=] LW_LAMBDA(u64 i) {
    if (i < whole) {
      const u64 each_in_its_byte = bits[i] * 0x0101010101010101ull & 0x8040201008040201;
      reinterpret_cast<u64*>(bools)[i] = (each_in_its_byte + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101;
    } else {
      const u64 bit = i + 7 * whole;
      bools[bit] = bits[bit / 8] >> bit % 8 & 1;
    }
  });
}

void pack_bools(Queue queue, const u8* bools, u64 count, u8* bits) {
  queue.for_each<PackBools>(divide_up(count, 8), [=] LW_LAMBDA(u64 byte) {
    bits[byte] = bitmap_byte(byte, count, [&](u64 i) { return bools[i] != 0; });
  });
}

constexpr lw_core_functions kCoreFunctions = {
    .check_offsets = Entry<check_offsets>::call,
    .find_null = Entry<find_null>::call,
    .blank_nulls = Entry<blank_nulls>::call,
    .expand_bits = Entry<expand_bits>::call,
    .pack_bools = Entry<pack_bools>::call,
};

}  // namespace lanework::inline LW_BACKEND::detail

const lw_core_functions* LW_EXPORT(lw_core)() { return &lanework::detail::kCoreFunctions; }
