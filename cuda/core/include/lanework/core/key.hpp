// Keys and values. Structures store unsigned integers: signed and float keys map onto them in order, with
// floats ordered as by IEEE 754's totalOrder.
#pragma once

#include <lanework/core/wide.hpp>

namespace lanework::inline LW_BACKEND {

template <class T>
concept Float = Same<T, float> || Same<T, double>;

// The counterparts of Rust's `Key` and `Value` traits.
template <class T>
concept Key = Float<T> || Same<T, int> || Same<T, unsigned> || Same<T, long> || Same<T, unsigned long> ||
              Same<T, long long> || Same<T, unsigned long long>;
template <class T>
concept Value = Key<T>;

template <int Bytes>
struct UnsignedOf;
template <>
struct UnsignedOf<4> : Identity<u32> {};
template <>
struct UnsignedOf<8> : Identity<u64> {};

template <class T>
using BitsOf = typename UnsignedOf<sizeof(T)>::type;

// Converts between a key's own bits and the stored integer.
template <class Bits>
class KeyOrder {
 public:
  LW_ANYWHERE constexpr explicit KeyOrder(lw_key_order order)
      : always_(static_cast<Bits>(order.flip_always)),
        if_negative_(static_cast<Bits>(order.flip_if_negative)) {}

  template <Key K>
  static LW_ANYWHERE constexpr KeyOrder of() {
    constexpr bool is_signed = static_cast<K>(-1) < static_cast<K>(1);
    return KeyOrder({is_signed ? kSign : 0, Float<K> ? kSign - 1 : 0});
  }

  LW_ANYWHERE constexpr lw_key_order raw() const { return {always_, if_negative_}; }
  LW_ANYWHERE bool is_identity() const { return always_ == 0; }
  LW_ANYWHERE Bits encode(Bits bits) const { return bits ^ always_ ^ (bits & kSign ? if_negative_ : 0); }
  LW_ANYWHERE Bits decode(Bits stored) const {
    return stored ^ always_ ^ (stored & kSign ? 0 : if_negative_);
  }

 private:
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  Bits always_, if_negative_;
};

// Wide keys are converted before a batch reaches a structure.
template <WideWord Bits>
class KeyOrder<Bits> {
 public:
  LW_ANYWHERE constexpr explicit KeyOrder(lw_key_order) {}

  LW_ANYWHERE bool is_identity() const { return true; }
  LW_ANYWHERE Bits encode(Bits bits) const { return bits; }
  LW_ANYWHERE Bits decode(Bits stored) const { return stored; }
};

template <Key K>
LW_ANYWHERE BitsOf<K> encode_key(K key) {
  return KeyOrder<BitsOf<K>>::template of<K>().encode(bit_cast<BitsOf<K>>(key));
}

template <Key K>
LW_ANYWHERE K decode_key(BitsOf<K> stored) {
  return bit_cast<K>(KeyOrder<BitsOf<K>>::template of<K>().decode(stored));
}

}  // namespace lanework::inline LW_BACKEND
