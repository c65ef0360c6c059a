// A persistent, warp-specialised matrix product for Hopper, with the screen as its epilogue. A producer warp
// fills a ring of stages in shared memory with bulk copies, and two consumer warpgroups each multiply 64 of a
// tile's queries with its 256 rows. See "Asynchronous Warpgroup Level Matrix Multiply-Accumulate
// Instructions" in the PTX manual.
#ifdef __CUDACC__

#include <lanework/core/hardware.hpp>
#include <lanework/core/peers.hpp>
#include <lanework/vector/detail/hopper.hpp>

namespace lanework::inline LW_BACKEND::vector {

constexpr u32 kStages = 4, kMultiplyingWarps = 8, kThreads = 32 * (kMultiplyingWarps + 1);

// The swizzle is of address bits, so a stage starts at a multiple of its period.
struct alignas(1024) Stage {
  Piece queries[kQueryTile * kBlockPieces], rows[kRowTile * kBlockPieces];
  // Only with a tile's last block.
  RowTerms terms[kRowTile];
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

LW_DEVICE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

class Barrier {
 public:
  LW_DEVICE void start(u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }

  LW_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // The phase then also lasts until copies of so many bytes have ended.
  LW_DEVICE void arrive_and_expect(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes)
                 : "memory");
  }

  template <class T, u32 Count>
  LW_DEVICE void copy(T (&to)[Count], const T* from) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
            shared_address(to)),
        "l"(from), "r"(u32{sizeof to}), "r"(shared_address(this))
        : "memory");
  }

  // Until this phase has ended. Phase -1 has from the start.
  LW_DEVICE void wait_for(u32 phase) {
    for (u32 has_ended = 0; !has_ended;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(has_ended)
          : "r"(shared_address(this)), "r"(phase % 2)
          : "memory");
    }
  }

 private:
  u64 state_;
};

// Step `n` uses stage `n % kStages`, in phase `n / kStages` of its barriers.
struct Ring {
  Stage* stages;
  Barrier *filled, *emptied;
};

LW_DEVICE void feed(const TileProducts& job, Ring ring) {
  u32 step = 0;
  for (u32 item = blockIdx.x; item < job.items(); item += gridDim.x) {
    const u64 query_tile = item % job.query_tiles, row_tile = item / job.query_tiles;
    for (u32 block = 0; block < job.blocks; ++block, ++step) {
      Stage& stage = ring.stages[step % kStages];
      Barrier& filled = ring.filled[step % kStages];
      const bool is_last = block + 1 == job.blocks;
      ring.emptied[step % kStages].wait_for(step / kStages - 1);
      filled.arrive_and_expect(sizeof stage.queries + sizeof stage.rows + (is_last ? sizeof stage.terms : 0));
      filled.copy(stage.queries, job.queries + (query_tile * job.blocks + block) * kQueryTile * kBlockPieces);
      filled.copy(stage.rows, job.rows + (row_tile * job.blocks + block) * kRowTile * kBlockPieces);
      if (is_last) filled.copy(stage.terms, job.row_terms + row_tile * kRowTile);
    }
  }
}

// Its fields are the address, a leading offset that this layout doesn't use, the 1,024 bytes from eight
// vectors to the next eight, and the 128-byte swizzle. Addresses and offsets count pieces.
LW_DEVICE u64 descriptor_of(const Piece* first) {
  return shared_address(first) / sizeof(Piece) % (1 << 14) | u64{1} << 16 | u64{1024 / sizeof(Piece)} << 32 |
         u64{1} << 62;
}

#define LW_SUM_NAMES                                                             \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"                       \
  "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"             \
  "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"             \
  "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,"             \
  "%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,"             \
  "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,"             \
  "%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111," \
  "%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define LW_4_SUMS(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define LW_16_SUMS(i) LW_4_SUMS(i), LW_4_SUMS(i + 4), LW_4_SUMS(i + 8), LW_4_SUMS(i + 12)
#define LW_64_SUMS(i) LW_16_SUMS(i), LW_16_SUMS(i + 16), LW_16_SUMS(i + 32), LW_16_SUMS(i + 48)
#define LW_MULTIPLY(shape, options)                                                          \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %130, 0; wgmma.mma_async.sync.aligned." shape \
               " {" LW_SUM_NAMES "}, %128, %129, p" options "; }"                            \
               : LW_64_SUMS(0), LW_64_SUMS(64)                                               \
               : "l"(queries), "l"(rows), "r"(u32{adds}))

// Starts the products of two pieces of each vector.
template <Kind K>
LW_DEVICE void multiply(u32 (&sums)[128], u64 queries, u64 rows, bool adds) {
  if constexpr (K == Kind::bits) {
    LW_MULTIPLY("m64n256k256.s32.b1.b1.and.popc", "");
  } else {
    LW_MULTIPLY("m64n256k16.f32.f16.f16", ", 1, 1, 0, 0");
  }
}

