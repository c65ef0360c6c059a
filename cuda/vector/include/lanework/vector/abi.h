/* The vector index's boundary with Rust. Rows are numbered in the order in which they were written. */
#pragma once

#include <lanework/core/abi.h>

enum { LW_ELEMENT_BIT, LW_ELEMENT_F32, LW_ELEMENT_F16, LW_ELEMENT_BF16, LW_ELEMENT_I8, LW_ELEMENT_U8 };
enum { LW_METRIC_HAMMING, LW_METRIC_TANIMOTO, LW_METRIC_COSINE, LW_METRIC_L2, LW_METRIC_DOT, LW_METRIC_DICE };

/* A pending id is a number that has not been chosen yet. */
enum { LW_ID_NUMBER, LW_ID_UUID, LW_ID_UPPER_UUID, LW_ID_TEXT, LW_ID_PENDING };

enum { LW_VECTOR_GROUP_ROWS = 16, LW_ID_TEXT_OFFSET_BITS = 48 };

/* Vectors that start `stride` bytes apart, each aligned for its elements.
 *
 * The index interleaves bits instead, as `stride / 8` words padded with zeroes. A group's rows alternate: all
 * their first words, then all their second words. Memory is there for whole groups. */
typedef struct lw_vector_matrix {
  lw_u64 address;
  lw_u64 stride;
  lw_u32 row_bytes;
  lw_u32 element;
  lw_u32 width;
  lw_u32 is_interleaved;
} lw_vector_matrix;

/* Tanimoto and Dice are Tversky's distance, whose weights are for the bits that only the query has, and that
 * only the row has. They all go by Tanimoto's name here. */
typedef struct lw_vector_measure {
  double query_weight;
  double row_weight;
  lw_u64 metric;
} lw_vector_measure;

enum { LW_FAULT_NONE, LW_FAULT_VALUE, LW_FAULT_ROUNDS_TO_ZERO, LW_FAULT_SPARE_BIT };

/* Why a vector can't be stored. */
typedef struct lw_vector_fault {
  lw_u64 row;
  lw_u32 kind;
  lw_u32 dimension;
  double value;
} lw_vector_fault;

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
  /* The rows to look at lie from `first_row`, a multiple of 32, to before `end_row`. From 1 to
   * `allowed_count` of those are allowed. */
  lw_u64 first_row;
  lw_u64 end_row;
  lw_vector_row_set allowed;
  lw_u64 allowed_count;
  /* They are bits if the rows are, and otherwise any numbers. There is at least one. */
  lw_vector_matrix queries;
  /* Null, or the row of `queries` that each query is. */
  const lw_u32* picks;
  lw_u64 query_count;
  /* At most the number of allowed rows, or 0 for all within the radius. */
  lw_u64 k;
  double radius;
  lw_vector_measure measure;
  lw_u64 scratch_budget;
  /* With no `k`: a search that finds more may give only their count, and null arrays. */
  lw_u64 most_matches;
  /* With no `k`: whether a query meets only the rows after its pick. */
  lw_u64 is_for_pairs;
} lw_vector_search_batch;

/* Query `i` meets `offsets[i + 1] - offsets[i]` distinct rows, which are listed from `rows[starts[i]]` on. */
typedef struct lw_vector_listed_rows {
  const lw_u32* rows;
  const lw_u64* starts;
  const lw_u64* offsets;
  lw_u64 total;
  lw_u64 longest;
} lw_vector_listed_rows;

/* One query's part of some answers: the addresses of its first offset, and of their rows and distances. */
typedef struct lw_vector_list {
  lw_u64 offsets;
  lw_u64 rows;
  lw_u64 distances;
} lw_vector_list;

/* Each array is a result for the caller to adopt. */
typedef struct lw_vector_answers {
  lw_u64* offsets;
  lw_u32* rows;
  double* distances;
  lw_u64 count;
} lw_vector_answers;

typedef struct lw_vector_functions {
  /* These three may wait. A search of listed rows takes any `k`, and ignores which are allowed. */
  lw_failure (*search)(const lw_queue*, const lw_vector_search_batch*, lw_vector_answers*);
  lw_failure (*search_listed)(const lw_queue*, const lw_vector_search_batch*, const lw_vector_listed_rows*,
                              lw_vector_answers*);
  lw_failure (*merge_lists)(const lw_queue*, const lw_vector_list*, lw_u64 count, lw_vector_answers*);
  /* Writes `k` for each query, and doesn't wait. All rows are allowed, and the radius is ignored. */
  lw_failure (*nearest_into)(const lw_queue*, const lw_vector_search_batch*, double* distances, lw_u64* rows);

  /* Checks that vectors can be stored as `element`, and waits. Unless `encoded` is null, it gets them in that
   * form, end to end. */
  lw_failure (*encode)(const lw_queue*, const lw_vector_matrix*, lw_u64 count, lw_u32 element, lw_u8* encoded,
                       lw_vector_fault*);
  /* Copies the picked rows, or the first if `picks` is null, into those from `first` on. */
  lw_failure (*copy_rows)(const lw_queue*, const lw_vector_matrix* from, const lw_u32* picks, lw_u64 count,
                          const lw_vector_matrix* to, lw_u64 first);
  /* Says whether the rows' ids are all numbers up to `most`, and if so has written them. Waits. */
  lw_failure (*gather_numbers)(const lw_queue*, const lw_vector_ids*, const lw_u32* rows, lw_u64 count,
                               lw_u64 most, lw_u64* numbers, lw_u32* are_numbers);
  /* Writes each pick once for each of its query's matches. */
  lw_failure (*repeat_picks)(const lw_queue*, const lw_u32* picks, const lw_u64* offsets, lw_u64 query_count,
                             lw_u64 count, lw_u32* repeated);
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
