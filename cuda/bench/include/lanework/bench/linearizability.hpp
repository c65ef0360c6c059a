// Decides whether a concurrent history of an ordered map could have happened one operation at a time.
#pragma once

#include <algorithm>
#include <lanework/core/config.hpp>
#include <map>
#include <set>
#include <vector>

namespace lanework::inline LW_BACKEND::bench {

using Map = std::map<u64, u64>;
using Rows = std::vector<std::pair<u64, u64>>;

enum class Kind { insert, insert_if_absent, add, erase, ceil, floor, range };

// A get is a range of one key. A snapshot is a range too: it starts and ends with the call that takes it, and
// its rows are read later.
struct Event {
  Kind kind;
  u64 key, argument;  // the value to insert, or the range's end
  Rows rows;          // for a write, the pair that it replaced
  u64 began, ended;
};

inline Rows rows_between(const Map& map, u64 from, u64 to) {
  return {map.lower_bound(from), map.upper_bound(to)};
}

// Applies an event to the map, and says whether that gives the answer that was seen.
inline bool replay(const Event& event, Map& map) {
  Rows rows = rows_between(map, event.kind == Kind::floor ? 0 : event.key,
                           event.kind == Kind::ceil    ? kMax<u64>
                           : event.kind == Kind::range ? event.argument
                                                       : event.key);
  if (!rows.empty() && (event.kind == Kind::ceil || event.kind == Kind::floor))
    rows = {event.kind == Kind::ceil ? rows.front() : rows.back()};
  if (event.kind == Kind::insert) map[event.key] = event.argument;
  if (event.kind == Kind::insert_if_absent) map.emplace(event.key, event.argument);
  if (event.kind == Kind::add) map[event.key] += event.argument;
  if (event.kind == Kind::erase) map.erase(event.key);
  return rows == event.rows;
}

// Whether any two events were under way at once. A history with none shows nothing about races.
inline bool has_overlap(const std::vector<std::vector<Event>>& threads) {
  std::vector<std::pair<u64, u64>> spans;
  for (const std::vector<Event>& events : threads) {
    for (const Event& event : events) spans.emplace_back(event.began, event.ended);
  }
  std::sort(spans.begin(), spans.end());
  return std::adjacent_find(spans.begin(), spans.end(), [](const auto& earlier, const auto& later) {
           return later.first < earlier.second;
         }) != spans.end();
}

// Wing and Gong's search, which remembers the states that led nowhere.
class Linearizer {
 public:
  // Each thread's events are in the order in which it made them.
  explicit Linearizer(const std::vector<std::vector<Event>>& threads)
      : threads_(threads), done_(threads.size()) {}

  bool can_start_from(const Map& map) {
    u64 first_end = kMax<u64>;
    for (size_t t = 0; t < threads_.size(); ++t) {
      if (done_[t] < threads_[t].size()) first_end = std::min(first_end, threads_[t][done_[t]].ended);
    }
    if (first_end == kMax<u64>) return true;
    if (!tried_.emplace(done_, map).second) return false;
    for (size_t t = 0; t < threads_.size(); ++t) {
      if (done_[t] == threads_[t].size() || threads_[t][done_[t]].began > first_end) continue;
      Map after = map;
      const bool works = replay(threads_[t][done_[t]++], after) && can_start_from(after);
      --done_[t];
      if (works) return true;
    }
    return false;
  }

 private:
  const std::vector<std::vector<Event>>& threads_;
  std::vector<size_t> done_;
  std::set<std::pair<std::vector<size_t>, Map>> tried_;
};

}  // namespace lanework::inline LW_BACKEND::bench
