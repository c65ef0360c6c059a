// A hash table from each key to the first row that has it. It probes linearly, and no key ever leaves or
// moves. That makes a claim one trip to memory and no lock, which a cuckoo table can't match.
//
// Claims run together, and lookups only after them. A slot's key is set once, and its row only falls. So a
// cached load is safe: an atomic corrects an empty slot or a late row, and any row that was there has the
// key. A row is stored inverted, as a *mark*, so that zeroes are an empty slot and the first row has the
// greatest.
#pragma once

#include <lanework/core/peers.hpp>
#include <lanework/relational/detail/keys.hpp>

namespace lanework::inline LW_BACKEND::relational {

struct Claim {
  u64 row;        // the first with this key so far, or `kNoRow` if there was no room
  u64 displaced;  // if that is the claimer's: the row that was first until now, or `kNoRow`
};

inline constexpr u64 kRowMask = (u64{1} << LW_KEY_ROW_BITS) - 1;

LW_DEVICE u64 mark_of(u64 row) { return ~row & kRowMask; }
LW_DEVICE u64 row_of(u64 mark) { return mark == 0 ? kNoRow : ~mark & kRowMask; }

// A slot for a number holds it, so a lookup never leaves the table. Key 0 has the extra slot.
class NarrowProbe {
 public:
  using Keys = NarrowKeys;
  struct alignas(16) Slot {
    u64 key, mark;
  };

  LW_DEVICE NarrowProbe(const Keys& keys, u64 row, u64 seed)
      : word_(keys.word(row)), hash_(Mixer(seed)(word_)) {}

  LW_DEVICE u64 hash() const { return hash_; }
  LW_DEVICE bool takes_extra_slot() const { return word_ == 0; }

  static LW_DEVICE Slot load(const Slot* slot) {
    return atomic::load_chunk<Load::hint>(reinterpret_cast<const Chunk<Slot>*>(slot)).at[0];
  }

  LW_DEVICE bool is_mine(Slot seen, const Keys&) const { return seen.key == stored(); }

  // For an empty slot. Returns what it then holds.
  LW_DEVICE Slot take(Slot* slot, [[maybe_unused]] u64 row) const {
    const Peers peers(slot);
#if __CUDA_ARCH__ >= 900
    const Slot own{stored(), mark_of(row)}, before = peers.leads() ? swap(slot, {}, own) : Slot{};
    const Slot held = is_empty(before) ? own : before;
    return {peers.from_leader(held.key), peers.from_leader(held.mark)};
#else
    const u64 before = peers.leads() ? atomic::compare_and_swap<Order::relaxed>(&slot->key, 0, stored()) : 0;
    return {peers.from_leader(before == 0 ? stored() : before), 0};
#endif
  }

  // For a slot that held `seen`. Returns its mark before.
  static LW_DEVICE u64 raise_mark(Slot* slot, [[maybe_unused]] Slot seen, u64 mark) {
#if __CUDA_ARCH__ >= 900
    // PTX orders only atomics of one size.
    while (seen.mark < mark) {
      const Slot before = swap(slot, seen, {seen.key, mark});
      if (before.mark == seen.mark) break;
      seen = before;
    }
    return seen.mark;
#else
    return atomic::fetch_max<Order::relaxed>(&slot->mark, mark);
#endif
  }

  static LW_DEVICE bool is_empty(Slot seen) { return seen.key == 0; }
  static LW_DEVICE u64 with_mark(Slot, u64 mark) { return mark; }

 private:
  LW_DEVICE u64 stored() const { return word_ == 0 ? 1 : word_; }

#if __CUDA_ARCH__ >= 900
  // Compares and swaps a whole slot, which saves a new key its second atomic.
  static LW_DEVICE Slot swap(Slot* slot, Slot expected, Slot wanted) {
    Slot before;
    asm volatile(
        "{ .reg .b128 expected, wanted, before; mov.b128 expected, {%3,%4}; mov.b128 wanted, {%5,%6};"
        "atom.relaxed.gpu.global.cas.b128 before, [%2], expected, wanted; mov.b128 {%0,%1}, before; }"
        : "=l"(before.key), "=l"(before.mark)
        : "l"(__cvta_generic_to_global(slot)), "l"(expected.key), "l"(expected.mark), "l"(wanted.key),
          "l"(wanted.mark)
        : "memory");
    return before;
  }
#endif

  u64 word_, hash_;
};

// Any other slot has a fingerprint above its mark, and the keys of rows are compared where they lie.
class WideProbe {
 public:
  using Keys = WideKeys;
  struct Slot {
    u64 mark;
  };

  LW_DEVICE WideProbe(const Keys& keys, u64 row, u64 seed)
      : keys_(keys), row_(row), hash_(keys.hash(row, seed)) {}

