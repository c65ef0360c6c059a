#include "scenarios.hpp"
#include "tree_scenario.hpp"

namespace harness {
namespace {

// The checker must reject what is wrong, or its passes mean nothing.
void checker_scenario() {
  const Event insert{Kind::insert, 1, 10, {}, 0, 3};
  const auto accepts = [&](const Rows& seen, u64 began) {
    return Linearizer({{insert}, {{Kind::range, 1, 1, seen, began, began + 1}}}).can_start_from({});
  };
  require(accepts({}, 1) && accepts({{1, 10}}, 1) && accepts({{1, 10}}, 4),
          "the checker rejects a right history");
  require(!accepts({}, 4) && !accepts({{1, 11}}, 1), "the checker accepts a wrong history");
  require(has_overlap({{insert}, {{Kind::range, 1, 1, {}, 1, 2}}}) &&
              !has_overlap({{insert}, {{Kind::range, 1, 1, {}, 4, 5}}}),
          "the checker can't tell whether calls overlap");
}

}  // namespace
}  // namespace harness

int main(int count, char** arguments) {
  using namespace harness;
  run_scenarios(
      count, arguments,
      {
          {"checker", checker_scenario},
          {"versioned tree, 32 bits", [] { TreeScenario<u32, btree::History, Tile>().run(); }},
          {"wide keys, versioned", [] { TreeScenario<u32, btree::History, Tile, U128>().run(); }},
          {"half-done writes", [] { TreeScenario<u32, btree::History, Tile>().run_half_done_writes(); }},
          {"plain tree, 64 bits, by threads", [] { TreeScenario<u64, btree::NoHistory, Solo>().run(); }},
      });
}
