// How an insert treats a key that is present: it keeps the old value, replaces it, or reduces the two by a
// sum, a minimum or a maximum.
#pragma once

#include <lanework/core/atomic.hpp>
#include <lanework/core/key.hpp>

namespace lanework::inline LW_BACKEND::detail {

// `V` holds the bits of a value.
template <Word V>
class Rule {
  using Real = Choose<sizeof(V) == 4, float, double>;

 public:
  LW_ANYWHERE constexpr Rule(u32 kind, KeyOrder<V> order) : kind_(kind), order_(order) {}
  LW_ANYWHERE constexpr explicit Rule(lw_rule raw)
      : Rule(static_cast<u32>(raw.kind), KeyOrder<V>(raw.order)) {}

  LW_ANYWHERE bool replaces() const { return kind_ == LW_RULE_REPLACE; }
  LW_ANYWHERE bool reduces() const { return kind_ >= LW_RULE_ADD; }

  // For a reduction.
  LW_DEVICE V combine(V held, V given) const {
    if (kind_ == LW_RULE_ADD) return held + given;
    if (kind_ == LW_RULE_ADD_FLOATS) return bit_cast<V>(bit_cast<Real>(held) + bit_cast<Real>(given));
    return (order_.encode(given) < order_.encode(held)) == (kind_ == LW_RULE_MIN) ? given : held;
  }

  // The value that a reduction leaves as it is. For a sum of floats it is -0, as 0 + -0 is 0.
  LW_DEVICE V identity() const {
    if (kind_ == LW_RULE_ADD_FLOATS) return bit_cast<V>(-Real{0});
    return kind_ == LW_RULE_MIN ? order_.decode(kMax<V>) : kind_ == LW_RULE_MAX ? order_.decode(0) : 0;
  }

  // `combine`, atomically. `Memory` is a memory space, as in <lanework/tile/memory_spaces.hpp>. Returns the
  // value before, as `Memory` loads it.
  template <class Memory>
  LW_DEVICE V reduce_into(V* address, V given) const {
    if (kind_ == LW_RULE_ADD) return Memory::fetch_add(address, given);
#if LW_CUDA
    // The instruction for floats flushes subnormals, which can change a sum only if the addend is this small.
    if (kind_ == LW_RULE_ADD_FLOATS && (sizeof(V) == 8 || fabsf(bit_cast<Real>(given)) >= 0x1p-100f))
      return bit_cast<V>(atomicAdd(reinterpret_cast<Real*>(address), bit_cast<Real>(given)));
#endif
    // A minimum only falls, so a stale value that needs no change shows that the present one needs none.
    const bool may_skip = kind_ != LW_RULE_ADD_FLOATS || given == identity();
    for (V held = Memory::load(address);;) {
      const V combined = combine(held, given);
      if (combined == held && may_skip) return held;
      const V seen = Memory::compare_and_swap(address, held, combined);
      if (seen == held) return held;
      held = seen;
    }
  }

 private:
  u32 kind_;
  KeyOrder<V> order_;
};

}  // namespace lanework::inline LW_BACKEND::detail
