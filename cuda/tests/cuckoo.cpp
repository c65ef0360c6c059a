#include "cuckoo_scenario.hpp"
#include "scenarios.hpp"

int main(int count, char** arguments) {
  using namespace harness;
  run_scenarios(
      count, arguments,
      {
          {"cuckoo map, 32 bits, by tiles", [] { CuckooScenario<u32, Tile>().run(); }},
          {"cuckoo map, 64 bits, by threads", [] { CuckooScenario<u64, Solo>().run(); }},
          {"cuckoo map, a restless key", [] { CuckooScenario<u64, Solo>().run_with_restless_key(); }},
          {"cuckoo map, a hot key", [] { CuckooScenario<u64, Solo>().run_with_hot_key(); }},
          {"cuckoo map, a batch's claims", [] { CuckooScenario<u32, Solo>().run_with_claims(); }},
          {"cuckoo map, a batch's wide claims", [] { CuckooScenario<u64, Solo>().run_with_claims(); }},
      });
}
