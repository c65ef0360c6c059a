#include "interleaved_loops.hpp"
// The other headers must follow that one.
#include "scenarios.hpp"
#include "snapshot_scenario.hpp"

// A lookup can call into the core's library.
#include "../core/src/columns.cu"

int main(int count, char** arguments) {
  using namespace harness;
  using Strings = SnapshotScenario<btree::StringKey, u32>;
  const auto within_bulk_writes = [] {
    Strings tree;
    are_loops_interleaved = true;
    tree.run_bulk_writes_alone();
    are_loops_interleaved = false;
  };
  run_scenarios(count, arguments,
                {
                    {"beside bulk writes, strings", [] { Strings().run_beside_bulk_writes(); }},
                    {"within bulk writes, strings", +within_bulk_writes},
                });
}
