// Compiles a cuckoo table's batched calls for one hasher, or for one kind of outside keys. Not for NVRTC.
#pragma once

#include <lanework/core/export.hpp>
#include <lanework/cuckoo/batch/edit.hpp>
#include <lanework/cuckoo/batch/lookup.hpp>
#include <lanework/cuckoo/batch/upkeep.hpp>
#include <lanework/cuckoo/cuckoo.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

template <class Flag>
void pack_flags(Queue queue, const Flag* flags, u64 count, void** bitmap) {
  *bitmap = bitmap_of(queue, count, [=] LW_LAMBDA(u64 i) { return flags[i] != 0; });
}

template <KeyColumn Column>
void fingerprint(Queue queue, const void* column, u64 seed, u64 first, u64 count, u32* fingerprints,
                 u32* rows) {
  const Column keys = *static_cast<const Column*>(column);
  queue.for_each(count, [=] LW_LAMBDA(u64 i) {
    fingerprints[i] = fingerprint_of(hash_of_row(keys, first + i, seed));
    if (rows) rows[i] = static_cast<u32>(first + i);
  });
}

template <class Table, class Equality>
constexpr lw_cuckoo_functions table_functions(u64 column_bytes,
                                              decltype(lw_cuckoo_functions::fingerprint) fingerprint) {
  return {
      .table_bytes = sizeof(Table),
      .bucket_slots = Table::kSlots,
      .column_bytes = column_bytes,
      .write = Entry<write_batch<Table, Equality>>::call,
      .erase = Entry<erase_batch<Table, Equality>>::call,
      .get = Entry<get_batch<Table, Equality>>::call,
      .pack_flags = Entry<pack_flags<u8>>::call,
      .sketch_absent = Entry<sketch_absent<Table, Equality>>::call,
      .export_pairs = Entry<export_pairs<Table>>::call,
      .tidy = Entry<tidy<Table>>::call,
      .survey = Entry<survey<Table, Equality>>::call,
      .fingerprint = fingerprint,
  };
}

template <Hasher H>
struct MapFunctions {
  template <class K, class V>
  static constexpr lw_cuckoo_functions kTable = table_functions<Table<K, V, H>, OwnKeys>(0, nullptr);
};

template <KeyColumn Column>
struct IndexFunctions {
  template <class, class>
  static constexpr lw_cuckoo_functions kTable =
      table_functions<RowTable, OutsideKeys<Column>>(sizeof(Column), Entry<fingerprint<Column>>::call);
};

}  // namespace lanework::inline LW_BACKEND::cuckoo

// Compiles a table for Rust's `import_kernels!(name)`. The arguments after the hasher are `LW_WIDTHS`.
#define LW_EXPORT_CUCKOO(name, hasher, ...) \
  LW_EXPORT_TABLES(name, (lanework::cuckoo::MapFunctions<hasher>), __VA_ARGS__)

// Likewise, for an index over a `KeyColumn`.
#define LW_EXPORT_CUCKOO_INDEX(name, column) \
  LW_EXPORT_TABLES(name, (lanework::cuckoo::IndexFunctions<column>), LW_WIDTHS(32, 32))