// A GPU's NaNs have no sign, so a score's sign says whether its pair is ruled out.
template <Kind K>
LW_DEVICE u32 sign_of_score(u32 sum, const RowTerms& row, const QueryTerms& query) {
  const float product = bit_cast<float>(sum);
  return bit_cast<u32>(K == Kind::bits ? __fmaf_ieee_rn(product, query.gain, row.bias) + query.offset
                                       : score(product, row, query));
}

template <Kind K>
LW_DEVICE void screen(const TileProducts& job, u32 item, const u32 (&sums)[128], const RowTerms* rows,
                      const QueryTerms (&queries)[2]) {
  const u32 lane = lane_in_warp();
  LW_UNROLL
  for (u32 word = 0; word < 4; ++word) {
    u32 signs = 0;
    LW_UNROLL
    for (u32 group = 8; group-- > 0;) {
      const RowTerms* pair = rows + 64 * word + 8 * group + lane % 4 * 2;
      const RowTerms terms[2] = {pair[0], pair[1]};
      LW_UNROLL
      for (u32 i = 4; i-- > 0;)
        signs = __funnelshift_l(
            sign_of_score<K>(sums[32 * word + 4 * group + i], terms[i % 2], queries[i / 2]), signs, 1);
    }
    const u32 unit = item * TileProducts::kUnits + threadIdx.x / 32 * 4 + word,
              lanes = __ballot_sync(~0u, ~signs != 0);
    if (lane == 0) job.lanes_of(unit) = lanes;
    if (~signs != 0) job.word_of(unit, lane) = ~signs;
  }
}

template <Kind K>
LW_DEVICE void consume(const TileProducts& job, Ring ring) {
  const auto release = [&](u32 step) {
    __syncwarp();
    if (lane_in_warp() == 0) ring.emptied[step % kStages].arrive();
  };
  u32 sums[128] = {}, step = 0;
  for (u32 item = blockIdx.x; item < job.items(); item += gridDim.x) {
    const QueryTerms* first =
        job.query_terms + item % job.query_tiles * kQueryTile + threadIdx.x / 32 * 16 + lane_in_warp() / 4;
    const QueryTerms queries[2] = {first[0], first[8]};
    LW_NO_UNROLL
    for (u32 block = 0; block < job.blocks; ++block, ++step) {
      const Stage& stage = ring.stages[step % kStages];
      const u64 ours = descriptor_of(stage.queries + threadIdx.x / 128 * 64 * kBlockPieces),
                theirs = descriptor_of(stage.rows);
      ring.filled[step % kStages].wait_for(step / kStages);
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      LW_UNROLL
      for (u32 piece = 0; piece < kBlockPieces; piece += 2)
        multiply<K>(sums, ours + piece, theirs + piece, block + piece != 0);
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (block != 0) release(step - 1);
    }
    // Naming the sums keeps the compiler from reading them sooner.
    asm volatile("wgmma.wait_group.sync.aligned 0;" : LW_64_SUMS(0), LW_64_SUMS(64)::"memory");
    screen<K>(job, item, sums, ring.stages[(step - 1) % kStages].terms, queries);
    // Orders those reads of the terms before the bulk copy that will overwrite them.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    release(step - 1);
  }
}

template <Kind K>
__global__ void __launch_bounds__(kThreads, 1) MultiplyTiles(const __grid_constant__ TileProducts job) {
  extern __shared__ u8 memory[];
  __shared__ Barrier filled[kStages], emptied[kStages];
  const Ring ring{reinterpret_cast<Stage*>(memory + -shared_address(memory) % alignof(Stage)), filled,
                  emptied};
  if (threadIdx.x < kStages) {
    filled[threadIdx.x].start(1);
    emptied[threadIdx.x].start(kMultiplyingWarps);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  if (threadIdx.x < 32 * kMultiplyingWarps) {
    consume<K>(job, ring);
  } else if (lane_in_warp() == 0) {
    feed(job, ring);
  }
}

#else

// The host tells this from the real kernel by its launch bounds.
template <Kind K>
__global__ void MultiplyTiles(const __grid_constant__ TileProducts) {}

#endif

bool has_hopper_code() {
  if (hardware().architecture != 90) return false;
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, MultiplyTiles<Kind::floats>));
  return attributes.maxThreadsPerBlock == kThreads;
}

void multiply_tiles(Queue queue, Kind kind, const TileProducts& job) {
  constexpr int kBytes = kStages * sizeof(Stage) + alignof(Stage);
  const auto kernel = kind == Kind::bits ? MultiplyTiles<Kind::bits> : MultiplyTiles<Kind::floats>;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes));
  kernel<<<lesser(job.items(), hardware().multiprocessors), kThreads, kBytes, queue.stream()>>>(job);
  check(cudaGetLastError());
}

}  // namespace lanework::inline LW_BACKEND::vector

#endif
