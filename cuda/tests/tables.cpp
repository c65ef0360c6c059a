#include "interleaved_loops.hpp"
// The other headers must follow that one.
#include "join_scenario.hpp"
#include "rows_scenario.hpp"
#include "scenarios.hpp"

// The joins call into the core's library.
#include "../core/src/core.cu"

int main(int count, char** arguments) {
  using namespace harness;
  are_loops_interleaved = true;
  run_scenarios(count, arguments,
                {
                    {"a join of numbers", [] { JoinScenario<relational::NarrowProbe>().run(); }},
                    {"a join of strings", [] { JoinScenario<relational::WideProbe>().run(); }},
                    {"a row table", [] { RowsScenario().run(); }},
                });
}
