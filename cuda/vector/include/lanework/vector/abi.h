/* The vector index's boundary with Rust. Rows are numbered in the order in which they were written. */
#pragma once

#include <lanework/core/abi.h>

enum { LW_ELEMENT_BIT, LW_ELEMENT_F32, LW_ELEMENT_F16 };
enum { LW_METRIC_HAMMING, LW_METRIC_TANIMOTO, LW_METRIC_COSINE, LW_METRIC_L2, LW_METRIC_DOT };

/* A pending id is a number that has not been chosen yet. */
enum { LW_ID_NUMBER, LW_ID_UUID, LW_ID_UPPER_UUID, LW_ID_TEXT, LW_ID_PENDING };

enum { LW_VECTOR_GROUP_ROWS = 16, LW_ID_TEXT_OFFSET_BITS = 48 };

/* Vectors as 8-byte words, padded with zeroes. A group's rows alternate: all their first words, then all
 * their second words. Memory is there for whole groups. */
typedef struct lw_vector_matrix {
  lw_u64 words;
  /* A float for each row. Bits have none. */
  lw_u64 norms;
  lw_u32 row_words;
  lw_u32 row_bytes;
  lw_u32 element;
  lw_u32 width;
} lw_vector_matrix;

/* `low` is a number, half of a UUID, or a text's offset with its length in the bits above. Only UUIDs have
 * memory in `high`. */
typedef struct lw_vector_ids {
  lw_u64 kinds;
  lw_u64 low;
  lw_u64 high;
  lw_u64 text;
  lw_u64 count;
} lw_vector_ids;

typedef struct lw_vector_id {
  lw_u64 kind;
  lw_u64 low;
  lw_u64 high;
} lw_vector_id;

/* A bit for each row, in 32-bit words. The words past `count` are zero. */
typedef struct lw_vector_row_set {
  lw_u64 words;
  lw_u32 count;
  /* All ones if the set is the rows whose bits are clear. */
  lw_u32 flip;
} lw_vector_row_set;

/* Consecutive rows that get consecutive numbers. */
typedef struct lw_vector_run {
  lw_u64 first_row;
  lw_u64 count;
  lw_u64 first_number;
} lw_vector_run;

typedef struct lw_vector_search_batch {
  lw_vector_matrix stored;
  lw_u64 length;
  lw_vector_row_set allowed;
  /* End to end, as bits or as f32. There is at least one. */
  const lw_u8* queries;
  lw_u64 query_count;
  /* At most the number of allowed rows, or 0 for all within the radius. */
  lw_u64 k;
  double radius;
  lw_u64 scratch_budget;
  lw_u32 metric;
} lw_vector_search_batch;

/* Each array is a result for the caller to adopt. */
typedef struct lw_vector_answers {
  lw_u64* offsets;
  lw_u32* rows;
  double* distances;
  lw_u64 count;
} lw_vector_answers;

typedef struct lw_vector_functions {
  /* Waits. */
  lw_failure (*search)(const lw_queue*, const lw_vector_search_batch*, lw_vector_answers*);

  /* Vectors that lie end to end go into the rows from `first` on, or come from the given rows. */
  lw_failure (*place_vectors)(const lw_queue*, const lw_vector_matrix*, lw_u64 first, lw_u64 count,
                              const lw_u8* vectors);
  lw_failure (*gather_vectors)(const lw_queue*, const lw_vector_matrix*, const lw_u32* rows, lw_u64 count,
                               lw_u8* vectors);
  lw_failure (*gather_ids)(const lw_queue*, const lw_vector_ids*, const lw_u32* rows, lw_u64 count,
                           lw_vector_id* gathered);
  /* Each piece is a text id's `low`, and the offset in `text` to copy it to. */
  lw_failure (*gather_text)(const lw_queue*, const lw_vector_ids*, const lw_u64* pieces, lw_u64 count,
                            lw_u8* text);
  /* The runs ascend, and lie within the `count` rows from `first` on. */
  lw_failure (*number_rows)(const lw_queue*, const lw_vector_ids*, const lw_vector_run* runs,
                            lw_u64 run_count, lw_u64 first, lw_u64 count);

  lw_failure (*set_bits)(const lw_queue*, const lw_u32* rows, lw_u64 count, lw_u32* bitmap);
  /* These three wait, and give results for the caller to adopt.
   *
   * The rows that a lookup found in `live`, with all ones for the others, and how many it found. Answer i
   * doesn't count if it is row `first_own + i`. With a null `validity`, the lookup found every id. */
  lw_failure (*keep_live)(const lw_queue*, const lw_u32* rows, const lw_u8* validity, lw_u64 count,
                          const lw_vector_row_set* live, lw_u64 first_own, void** kept, lw_u64* found);
  /* The live ids that are numbers from `least` to before `end`, in no order. */
  lw_failure (*numbers_in_use)(const lw_queue*, const lw_vector_ids*, const lw_vector_row_set* live,
                               lw_u64 least, lw_u64 end, void** numbers, lw_u64* found);
  /* A bitmap of the live rows whose ids are numbers with their bits set in `bitset`. */
  lw_failure (*rows_in_bitset)(const lw_queue*, const lw_vector_ids*, const lw_vector_row_set* live,
                               const lw_u8* bitset, lw_u64 bytes, void** bitmap, lw_u64* found);
} lw_vector_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_vector_functions* lw_vector_cpu(void);
const lw_vector_functions* lw_vector_cuda(void);
const void* lw_vector_id_index_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_vector_id_index_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
#ifdef __cplusplus
}
#endif
