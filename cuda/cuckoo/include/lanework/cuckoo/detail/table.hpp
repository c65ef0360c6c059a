// The layout of a bucketed cuckoo table, and where a key may be.
//
// A key is in one slot of its home bucket or of its second one, and a slot whose key is 0 is empty. The real
// key 0 has an extra bucket to itself, where it is stored as 1, so the algorithms have no special case for
// it.
//
// Each bucket has a byte of flags in a side array: a lock, and seven hints. A key's hash picks one of its
// home's hints, which is set whenever the key is in its second bucket. So the hints are a tiny Bloom filter,
// and most misses read one bucket. Only the exclusive phase clears hints.
//
// For six keys in seven, both buckets are in the same 32 KiB *region*, which a block can build in shared
// memory. The seventh's second bucket is anywhere, which lets a crowded region shed keys.
//
// A batch that the host doesn't wait for must place every key. So a key that finds no room in its two buckets
// *spills*: it takes the first free slot along a run of buckets, as in linear probing. It sets its hint, and
// raises a *reach* that tells lookups how far to go. Well-hashed keys almost never spill.
#pragma once

#include <lanework/cuckoo/abi.h>

#include <lanework/core/key.hpp>
#include <lanework/hash/mixer.hpp>
#include <lanework/tile/tile.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

inline constexpr u32 kRegionBuckets = LW_CUCKOO_REGION_BUCKETS;
inline constexpr u32 kBucketChunks = LW_CUCKOO_BUCKET_BYTES / 16;
inline constexpr u32 kLockFlag = 1 << LW_CUCKOO_HINTS;

// Key and value have the same width here, so that a slot is one atomic access.
template <Word Half, bool HasValue>
struct alignas(sizeof(Half) << HasValue) BasicSlot {
  Half halves[1 + HasValue];

  static LW_DEVICE BasicSlot of(Half key, Half value) {
    BasicSlot slot;
    slot.halves[HasValue] = value;
    slot.halves[0] = key;
    return slot;
  }

  // A 16-byte slot is all zeroes only if its bucket has no hint set. That saves an insert the trip to the
  // flags, which for such a table are the largest and least likely to be cached.
  static constexpr bool kMarksVacancies = HasValue && sizeof(Half) == 8;

  // What a key leaves behind.
  static LW_DEVICE BasicSlot vacated() { return of(0, kMarksVacancies); }

  LW_DEVICE bool rules_out_hints() const { return kMarksVacancies && key() == 0 && value() == 0; }
  LW_DEVICE Half key() const { return halves[0]; }
  LW_DEVICE Half value() const { return HasValue ? halves[HasValue] : 0; }
  LW_DEVICE bool is_empty() const { return key() == 0; }
};

template <class V>
struct ValueOf : Identity<V> {};
template <>
struct ValueOf<void> : Identity<u32> {};

// A key's two buckets.
struct Place {
  u32 home, second;
  u32 hint;  // a bit of the home's flags

  // Whether the second bucket may be outside the home's region.
  LW_DEVICE bool is_far() const { return hint == 1; }
  LW_DEVICE u32 other_than(u32 bucket) const { return bucket == home ? second : home; }
};

// Scales 32 random bits to below `bound`.
LW_DEVICE u32 scaled(u32 bits, u32 bound) { return static_cast<u32>(u64{bits} * bound >> 32); }

// Where a bucket's flags are in their word.
LW_DEVICE u32 flags_shift(u32 bucket) { return bucket % 4 * 8; }

// Searches take an `is_mine(value)`, which confirms a slot whose key matches. A map or set passes this one.
// An index stores only fingerprints, so its own compares the key in the row that the value names.
struct AnyValue {
  LW_DEVICE bool operator()(u64) const { return true; }
};

