// Conversions between the user's columns of keys and the stored ones. They are the same for every tree.
#include <lanework/btree/detail/string_key.hpp>
#include <lanework/btree/keys.hpp>
#include <lanework/core/algorithms.hpp>
#include <lanework/core/byte_strings.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct PackFields;
struct UnpackFields;
struct PackStrings;
struct MeasureStrings;
struct KeepStrings;
struct UnpackStrings;

// A column of bytes may have any alignment.
LW_DEVICE u64 load_field(const lw_key_field& field, u64 i) {
  const u8* at = at_address<const u8>(field.address + i * field.stride);
  if (field.is_big_endian) return reverse_bytes(Bytes{at, 8}.word_at<u64>(0));
  return field.bytes == 4 ? KeyOrder<u32>(field.order).encode(*reinterpret_cast<const u32*>(at))
                          : KeyOrder<u64>(field.order).encode(*reinterpret_cast<const u64*>(at));
}

LW_DEVICE void store_big_endian(u8* at, u64 word, u32 bytes) {
  if (LW_CUDA && bytes == 8 && reinterpret_cast<u64>(at) % 8 == 0)
    return void(*reinterpret_cast<u64*>(at) = reverse_bytes(word));
  for (u32 i = 0; i < bytes; ++i) at[i] = static_cast<u8>(word >> (56 - 8 * i));
}

LW_DEVICE void store_field(const lw_key_field& field, u64 i, u64 stored, bool is_valid) {
  u8* at = at_address<u8>(field.address + i * field.stride);
  if (field.is_big_endian) {
    store_big_endian(at, is_valid ? stored : 0, 8);
  } else if (field.bytes == 4) {
    *reinterpret_cast<u32*>(at) = is_valid ? KeyOrder<u32>(field.order).decode(static_cast<u32>(stored)) : 0;
  } else {
    *reinterpret_cast<u64*>(at) = is_valid ? KeyOrder<u64>(field.order).decode(stored) : 0;
  }
}

void pack_fields(Queue queue, const lw_key_fields* columns, u64 count, void* stored) {
  const lw_key_fields fields = *columns;
  queue.for_each<PackFields>(count, [=] LW_LAMBDA(u64 i) {
    U128 key{};
    for (u32 n = 0; n < fields.count; ++n) key.push(load_field(fields.at[n], i), fields.at[n].bytes);
    fields.stored_bytes == 8 ? void(static_cast<u64*>(stored)[i] = key.low)
                             : void(static_cast<U128*>(stored)[i] = key);
  });
}

void unpack_fields(Queue queue, const void* stored, const u8* validity, u64 count,
                   const lw_key_fields* columns) {
  const lw_key_fields fields = *columns;
  queue.for_each<UnpackFields>(count, [=] LW_LAMBDA(u64 i) {
    U128 key = fields.stored_bytes == 8 ? U128(static_cast<const u64*>(stored)[i])
                                        : static_cast<const U128*>(stored)[i];
    const bool is_valid = !validity || (validity[i / 8] >> i % 8 & 1);
    for (u32 n = fields.count; n-- != 0;) store_field(fields.at[n], i, key.pop(fields.at[n].bytes), is_valid);
  });
}

LW_DEVICE u64 big_endian_word(Bytes string, u64 first) {
  if (first + 8 <= string.size) return reverse_bytes(string.word_at<u64>(first));
  u64 word = 0;
  for (u64 at = first; at < string.size; ++at) word |= u64{string.data[at]} << (56 - 8 * (at - first));
  return word;
}

// `increment` is added to the last byte.
LW_DEVICE StringKey pack_string(Bytes string, u64* record, u64 increment) {
  const auto word_at = [&](u64 first) {
    return big_endian_word(string, first) +
           (first + 8 >= string.size ? increment << (0 - string.size) % 8 * 8 : 0);
  };
  StringKey key = StringKey::of(word_at(0), string.size);
  if (key.record_words() != 0) key.set_record(record), record[0] = 0;
  for (u32 i = 1; i < key.record_words(); ++i) record[i] = word_at(8 * i);
  return key;
}

void pack_strings(Queue queue, const lw_byte_strings* raw, u32 as_prefixes, u64* records, void* stored) {
  const ByteStringsRef strings(*raw);
  const u8* start = at_address<const u8>(raw->bytes);
  // Strings of one width that fill their words need no slack between their records.
  const u64 slack = raw->offsets != 0 || raw->width % 8 != 0;
  queue.for_each<PackStrings>(strings.size(), [=] LW_LAMBDA(u64 i) {
    Bytes string = strings[i];
    while (as_prefixes && string.size != 0 && string.data[string.size - 1] == 0xff) --string.size;
    const StringKey key = pack_string(string, records + (string.data - start) / 8 + slack * i, as_prefixes);
    static_cast<StringKey*>(stored)[i] = !as_prefixes ? key : string.size != 0 ? key - 1 : kMax<StringKey>;
  });
}

void measure_strings(Queue queue, const void* stored, const u8* kinds, u64 count, u32 in_bytes, u64* offsets,
                     u64* total) {
  const StringKey* keys = static_cast<const StringKey*>(stored);
  queue.for_each<MeasureStrings>(count + 1, [=] LW_LAMBDA(u64 i) {
    const bool counts = i < count && (!kinds || kinds[i] == LW_OP_INSERT);
    offsets[i] = !counts ? 0 : in_bytes ? keys[i].length() : keys[i].record_words();
  });
  exclusive_sum(queue, offsets, count);
  *total = queue.read(offsets + count);
}

void keep_strings(Queue queue, void* stored, u64 count, const u64* offsets, u64* arena) {
  queue.for_each<KeepStrings>(count, [=] LW_LAMBDA(u64 i) {
    StringKey& key = static_cast<StringKey*>(stored)[i];
    const u64 first = offsets[i], words = offsets[i + 1] - first, *record = key.record();
    for (u64 n = 0; n < words; ++n) arena[first + n] = record[n];
    if (words != 0) key.set_record(arena + first);
  });
}

void unpack_strings(Queue queue, const void* stored, u64 count, const u64* offsets, u8* bytes) {
  queue.for_each<UnpackStrings>(count, [=] LW_LAMBDA(u64 i) {
    const StringKey key = static_cast<const StringKey*>(stored)[i];
    for (u32 at = 0; at < key.length(); at += 8)
      store_big_endian(bytes + offsets[i] + at, key.word(at / 8), lesser(key.length() - at, 8));
  });
}

constexpr lw_key_functions kKeyFunctions = {
    .pack = Entry<pack_fields>::call,
    .unpack = Entry<unpack_fields>::call,
    .pack_strings = Entry<pack_strings>::call,
    .measure_strings = Entry<measure_strings>::call,
    .keep_strings = Entry<keep_strings>::call,
    .unpack_strings = Entry<unpack_strings>::call,
};

}  // namespace lanework::inline LW_BACKEND::btree

const lw_key_functions* LW_EXPORT(lw_keys)() { return &lanework::btree::kKeyFunctions; }
