// The sweep's data and checks. They run on the device, as its largest sizes would keep the host busy for
// minutes.
#include <cmath>
#include <lanework/core/function.hpp>
#include <lanework/core/peers.hpp>
#include <lanework/hash/mixer.hpp>

namespace lanework::inline LW_BACKEND::bench {

// The kernels' names.
struct MakeSweepData;
struct CountWrongValues;
struct CountBelow;

enum class Keys : u32 { uniform, sorted, zipf };

// A bijection.
LW_DEVICE u32 scatter(u32 x) {
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

// The size is a power of two. The queries are the same keys, in another order unless they are sorted.
void make_sweep_data(Queue queue, Keys kind, Span<u32> keys, Span<u32> values, Span<u32> queries) {
  const double log_size = std::log2(static_cast<double>(keys.size));
  queue.for_each<MakeSweepData>(keys.size, [=] LW_LAMBDA(u64 i) {
    const auto key_at = [&](u64 at) {
      if (kind == Keys::sorted) return static_cast<u32>(at);
      if (kind == Keys::uniform) return scatter(static_cast<u32>(at + 1));
      // A rank whose logarithm is uniform has a chance in proportion to 1 / rank.
      return scatter(static_cast<u32>(exp2(log_size * 0x1p-64 * static_cast<double>(Mixer(1)(at)))));
    };
    keys[i] = key_at(i);
    values[i] = static_cast<u32>(i);
    queries[i] = key_at(kind == Keys::sorted ? i : i * 0x9e3779b1 & (keys.size - 1));
  });
}
LW_EXPORT_FUNCTION(make_sweep_data)

// A query's value must be the position of a key that equals it.
void count_wrong_values(Queue queue, Span<const u32> keys, Span<const u32> queries, Span<const u32> values,
                        Span<const u8> validity, Span<u64> wrong) {
  queue.for_each<CountWrongValues>(queries.size, [=] LW_LAMBDA(u64 i) {
    if (!(validity[i / 8] >> i % 8 & 1) || values[i] >= keys.size || keys[values[i]] != queries[i])
      count_together<Order::relaxed, 1>(wrong.data);
  });
}
LW_EXPORT_FUNCTION(count_wrong_values)

// Counts the keys that are below `bound`, or whose number of set bits is.
void count_below(Queue queue, Span<const u32> keys, u32 by_bits, u64 bound, Span<u64> count) {
  queue.for_each<CountBelow>(keys.size, [=] LW_LAMBDA(u64 i) {
    if ((by_bits ? count_bits(keys[i]) : keys[i]) < bound) count_together<Order::relaxed, 1>(count.data);
  });
}
LW_EXPORT_FUNCTION(count_below)

}  // namespace lanework::inline LW_BACKEND::bench
