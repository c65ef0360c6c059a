// Vectors in the form in which scans multiply them.
//
// On a GPU those are halves or bits, in tiles of 128 queries or 256 rows. A tile is cut along the width into
// blocks of 128 bytes a vector, each of which one bulk copy moves. Within a block, a vector's 16-byte pieces
// are permuted as Hopper's tensor cores want them, in the layout that PTX calls K-major with 128-byte
// swizzling.
//
// On the CPU only queries have such a form: floats, in tiles whose queries alternate number by number.
// products_cpu.hpp may then make those into integers.
#pragma once

#include <lanework/vector/detail/float_screen.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct WidenQueries;
struct PrepareQueries;

LW_ANYWHERE u32 blocks_of(const Matrix& matrix) {
  return divide_up(matrix.width, matrix.has_bits() ? 1024 : 64);
}

template <u32 Tile>
LW_DEVICE u64 place_of_piece(u64 vector, u32 piece, u32 blocks) {
  const u64 line = (vector / Tile * blocks + piece / kBlockPieces) * Tile + vector % Tile;
  return line * kBlockPieces + ((piece ^ static_cast<u32>(vector)) % kBlockPieces);
}

#if LW_CUDA
LW_DEVICE Piece halves_of(const Octet& numbers) {
  Chunk<u32> halves;
  LW_UNROLL
  for (u32 i = 0; i < 4; ++i)
    halves.at[i] = bit_cast<u32>(__floats2half2_rn(numbers.at[2 * i], numbers.at[2 * i + 1]));
  return bit_cast<Piece>(halves);
}
#endif

struct QueryOperands {
  void* memory;
  const QueryShape* shapes;
  // Whether there are whole tiles, padded with zeroes. If not, the CPU's queries lie one after the other.
  bool is_tiled;

  LW_DEVICE void store(u64 query, u32 octet, u32 blocks, const Octet& numbers) const {
#if LW_CUDA
    static_cast<Piece*>(memory)[place_of_piece<kQueryTile>(query, octet, blocks)] = halves_of(numbers);
#else
    const u64 tile = is_tiled ? kQueryTile : 1;
    float* first =
        static_cast<float*>(memory) + (query / tile * blocks * 64 + 8 * octet) * tile + query % tile;
    for (u32 i = 0; i < 8; ++i) first[i * tile] = numbers.at[i];
#endif
  }
};

// Any numbers as floats, padded with zeroes to whole octets. Exact distances use these.
inline Matrix widen_queries(Queue queue, Matrix given, const u32* picks, u64 count) {
  const u32 octets = given.octets();
  Octet* widened = queue.scratch<Octet>(count * octets);
  queue.for_each<WidenQueries>(count * octets, [=] LW_LAMBDA(u64 i) {
    const u64 query = i / octets;
    widened[i] = load_octet(given, given.bytes(picks ? picks[query] : query), static_cast<u32>(i % octets));
  });
  return lw_vector_matrix{reinterpret_cast<u64>(widened),
                          octets * sizeof(Octet),
                          4 * given.width,
                          LW_ELEMENT_F32,
                          given.width,
                          false};
}

// Some lanes have a query, and each of them gets every sum.
class QueryInFrame {
 public:
  static constexpr u32 kLanes = LW_CUDA ? 32 : 1;

  LW_DEVICE QueryInFrame(const Octet* numbers, u32 octets, u32 lane, FrameRef ref, Metric metric)
      : numbers_(numbers), centre_(ref.centre), octets_(octets), lane_(lane), scale_(ref.frame->scale) {
    const double centre = ref.frame->centre_length, length = query_length(centre), row_scale = scale_;
    if (metric != Metric::l2) scale_ = length / sqrt(sum([](double own, double) { return own * own; }));
    const double squares =
        sum([&](double own, double middle) { return residual(own, middle) * residual(own, middle); });
    if (!(squares < 0x1p120)) return;
    const double gain = 1 / greater(sqrt(squares), metric == Metric::l2 ? 0x1p-10 : 0x1p-20 * length);
    if (metric == Metric::l2) {
      shape_ = {gain, -gain * squares / 2, gain * row_scale * row_scale / 2, 0, gain * squares};
      return;
    }
    const double along = sum([&](double own, double middle) { return residual(own, middle) * middle; });
    shape_ = {gain, gain * along, 0, gain * length, gain * length * centre};
    if (metric == Metric::dot)
      shape_ = {gain, gain * (centre * centre + along), gain * scale_ * row_scale, 0, shape_.magnitude};
  }

  LW_DEVICE QueryShape shape() const { return shape_; }

  LW_DEVICE Octet operand(u32 octet) const {
    Octet operand{};
    if (octet >= octets_ || shape_.gain == 0) return operand;
    const Octet own = numbers_[octet], middle = centre_[octet];
    LW_UNROLL
    for (u32 i = 0; i < 8; ++i)
      operand.at[i] = static_cast<float>(residual(own.at[i], middle.at[i]) * shape_.gain);
    return operand;
  }

 private:
  LW_DEVICE double residual(double own, double middle) const { return own * scale_ - middle; }

  template <class Term>
  LW_DEVICE double sum(Term term) const {
    double total = 0;
    for (u32 octet = lane_; octet < octets_; octet += kLanes) {
      const Octet own = numbers_[octet], middle = centre_[octet];
      LW_UNROLL
      for (u32 i = 0; i < 8; ++i) total += term(own.at[i], middle.at[i]);
    }
#if LW_CUDA
    total = reduce_in_warp(total, [](double a, double b) { return a + b; });
#endif
    return total;
  }

  const Octet *numbers_, *centre_;
  u32 octets_, lane_;
  double scale_;
  QueryShape shape_{};
};

// Takes widened queries.
inline QueryOperands prepare_queries(Queue queue, Matrix queries, u64 count, FrameRef frame, Metric metric,
                                     bool is_tiled) {
  constexpr u32 kLanes = QueryInFrame::kLanes;
  const u32 blocks = blocks_of(queries);
  const u64 padded = divide_up<u64>(count, kQueryTile) * kQueryTile;
  const u64 pieces = (LW_CUDA || is_tiled ? padded : count) * blocks * kBlockPieces;
  QueryShape* shapes = queue.scratch<QueryShape>(count);
  const QueryOperands operands{queue.scratch<Choose<LW_CUDA, Piece, Octet>>(pieces), shapes, is_tiled};
  const auto prepare = [=] LW_LAMBDA(u64 thread) {
    const u64 query = thread / kLanes;
    const u32 lane = thread % kLanes;
    const QueryInFrame own(reinterpret_cast<const Octet*>(queries.bytes(lesser(query, count - 1))),
                           queries.octets(), lane, frame, metric);
    if (lane == 0 && query < count) shapes[query] = own.shape();
    for (u32 octet = lane; octet < blocks * kBlockPieces; octet += kLanes)
      operands.store(query, octet, blocks, query < count ? own.operand(octet) : Octet{});
  };
  queue.for_each<PrepareQueries>((is_tiled ? padded : count) * kLanes, prepare, divide_up(1u << 8, blocks));
  return operands;
}

}  // namespace lanework::inline LW_BACKEND::vector
