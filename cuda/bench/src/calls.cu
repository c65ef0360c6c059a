// Kernels that make a script of device-side calls and record the answers, and the check of such a record.

// On the CPU, each atomic access here first calls `lw_schedule`. Such code needs a namespace of its own, or
// the linker could give it to the benchmarks, or theirs to us.
#ifndef __CUDACC__
#define LW_SEEDED_SCHEDULER
#define on_cpu on_cpu_in_crews
#endif

#include <lanework/bench/abi.h>

#include <lanework/bench/linearizability.hpp>
#include <lanework/cuckoo/cuckoo.hpp>
#include <lanework/mvbtree/mvbtree.hpp>
#include <lanework/skiplist/skiplist.hpp>
#include <lanework/tile/launch.hpp>

#if !LW_CUDA
#include <lanework/bench/crew.hpp>

void lw_schedule(bool waiting) { lanework::bench::Crew::step(waiting); }

lanework::u32 lanework::stripe_hint() {
  static std::atomic<u32> threads{0};
  thread_local const u32 own = threads++;
  return own;
}
#endif

namespace lanework::inline LW_BACKEND::bench {

// The kernels' names.
struct PlayByTiles;
struct PlayByThreads;

// A 64-bit word holds its number twice, so a torn one shows.
template <class W>
LW_DEVICE W widened(u32 number) {
  return static_cast<W>(u64{number} << 32 | number);
}

template <class W>
LW_DEVICE u32 narrowed(W word) {
  return word == widened<W>(static_cast<u32>(word)) ? static_cast<u32>(word) : kMax<u32>;
}

template <class W, class Ref, class T>
struct Caller {
  const Ref& ref;
  lw_call& call;
  lw_row* rows;
  u32 room;
  u32* clock;
  T tile = {};

  LW_DEVICE void run() const {
    tile.elect([&] { call.began = tick(); });
    const u32 count = answer(call.kind, widened<W>(call.key), widened<W>(call.argument));
    tile.elect([&] {
      call.rows = count;
      if (call.ended == 0) call.ended = tick();
    });
  }

  LW_DEVICE u32 tick() const { return atomic::fetch_add<Order::acq_rel>(clock, 1) + 1; }

  LW_DEVICE u32 answer(u32 kind, W key, W argument) const {
    if (kind == LW_CALL_INSERT) return note(key, ref.insert(tile, key, argument));
    if constexpr (requires { ref.erase(tile, key); }) {
      if (kind == LW_CALL_ERASE) return note(key, ref.erase(tile, key));
    }
    if constexpr (requires { ref.insert_if_absent(tile, key, argument); }) {
      if (kind == LW_CALL_INSERT_IF_ABSENT) return note(key, ref.insert_if_absent(tile, key, argument));
    }
    if constexpr (requires { ref.insert_or_reduce(tile, key, argument, Reduction::add); }) {
      if (kind == LW_CALL_ADD) return note(key, ref.insert_or_reduce(tile, key, argument, Reduction::add));
    }
    if constexpr (requires { ref.ceil(tile, key); }) {
      if (kind == LW_CALL_CEIL || kind == LW_CALL_FLOOR) {
        const auto pair = kind == LW_CALL_CEIL ? ref.ceil(tile, key) : ref.floor(tile, key);
        return note(pair.found, pair.key, pair.value);
      }
    }
    if constexpr (requires { ref.snapshot(tile); }) {
      if (kind == LW_CALL_RANGE) return read(ref, key, argument);
      if (kind == LW_CALL_SNAPSHOT) {
        const auto snapshot = ref.snapshot(tile);
        tile.elect([&] { call.ended = tick(); });
        return read(snapshot, key, argument);
      }
    }
    const Found<W> got = ref.get(tile, key);
    return note(got.found, key, got.value);
  }

  template <class Source>
  LW_DEVICE u32 read(const Source& source, W from, W to) const {
    return static_cast<u32>(source.range(tile, from, to, [&](u64 row, W key, W value) {
      if (row < room) rows[row] = {narrowed(key), narrowed(value)};
    }));
  }

  LW_DEVICE u32 note(W key, Written<W> written) const {
    return written.full ? u32{LW_CALL_REFUSED} : note(written.existed, key, written.previous);
  }

