#include "scenarios.hpp"
#include "snapshot_scenario.hpp"

// A lookup can call into the core's library.
#include "../core/src/columns.cu"

int main(int count, char** arguments) {
  using namespace harness;
  using Narrow = SnapshotScenario<u32, u32>;
  using Wide = SnapshotScenario<U128, u64>;
  run_scenarios(count, arguments,
                {
                    {"beside bulk writes, 32 bits", [] { Narrow().run_beside_bulk_writes(); }},
                    {"beside bulk writes, 128 bits", [] { Wide().run_beside_bulk_writes(); }},
                    {"beside concurrent writes, 32 bits", [] { Narrow().run_beside_concurrent_writes(); }},
                    {"beside concurrent writes, 128 bits", [] { Wide().run_beside_concurrent_writes(); }},
                });
}
