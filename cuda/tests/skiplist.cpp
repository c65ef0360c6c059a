#include "scenarios.hpp"
#include "skiplist_scenario.hpp"

int main(int count, char** arguments) {
  using namespace harness;
  run_scenarios(count, arguments,
                {
                    {"skip list", [] { SkipListScenario().run(); }},
                });
}