  LW_DEVICE u32 note(bool found, W key, W value) const {
    if (found) tile.elect([&] { rows[0] = {narrowed(key), narrowed(value)}; });
    return found;
  }
};

template <class W, class Ref>
struct Player {
  Ref ref;
  lw_script script;
  Span<lw_call> calls;
  Span<lw_row> rows;
  Span<u32> clocks;

  template <class T>
  LW_DEVICE void operator()(T, u64 i) const {
    const u64 sharing = calls.size / script.calls_each / clocks.size, room = rows.size / calls.size;
    const u64 caller = script.are_apart ? i % clocks.size * sharing + i / clocks.size : i;
    for (u64 n = caller * script.calls_each; n < (caller + 1) * script.calls_each; ++n)
      Caller<W, Ref, T>{ref, calls[n], &rows[n * room], static_cast<u32>(room), &clocks[caller / sharing]}
          .run();
  }
};

template <class W, class Ref>
void make_calls(Queue queue, Player<W, Ref> player) {
  const u64 callers = player.calls.size / player.script.calls_each;
#if !LW_CUDA
  if (const u64 sharing = callers / player.clocks.size; sharing > 1) {
    player.script.are_apart = 0;
    const auto run_crew = [&](u64 clock) {
      const u64 first = clock * sharing;
      const lw_call& call = player.calls[first * player.script.calls_each];
      Crew::run(sharing, u64{call.key} << 32 | call.argument, [&](u64 i) {
        player.script.by_tiles ? player(Tile{}, first + i) : player(Solo{}, first + i);
      });
    };
    return queue.for_each(player.clocks.size, run_crew, 1);
  }
#endif
  player.script.by_tiles ? for_each_tile<PlayByTiles>(queue, callers, player)
                         : for_each_solo<PlayByThreads>(queue, callers, player);
}

#define EXPORT_CALLS(name, W, ...)                                                                  \
  void name(Queue queue, __VA_ARGS__ ref, lw_script script, Span<lw_call> calls, Span<lw_row> rows, \
            Span<u32> clocks) {                                                                     \
    make_calls(queue, Player<W, __VA_ARGS__>{ref, script, calls, rows, clocks});                    \
  }                                                                                                 \
  LW_EXPORT_FUNCTION(name)

EXPORT_CALLS(call_plain_tree, u64, BTreeWriteRef<u64, u64>)
EXPORT_CALLS(call_versioned_tree, u32, VersionedBTreeWriteRef<u32, u32>)
EXPORT_CALLS(call_narrow_map, u32, CuckooMapWriteRef<u32, u32>)
EXPORT_CALLS(call_wide_map, u64, CuckooMapWriteRef<u64, u64>)
EXPORT_CALLS(call_skip_list, u64, SkipListWriteRef<u64, u64>)

Rows rows_in(const lw_row* rows, u64 count) {
  Rows copied;
  for (u64 i = 0; i < count; ++i) copied.emplace_back(rows[i].key, rows[i].value);
  return copied;
}

// For the CPU: whether the calls that share one clock can have turned the pairs `before` into those `after`.
void is_linearizable(Queue, u32 calls_each, Span<const lw_call> calls, Span<const lw_row> rows,
                     Span<const lw_row> before, Span<const lw_row> after, Span<u32> verdict) {
  constexpr Kind kKinds[] = {Kind::insert, Kind::insert_if_absent, Kind::add, Kind::erase, Kind::ceil,
                             Kind::floor};
  const u64 room = rows.size / calls.size;
  std::vector<std::vector<Event>> callers(calls.size / calls_each);
  for (u64 n = 0; n < calls.size; ++n) {
    const lw_call call = calls.data[n];
    if (call.rows == LW_CALL_REFUSED) continue;
    callers[n / calls_each].push_back({call.kind < LW_CALL_GET ? kKinds[call.kind] : Kind::range, call.key,
                                       call.kind == LW_CALL_GET ? call.key : call.argument,
                                       rows_in(rows.data + n * room, std::min<u64>(call.rows, room)),
                                       call.began, call.ended});
  }
  callers.push_back({{Kind::range, 0, kMax<u64>, rows_in(after.data, after.size), kMax<u32>, kMax<u32>}});
  const Rows start = rows_in(before.data, before.size);
  verdict.data[0] = Linearizer(callers).can_start_from(Map(start.begin(), start.end()));
}
LW_EXPORT_FUNCTION(is_linearizable)

}  // namespace lanework::inline LW_BACKEND::bench
