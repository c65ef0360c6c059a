// Batched writes, in the exclusive phase: partitioned where that pays, and directly for the rest.
#pragma once

#include <lanework/cuckoo/batch/direct.hpp>
#include <lanework/cuckoo/batch/region.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

template <class Table>
Batch<Table, OwnKeys> slice_of(Batch<Table, OwnKeys> batch, u64 first, u64 most) {
  batch.keys += first;
  if (Table::kHasValues) batch.values += first;
  batch.count = lesser(batch.count - first, most);
  return batch;
}

template <class Table>
void write_partitioned(Queue queue, lw_cuckoo_editor& editor, const Batch<Table, OwnKeys>& batch,
                       DirectWriter<Table, OwnKeys>& direct) {
  const u32 bucket_count = table_at<Table>(editor.table).raw.bucket_count;
  const u64 most = lesser(batch.count, Partitioner<Table>::kMostElements);
  const Partitioner<Table> partitioner(queue, bucket_count, most);
  editor.has_begun = true;
  for (u64 first = 0; first < batch.count; first += most) {
    const Table table = table_at<Table>(editor.table);
    auto slice = slice_of(batch, first, most);
    // The bins are for one size of table.
    if (table.raw.bucket_count == bucket_count && !direct.is_closed()) {
      build_regions(queue, table, partitioner.run(table, slice), rule_of<Table>(editor),
                    editor.is_empty && first == 0, partitioner.left);
      slice = partitioner.leftovers();
    }
    direct.write(slice);
  }
}

template <class Table, class Equality>
void write_batch(Queue queue, lw_cuckoo_editor* editor, const lw_cuckoo_batch* raw) {
  const Batch<Table, Equality> batch(*raw);
  DirectWriter<Table, Equality> direct(queue, *editor, batch.count);
  // Bins don't keep their elements' positions, which `is_new` and outside keys need.
  if constexpr (kSame<Equality, OwnKeys>) {
    const u32 bucket_count = table_at<Table>(editor->table).raw.bucket_count;
    if (editor->may_partition && !editor->is_new && Partitioner<Table>::pays(bucket_count, batch.count))
      return write_partitioned(queue, *editor, batch, direct);
  }
  direct.write(batch);
}

template <class Table>
void erase_partitioned(Queue queue, lw_cuckoo_editor& editor, const lw_cuckoo_batch& raw) {
  using Keys = typename Table::Keys;
  const Table table = table_at<Table>(editor.table);
  const u64 most = lesser(raw.count, Partitioner<Keys>::kMostElements);
  const Partitioner<Keys> partitioner(queue, table.raw.bucket_count, most);
  editor.has_begun = true;
  for (u64 first = 0; first < raw.count; first += most) {
    const auto bins =
        partitioner.run({table.raw, table.hasher}, slice_of(Batch<Keys, OwnKeys>(raw), first, most));
    erase_in_regions(queue, table, bins, partitioner.left);
    const auto left = partitioner.leftovers();
    erase_directly(queue, table,
                   Batch<Table, OwnKeys>({left.keys, nullptr, left.count, nullptr, nullptr, 0}));
  }
}

template <class Table, class Equality>
void erase_batch(Queue queue, lw_cuckoo_editor* editor, const lw_cuckoo_batch* raw) {
  const Table table = table_at<Table>(editor->table);
  if constexpr (kSame<Equality, OwnKeys>) {
    if (editor->may_partition && !editor->is_new &&
        Partitioner<Table>::pays(table.raw.bucket_count, raw->count))
      return erase_partitioned<Table>(queue, *editor, *raw);
  }
  editor->has_begun = true;
  erase_directly(queue, table, Batch<Table, Equality>(*raw), editor->is_new);
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
