// Compiles a cuckoo table's batched calls for one hasher, or for one kind of external keys. Not for NVRTC.
#pragma once

#include <lanework/core/export.hpp>
#include <lanework/cuckoo/batch/copy.hpp>
#include <lanework/cuckoo/batch/erase.hpp>
#include <lanework/cuckoo/batch/insert.hpp>
#include <lanework/cuckoo/batch/inspect.hpp>
#include <lanework/cuckoo/cuckoo.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

template <class Table, class Equality>
constexpr lw_cuckoo_functions table_functions(u64 column_bytes) {
  return {
      .table_bytes = sizeof(Table),
      .bucket_slots = Table::kSlots,
      .column_bytes = column_bytes,
      .get = Entry<get_batch<Table, Equality>>::call,
      .write = Entry<write_batch<Table, Equality>>::call,
      .erase = Entry<erase_batch<Table, Equality>>::call,
      .estimate_absent = Entry<estimate_absent<Table, Equality>>::call,
      .rehash = Entry<rehash<Table, Equality>>::call,
      .publish = Entry<publish_table<Table>>::call,
      .export_pairs = Entry<export_pairs<Table>>::call,
      .survey = Entry<survey<Table, Equality>>::call,
  };
}

template <Hasher H>
struct MapFunctions {
  template <class K, class V>
  static constexpr lw_cuckoo_functions kTable = table_functions<Table<K, V, H>, OwnKeys>(0);
};

template <KeyColumn Column>
struct IndexFunctions {
  template <class, class>
  static constexpr lw_cuckoo_functions kTable =
      table_functions<IndexTable, ExternalKeys<Column>>(sizeof(Column));
};

}  // namespace lanework::inline LW_BACKEND::cuckoo

// Compiles a table for Rust's `import_kernels!(name)`. The arguments after the hasher are `LW_WIDTHS`.
#define LW_EXPORT_CUCKOO(name, hasher, ...) \
  LW_EXPORT_TABLES(name, (lanework::cuckoo::MapFunctions<hasher>), __VA_ARGS__)

// Likewise, for an index over a `KeyColumn`.
#define LW_EXPORT_CUCKOO_INDEX(name, column) \
  LW_EXPORT_TABLES(name, (lanework::cuckoo::IndexFunctions<column>), LW_WIDTHS(32, 32))
