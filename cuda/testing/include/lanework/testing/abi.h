/* Kernels that use the parts and the structures as a user's would. Each counts the wrong answers that it
 * sees. */
#pragma once

#include <lanework/core/abi.h>

typedef struct lw_verdict {
  lw_u64 wrong;
  /* Successful allocations, replacements or writes, so that a test can tell that the kernel did something. */
  lw_u64 done;
} lw_verdict;

/* `first` and `second` point at refs, as each function says. */
typedef lw_failure (*lw_test_kernel)(const lw_queue*, const void* first, const void* second, lw_u64 tiles,
                                     lw_verdict*);

typedef struct lw_test_functions {
  /* A slab. Tiles allocate, mark, check and free blocks. */
  lw_test_kernel churn;
  /* A slab and an epoch. Tiles replace and retire shared blocks, which others read under pins. */
  lw_test_kernel replace_shared;
  /* A versioned tree from i32 to i64. Writers raise pairs of keys in order, and readers check that order. */
  lw_test_kernel raise_pairs;
  /* Such a tree and a snapshot of it. Tile i expects key -i to hold i there, and erases it from the tree. */
  lw_test_kernel erase_what_was;
  /* A read ref of such a tree, and a snapshot. Tile i expects key -i there, and not in the tree. */
  lw_test_kernel read_what_was;
  /* Such a tree. Tile i inserts key i, and every 64th then keeps a snapshot and finds its key there. */
  lw_test_kernel insert_and_keep;
  /* A plain tree from f32 to u32. Tile i inserts key i - 100.5 and finds it as the ceil of i - 101. */
  lw_test_kernel insert_floats;
} lw_test_functions;

typedef struct lw_hash_test_functions {
  /* A map from u64 to u64. Runs of 500 tiles insert-or-get one key, and count it if it was new. */
  lw_test_kernel share_keys;
  /* A map from u32 to i32, and a u32 n. Keys below n hold their negatives, and must always be found while
     tiles and single threads insert and erase others. Every 64th also adds 1 to key n. */
  lw_test_kernel churn;
  /* A map from u32 to i32. Thread i inserts key i with its negative, and counts it unless the map is full. */
  lw_test_kernel fill;
  /* A read ref of such a map. Tile i counts key i if it is there. */
  lw_test_kernel count_present;
  /* A set of f64. Tile i inserts i / 2, and counts it if it was new. Then thread i erases i if it is even. */
  lw_test_kernel use_set;
  /* An index. Row r has the key r / 2, and four keys share a hash. Thread r adds its row, and counts it if it
   * was new. */
  lw_test_kernel use_index;
  /* The address of u32s. Element i becomes i modulo 1,000,003. */
  lw_test_kernel count_up;
} lw_hash_test_functions;

typedef struct lw_list_test_functions {
  /* A write ref for strings and u64, and the u32 count of the multiples of 4 that it holds. Pairs of threads
   * insert a key, and count it if it was new. Then one walks up from it, and the other down. */
  lw_test_kernel write_beside_cursors;
  /* A read ref for descending even ints, with themselves as floats, and the address of them in order. Counts
   * a walk back. */
  lw_test_kernel walk_with_cursors;
  /* A write ref for u64 and u32. Thread i inserts i, and counts it if it found room. */
  lw_test_kernel insert_numbers;
} lw_list_test_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_test_functions* lw_testing_cpu(void);
const lw_test_functions* lw_testing_cuda(void);
const lw_hash_test_functions* lw_hash_testing_cpu(void);
const lw_hash_test_functions* lw_hash_testing_cuda(void);
const lw_list_test_functions* lw_list_testing_cpu(void);
const lw_list_test_functions* lw_list_testing_cuda(void);
/* A skip list of strings, shortest first, over the slab allocator. */
const void* lw_shortest_first_list_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_shortest_first_list_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
/* The position of a draw from one array for a top-k, which is past the end after the last draw. */
lw_u64 lw_sampled_position_cpu(lw_u64 length, lw_u64 k, lw_u64 draw);
lw_u64 lw_sampled_position_cuda(lw_u64 length, lw_u64 k, lw_u64 draw);
/* A map of 32-bit pairs whose hasher is constant under seed 0, and for the middle half of the keys under any.
 */
const void* lw_clumping_map_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_clumping_map_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
/* An index over an address and a count of 128-bit keys, which hashes only their first halves. */
const void* lw_uuid_index_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_uuid_index_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
/* A versioned tree of 32-bit pairs over the bump allocator and the reclaimer that never frees. */
const void* lw_bump_tree_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_bump_tree_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
#ifdef __cplusplus
}
#endif
