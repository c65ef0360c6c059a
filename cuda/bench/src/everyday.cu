// The data and checks of the everyday rows. They run on the device, so that large structures are quick to set
// up. Pair `i` has the value `i`. Its key is `fmix64(i + 1)`, or `i` where keys ascend.
#include <cmath>
#include <lanework/core/function.hpp>
#include <lanework/core/peers.hpp>

namespace lanework::inline LW_BACKEND::bench::everyday {

// The kernels' names.
struct DrawPairs;
struct CountWrongLookups;
struct CountSelected;
struct SumSelected;
struct CountWrongRows;
struct WidenPairs;

enum class Keys : u64 { random, ascending, zipf };

// Which pairs a batch has. They are numbered from `first`, and drawn from `2^log2_span`, starting at `start`.
struct Draw {
  Keys keys;
  u64 first;
  u64 log2_span;
  u64 start;
};

LW_DEVICE u64 fmix(u64 x) {
  x = (x ^ x >> 33) * 0xff51afd7ed558ccd;
  x = (x ^ x >> 33) * 0xc4ceb9fe1a85ec53;
  return x ^ x >> 33;
}

LW_DEVICE u64 key_of(Keys keys, u64 pair) { return keys == Keys::ascending ? pair : fmix(pair + 1); }

// A permutation of the numbers of this many bits.
LW_DEVICE u64 shuffled(u64 i, u64 bits) {
  const u64 mask = (u64{1} << bits) - 1;
  i = i * 0x9e3779b1 & mask;
  i = (i ^ i >> bits / 2) * 0x85ebca6b & mask;
  return i ^ i >> bits / 2;
}

LW_DEVICE u64 pair_at(Draw draw, u64 i) {
  if (draw.log2_span == 0) return draw.first + i;
  if (draw.keys == Keys::ascending) return draw.first + (draw.start + i) % (u64{1} << draw.log2_span);
  if (draw.keys == Keys::zipf) {
    // A rank whose logarithm is uniform has a chance in proportion to 1 / rank.
    const double uniform = 0x1p-64 * static_cast<double>(fmix(draw.first + draw.start + i + 1));
    i = static_cast<u64>(exp2(uniform * static_cast<double>(draw.log2_span))) - 1;
  }
  return draw.first + shuffled(draw.start + i, draw.log2_span);
}

LW_DEVICE void count_one(Span<u64> count) { count_together<Order::relaxed, 1>(count.data); }

void draw_pairs(Queue queue, Draw draw, Span<u64> keys, Span<u64> values) {
  queue.for_each<DrawPairs>(keys.size, [=] LW_LAMBDA(u64 i) {
    values[i] = pair_at(draw, i);
    keys[i] = key_of(draw.keys, values[i]);
  });
}
LW_EXPORT_FUNCTION(draw_pairs)

// Counts the lookups that didn't give `expected`, or, unless `are_held`, that found anything.
void count_wrong_lookups(Queue queue, Span<const u64> expected, u32 are_held, Span<const u64> values,
                         Span<const u8> found, Span<u64> wrong) {
  queue.for_each<CountWrongLookups>(expected.size, [=] LW_LAMBDA(u64 i) {
    const bool is_found = found[i / 8] >> i % 8 & 1;
    if (are_held ? !is_found || values[i] != expected[i] : is_found) count_one(wrong);
  });
}
LW_EXPORT_FUNCTION(count_wrong_lookups)

// The pairs numbered from `first` to before `end`, whose keys lie from `least` to `greatest`.
struct Selection {
  Keys keys;
  u64 first;
  u64 end;
  u64 least;
  u64 greatest;

  LW_DEVICE bool has(u64 pair) const {
    const u64 key = key_of(keys, pair);
    return first <= pair && pair < end && least <= key && key <= greatest;
  }
};

void count_selected(Queue queue, Selection selection, Span<u64> count) {
  queue.for_each<CountSelected>(selection.end - selection.first, [=] LW_LAMBDA(u64 i) {
    if (selection.has(selection.first + i)) count_one(count);
  });
}
LW_EXPORT_FUNCTION(count_selected)

void sum_selected(Queue queue, Selection selection, Span<u64> sum) {
  constexpr u64 kRun = 64;
  queue.for_each<SumSelected>(divide_up(selection.end, kRun), [=] LW_LAMBDA(u64 run) {
    u64 own = 0;
    for (u64 pair = run * kRun; pair < (run + 1) * kRun; ++pair) own += selection.has(pair) ? pair : 0;
    atomic::add<Order::relaxed>(sum.data, own);
  });
}
LW_EXPORT_FUNCTION(sum_selected)

enum class Shape : u32 { tuples, strings, urls };

// Puts each key in one of 1,024 groups. A string is 24 bytes for its group, and then the key.
void widen_pairs(Queue queue, Shape shape, Span<const u64> keys, Span<const u64> numbers, Span<u64> groups,
                 Span<u8> strings, Span<u32> values) {
  queue.for_each<WidenPairs>(keys.size, [=] LW_LAMBDA(u64 i) {
    groups[i] = numbers[i] % 1024, values[i] = static_cast<u32>(numbers[i]);
    if (shape == Shape::tuples) return;
    u64* words = reinterpret_cast<u64*>(strings.data) + 4 * i;
    for (u32 n = 0; n < 3; ++n) words[n] = fmix(n + 1 + (shape == Shape::urls && n < 2 ? 0 : 3 * groups[i]));
    words[3] = keys[i];
  });
}
LW_EXPORT_FUNCTION(widen_pairs)

// Counts the rows that aren't selected pairs in key order.
void count_wrong_rows(Queue queue, Selection selection, Span<const u64> keys, Span<const u64> values,
                      Span<u64> wrong) {
  queue.for_each<CountWrongRows>(keys.size, [=] LW_LAMBDA(u64 i) {
    const bool is_selected = selection.has(values[i]) && keys[i] == key_of(selection.keys, values[i]);
    if (!is_selected || (i > 0 && keys[i - 1] >= keys[i])) count_one(wrong);
  });
}
LW_EXPORT_FUNCTION(count_wrong_rows)

}  // namespace lanework::inline LW_BACKEND::bench::everyday
