// Byte strings in device memory: the counterpart of Rust's `ByteStrings`.
#pragma once

#include <lanework/core/bits.hpp>

namespace lanework::inline LW_BACKEND {

struct Bytes {
  const u8* data;
  u64 size;

  // The little-endian word at any offset.
  template <class T>
  LW_DEVICE T word_at(u64 offset) const {
    T word;
#if LW_CUDA
    // A copy of unknown alignment goes a byte at a time.
    if (reinterpret_cast<u64>(data + offset) % sizeof(T) == 0)
      return *reinterpret_cast<const T*>(data + offset);
    memcpy(&word, data + offset, sizeof word);
#else
    __builtin_memcpy(&word, data + offset, sizeof word);
#endif
    return word;
  }

  LW_DEVICE bool operator==(const Bytes& other) const {
    if (size != other.size) return false;
    u64 at = 0;
    while (at + 8 <= size && word_at<u64>(at) == other.word_at<u64>(at)) at += 8;
    while (at < size && data[at] == other.data[at]) ++at;
    return at == size;
  }
};

class ByteStringsRef {
 public:
  ByteStringsRef() = default;
  LW_ANYWHERE explicit ByteStringsRef(const lw_byte_strings& raw) : raw_(raw) {}

  LW_ANYWHERE u64 size() const { return raw_.count; }

  LW_DEVICE Bytes operator[](u64 i) const {
    const u8* bytes = at_address<const u8>(raw_.bytes);
    if (raw_.offsets == 0) return {bytes + i * raw_.width, raw_.width};
    return {bytes + offset(i), offset(i + 1) - offset(i)};
  }

  // For strings that have offsets. A negative one is past any bytes.
  LW_DEVICE u64 offset(u64 i) const {
    return raw_.width == 4 ? static_cast<u64>(at_address<const int>(raw_.offsets)[i])
                           : at_address<const u64>(raw_.offsets)[i];
  }

 private:
  lw_byte_strings raw_;
};

}  // namespace lanework::inline LW_BACKEND