  LW_DEVICE u64 hash() const { return hash_; }
  LW_DEVICE bool takes_extra_slot() const { return false; }

  static LW_DEVICE Slot load(const Slot* slot) { return {atomic::load_hint(&slot->mark)}; }

  LW_DEVICE bool is_mine(Slot seen, const Keys& stored) const {
    return (seen.mark & ~kRowMask) == fingerprint() && ((&stored == &keys_ && row_of(seen.mark) == row_) ||
                                                        keys_.is_equal(row_, stored, row_of(seen.mark)));
  }

  LW_DEVICE Slot take(Slot* slot, u64 row) const {
    const Peers peers(slot);
    const u64 own = fingerprint() | mark_of(row);
    const u64 before = peers.leads() ? atomic::compare_and_swap<Order::relaxed>(&slot->mark, 0, own) : 0;
    return {peers.from_leader(before == 0 ? own : before)};
  }

  static LW_DEVICE u64 raise_mark(Slot* slot, Slot seen, u64 mark) {
    return atomic::fetch_max<Order::relaxed>(&slot->mark, with_mark(seen, mark));
  }

  static LW_DEVICE bool is_empty(Slot seen) { return seen.mark == 0; }
  static LW_DEVICE u64 with_mark(Slot seen, u64 mark) { return (seen.mark & ~kRowMask) | mark; }

 private:
  LW_DEVICE u64 fingerprint() const { return hash_ << LW_KEY_ROW_BITS; }

  const Keys& keys_;
  u64 row_, hash_;
};

// Scales 64 random bits to below `bound`.
LW_DEVICE u64 scaled(u64 bits, u64 bound) {
#if LW_CUDA
  return __umul64hi(bits, bound);
#else
  return static_cast<u64>(static_cast<unsigned __int128>(bits) * bound >> 64);
#endif
}

template <class Probe>
struct Table {
  using Keys = typename Probe::Keys;
  using Slot = typename Probe::Slot;

  lw_key_table raw;
  // A table whose size is a guess gives up on a long search, so that a wrong guess costs little.
  u64 most_probes = kMax<u64>;

  LW_ANYWHERE Slot* slots() const { return at_address<Slot>(raw.address); }
  u64 bytes() const { return (raw.slots + 1) * sizeof(Slot); }

  LW_DEVICE Probe probe(const Keys& keys, u64 row) const { return Probe(keys, row, raw.seed); }

  // A core has no other warps to hide its waits behind.
  LW_DEVICE void prefetch_after(const Keys& keys, u64 row) const {
    constexpr u64 kAhead = 16;
    if (!LW_CUDA && kSame<Probe, NarrowProbe> && row + kAhead < keys.count())
      atomic::prefetch(slots() + first_slot(probe(keys, row + kAhead)));
  }

  LW_DEVICE Claim claim(const Keys& keys, u64 row) const {
    const Probe own = probe(keys, row);
    u64 at = first_slot(own);
    Slot seen;
    LW_NO_UNROLL
    for (u64 probes = 0;; ++probes, at = next(at)) {
      if (probes == most_probes) return {kNoRow, kNoRow};
      seen = Probe::load(slots() + at);
      if (Probe::is_empty(seen)) seen = own.take(slots() + at, row);
      if (own.is_mine(seen, keys)) break;
    }
    if (row_of(seen.mark) <= row) return {row_of(seen.mark), kNoRow};
    // A warp's rows ascend, so its leader has the first.
    const Peers peers(slots() + at);
    const u64 before = peers.leads() ? row_of(Probe::raise_mark(slots() + at, seen, mark_of(row))) : 0;
    return {peers.from_leader(lesser(before, row)), before};
  }

  // The row of `stored` that has the probe's key, or `kNoRow`.
  LW_DEVICE u64 find(const Keys& stored, const Probe& own) const {
    LW_NO_UNROLL
    for (u64 at = first_slot(own), left = raw.slots; left > 0; at = next(at), --left) {
      const Slot seen = Probe::load(slots() + at);
      if (Probe::is_empty(seen)) break;
      if (own.is_mine(seen, stored)) return row_of(seen.mark);
    }
    return kNoRow;
  }

  // Replaces a slot's row, if it has one. No other call runs beside this.
  template <class Renumber>
  LW_DEVICE void renumber(u64 at, Renumber new_row_of) const {
    const Slot seen = slots()[at];
    if (!Probe::is_empty(seen))
      slots()[at].mark = Probe::with_mark(seen, mark_of(new_row_of(row_of(seen.mark))));
  }

 private:
  LW_DEVICE u64 first_slot(const Probe& own) const {
    return own.takes_extra_slot() ? raw.slots : scaled(own.hash(), raw.slots);
  }
  LW_DEVICE u64 next(u64 at) const { return at + 1 == raw.slots ? 0 : at + 1; }
};

}  // namespace lanework::inline LW_BACKEND::relational
