// Checks vectors, and rounds them to the element that stores them.
#pragma once

#include <lanework/vector/detail/numbers.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct CheckSpareBits;
struct EncodeNumbers;
struct ReadFaultyValue;

// Both round to the nearest, and to even. They take a finite number, and may give an infinity.
LW_DEVICE u32 bf16_of(float number) {
  const u32 bits = bit_cast<u32>(number);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

LW_DEVICE u32 f16_of(float number) {
  const u32 bits = bit_cast<u32>(number) & 0x7fffffff, sign = bit_cast<u32>(number) >> 16 & 0x8000;
  // Beside 0.5, a float's last bit is worth as much as a subnormal half's.
  if (bits < 113 << 23) return sign | (bit_cast<u32>(bit_cast<float>(bits) + 0.5f) - bit_cast<u32>(0.5f));
  return sign | lesser((bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13, 0x7c00);
}

struct Encoded {
  u32 bits;
  bool is_legal, is_zero;

  static LW_DEVICE Encoded of(Element element, float number) {
    if (!is_finite(number)) return {0, false, false};
    if (element == Element::f32) return {bit_cast<u32>(number), true, number == 0};
    if (bytes_of(element) == 2) {
      const u32 bits = element == Element::f16 ? f16_of(number) : bf16_of(number);
      return {bits, (bits & 0x7fff) != (element == Element::f16 ? 0x7c00 : 0x7f80), (bits & 0x7fff) == 0};
    }
    const float least = element == Element::i8 ? -128 : 0;
    const int whole = static_cast<int>(lesser(greater(number, least), least + 255));
    return {static_cast<u32>(whole), static_cast<float>(whole) == number, whole == 0};
  }
};

// The first of each kind, counted back from the greatest number, so that zero is none.
struct FirstFaults {
  u64 value, row;
};

LW_DEVICE void note_fault(u64* first, u64 place) { atomic::fetch_max<Order::relaxed>(first, ~place); }

LW_DEVICE bool rounds_to_zero(const Matrix& given, u64 row, Element element) {
  for (u32 i = 0; i < given.width; ++i) {
    if (!Encoded::of(element, number_at(given, given.bytes(row), i)).is_zero) return false;
  }
  return true;
}

inline void encode_numbers(Queue queue, Matrix given, u64 count, Element element, u8* encoded,
                           FirstFaults* faults) {
  const auto encode_octet = [=] LW_LAMBDA(u64 i) {
    const u64 row = i / given.octets();
    const u32 octet = static_cast<u32>(i % given.octets()), size = bytes_of(element);
    const Octet numbers = load_octet(given, given.bytes(row), octet);
    bool is_zero = true, was_zero = true;
    LW_UNROLL
    for (u32 n = 0; n < 8; ++n) {
      const Encoded own = Encoded::of(element, numbers.at[n]);
      const u64 place = row * given.width + 8 * octet + n;
      if (!own.is_legal) note_fault(&faults->value, place);
      is_zero &= own.is_zero, was_zero &= numbers.at[n] == 0;
      if (!encoded || 8 * octet + n >= given.width) continue;
      if (size == 4) reinterpret_cast<u32*>(encoded)[place] = own.bits;
      if (size == 2)
        reinterpret_cast<unsigned short*>(encoded)[place] = static_cast<unsigned short>(own.bits);
      if (size == 1) encoded[place] = static_cast<u8>(own.bits);
    }
    if (is_zero && !was_zero && rounds_to_zero(given, row, element)) note_fault(&faults->row, row);
  };
  queue.for_each<EncodeNumbers>(count * given.octets(), encode_octet, 1 << 12);
}

inline void encode(Queue queue, const lw_vector_matrix* raw, u64 count, u32 element, u8* encoded,
                   lw_vector_fault* fault) {
  const Matrix given(*raw);
  FirstFaults* faults = queue.zeroed<FirstFaults>(1);
  if (given.has_bits()) {
    const u32 spare = (1 << (8 * given.row_bytes - given.width)) - 1;
    queue.for_each<CheckSpareBits>(count, [=] LW_LAMBDA(u64 row) {
      if (given.bytes(row)[given.row_bytes - 1] & spare) note_fault(&faults->row, row);
    });
  } else {
    encode_numbers(queue, given, count, static_cast<Element>(element), encoded, faults);
  }

  const FirstFaults first = queue.read(faults);
  *fault = {};
  if (first.value != 0) {
    const u64 row = ~first.value / given.width;
    const u32 dimension = static_cast<u32>(~first.value % given.width);
    float* value = queue.scratch<float>(1);
    queue.for_each<ReadFaultyValue>(
        1, [=] LW_LAMBDA(u64) { *value = number_at(given, given.bytes(row), dimension); });
    *fault = {row, LW_FAULT_VALUE, dimension, queue.read(value)};
  } else if (first.row != 0) {
    *fault = {~first.row, given.has_bits() ? u32{LW_FAULT_SPARE_BIT} : u32{LW_FAULT_ROUNDS_TO_ZERO}, 0, 0};
  }
}

}  // namespace lanework::inline LW_BACKEND::vector