// `V` is `void` for a set.
template <Word K, class V, Hasher H>
struct Table {
  static constexpr bool kHasValues = !kSame<V, void>;
  using Key = K;
  using Value = typename ValueOf<V>::type;
  using Half = BitsOf<char[sizeof(K) < sizeof(Value) ? sizeof(Value) : sizeof(K)]>;
  using Slot = BasicSlot<Half, kHasValues>;
  using Keys = Table<K, void, H>;
  static constexpr u32 kSlots = LW_CUCKOO_BUCKET_BYTES / sizeof(Slot);

  lw_cuckoo raw;
  H hasher;

  static LW_DEVICE Half stored(K key) { return key == 0 ? 1 : key; }

  static LW_DEVICE Value* value_of(Slot* slot) { return reinterpret_cast<Value*>(slot->halves + kHasValues); }

  LW_DEVICE Place place(K key) const {
    const u32 count = raw.bucket_count;
    const u64 hash = wide_hash(hasher, key);
    const u32 low = static_cast<u32>(hash);
    const u32 home = static_cast<u32>(((hash >> 32) * count + scaled(low, count)) >> 32);
    const u32 kind = scaled(low, LW_CUCKOO_HINTS);
    const u32 span = kind == 0 ? count : lesser(count, kRegionBuckets);
    const u32 offset = kind == 0 ? home : home % kRegionBuckets;
    const u32 step = 1 + scaled(low * LW_CUCKOO_HINTS, span - 1);
    const u32 second = home + step - (offset + step >= span ? span : 0);
    return {key == 0 ? count : home, key == 0 ? count : second, 1u << kind};
  }

  // Which of `2^bits` equal parts of the table has the key's home.
  LW_DEVICE u32 part_of(K key, u32 bits) const {
    return static_cast<u32>(wide_hash(hasher, key) >> (64 - bits));
  }

  // For a slot in any bucket but key 0's.
  LW_DEVICE Place place_of(Slot slot) const { return place(static_cast<K>(slot.key())); }

  // A spilled key's probe sequence. It starts from a hash of our own, to scatter the keys that a poor hasher
  // clumps.
  LW_DEVICE u32 spill_bucket(Half stored_key, u32 step) const {
    const u32 count = raw.bucket_count;
    const u32 bucket = scaled(static_cast<u32>(Mixer(count)(stored_key)), count) + step;
    return bucket < count ? bucket : bucket - count;
  }

  // The longest probe sequence of any spilled key with this second bucket, or one in the same stripe. Only
  // the exclusive phase changes it.
  LW_DEVICE u32* reach_word(u32 second) const { return state()->reach + second % LW_CUCKOO_REACH_STRIPES; }
  LW_DEVICE u32 reach(u32 second) const { return atomic::load_hint(reach_word(second)); }

  LW_DEVICE Slot* slots(u32 bucket) const { return at_address<Slot>(raw.buckets) + u64{bucket} * kSlots; }
  LW_DEVICE Chunk<Slot>* chunks(u32 bucket) const { return reinterpret_cast<Chunk<Slot>*>(slots(bucket)); }
  LW_DEVICE u32* flags_word(u32 bucket) const { return at_address<u32>(raw.flags) + bucket / 4; }
  LW_DEVICE lw_cuckoo_homes* homes(u32 home) const {
    return at_address<lw_cuckoo_homes>(raw.homes) + home % LW_CUCKOO_HOME_STRIPES;
  }
  LW_DEVICE u32* moves(u32 home) const { return &homes(home)->moves; }
  LW_DEVICE u64* pins(u32 home) const { return &homes(home)->pins; }
  LW_DEVICE u64* refusals() const { return at_address<u64>(raw.refusals); }
  LW_DEVICE lw_cuckoo_state* state() const { return at_address<lw_cuckoo_state>(raw.state); }
  LW_DEVICE lw_cuckoo_stripe* stripe() const {
    return state()->stripes + stripe_hint() % LW_CUCKOO_COUNT_STRIPES;
  }
};

}  // namespace lanework::inline LW_BACKEND::cuckoo
