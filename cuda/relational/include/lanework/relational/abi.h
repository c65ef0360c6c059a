/* The boundary with Rust of factorize, isin and joins. Codes and rows are signed, and -1 is none. */
#pragma once

#include <lanework/core/abi.h>

enum { LW_MOST_KEY_COLUMNS = 16, LW_KEY_ROW_BITS = 40 };

typedef long long lw_i64;

/* A cell is a string, or one or more numbers. */
typedef struct lw_key_column {
  lw_byte_strings cells;
  lw_validity validity;
  lw_u32 number_bytes; /* 0 for strings */
  lw_u32 is_float;
} lw_key_column;

/* A key is a row of cells, and is null if any of them is. */
typedef struct lw_key_columns {
  lw_u64 count;
  lw_u64 column_count;
  /* If there are bits, only these rows take part. None of them is null. */
  lw_validity chosen;
  lw_key_column columns[LW_MOST_KEY_COLUMNS];
} lw_key_columns;

/* A hash table from keys to rows. Memory that is all zeroes is an empty one. */
typedef struct lw_key_table {
  lw_u64 address; /* of one more slot than `slots` */
  lw_u64 slots;
  lw_u64 seed;
} lw_key_table;

/* A table, and the keys that its rows are of. */
typedef struct lw_dictionary {
  lw_key_table table;
  lw_key_columns keys;
} lw_dictionary;

typedef struct lw_factorize_batch {
  lw_u64 seed;
  /* The rows that take part. */
  lw_u64 chosen_count;
  /* About how many distinct keys there are, or 0 to find that out. No answer depends on it. */
  lw_u64 expected_keys;
  lw_u64 first_code;
  lw_i64* codes;
  /* Whether the table is a result, from keys to their codes. */
  lw_u64 keeps_table;

  /* The call sets these. The addresses are results. */
  lw_u64 distinct;
  lw_i64* first_rows;
  lw_key_table table;
} lw_factorize_batch;

/* The rows of each code, in order: `rows[starts[code]]` to before `rows[starts[code + 1]]`. */
typedef struct lw_groups {
  lw_u64 starts;
  lw_u64 rows;
} lw_groups;

/* Each probing row's matches begin at its start among the groups' rows, and at its offset among the pairs. */
typedef struct lw_matches {
  lw_u64 count;
  lw_u64 starts;  /* 32 bits each, and all ones for a row that is kept without a match */
  lw_u64 offsets; /* one more than `count` */
} lw_matches;

typedef struct lw_relational_functions {
  /* The bytes of a slot for such keys. */
  lw_u64 (*slot_bytes)(const lw_key_columns*);
  /* Waits. */
  lw_failure (*factorize)(const lw_queue*, const lw_key_columns*, lw_factorize_batch*);
  /* Waits only for large inputs. */
  lw_failure (*isin)(const lw_queue*, const lw_key_columns* keys, const lw_key_columns* among, lw_u64 seed,
                     lw_u64 expected_keys, lw_u8* found);
  /* Adds the dictionary's keys from `first` on, which all differ. The table has room. */
  lw_failure (*add)(const lw_queue*, const lw_dictionary*, lw_u64 first);
  /* `absent` is null, or for a bit for each key that is neither null nor found. The call then waits, and
     counts them. */
  lw_failure (*find)(const lw_queue*, const lw_dictionary*, const lw_key_columns*, lw_i64* codes,
                     lw_u8* absent, lw_u64* absent_count);
  /* For fewer than 2^32 - 1 rows. */
  lw_failure (*group)(const lw_queue*, const lw_i64* codes, lw_u64 count, lw_u64 distinct,
                      const lw_i64* first_rows, lw_groups);
  /* Waits, and gives the number of pairs. */
  lw_failure (*match)(const lw_queue*, const lw_dictionary*, lw_groups, const lw_key_columns*,
                      lw_u32 keeps_unmatched, lw_matches, lw_u64* pairs);
  lw_failure (*write_pairs)(const lw_queue*, lw_groups, lw_matches, lw_u64 first, lw_u64 count,
                            lw_i64* probing_rows, lw_i64* built_rows);
  /* Waits. Gives the first position of a row past the column's end, or `count`, and whether any cell is null.
   */
  lw_failure (*check_rows)(const lw_queue*, const lw_key_column*, const lw_i64* rows, lw_u64 count,
                           lw_u8* validity, lw_u64* bad_position, lw_u64* has_nulls);
  /* Waits. Writes `count + 1` offsets from `*end` on, and gives the last. */
  lw_failure (*measure_strings)(const lw_queue*, const lw_key_column*, const lw_i64* rows, lw_u64 count,
                                lw_u64* offsets, lw_u64* end);
  /* Copies the cells of `rows` to `to`, which has their sizes. Null ones are zeroes, or empty. */
  lw_failure (*take)(const lw_queue*, const lw_key_column*, const lw_i64* rows, lw_byte_strings to);
  /* With no values, it counts. */
  lw_failure (*reduce)(const lw_queue*, const lw_i64* codes, const void* values, lw_u64 count,
                       lw_u32 value_bytes, lw_rule, void* results, lw_u64 distinct);
} lw_relational_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_relational_functions* lw_relational_cpu(void);
const lw_relational_functions* lw_relational_cuda(void);
#ifdef __cplusplus
}
#endif
