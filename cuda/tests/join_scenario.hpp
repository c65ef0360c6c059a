// A column is factorized, grouped and probed, in a table that its keys crowd. The codes and the pairs must be
// those of one thread.
#pragma once

#include <lanework/relational/detail/factorize.hpp>
#include <lanework/relational/detail/join.hpp>
#include <map>

#include "parts.hpp"
#include "scheduler.hpp"

namespace harness {

// With a `WideProbe`, a key's 8 bytes are a string.
template <class Probe>
class JoinScenario {
  using Pairs = std::vector<std::pair<lw_i64, lw_i64>>;

 public:
  void run() {
    const std::vector<u64> built = draw_keys(), probing = draw_keys();
    std::vector<lw_i64> codes(built.size());
    // A guess that is too low fills the table, and the call starts again.
    lw_factorize_batch batch{seed, built.size(), random_() % distinct_, 0, codes.data(), true, 0, nullptr,
                             {}};
    relational::factorize<Probe>(queue_.get(), typename Probe::Keys(columns_of(built)), batch);

    std::map<u64, lw_i64> code_of;
    std::vector<u64> uniques;
    for (u64 row = 0; row < built.size(); ++row) {
      const auto [known, is_new] = code_of.emplace(built[row], code_of.size());
      require(codes[row] == known->second, "wrong answer: a code");
      if (is_new) uniques.push_back(built[row]);
      if (is_new) require(batch.first_rows[codes[row]] == lw_i64(row), "wrong answer: a first row");
    }
    require(batch.distinct == uniques.size(), "wrong answer: the number of keys");

    Pairs expected;
    for (u64 row = 0; row < probing.size(); ++row) {
      for (u64 other = 0; other < built.size(); ++other) {
        if (probing[row] == built[other]) expected.emplace_back(row, other);
      }
    }
    const lw_groups groups{scratch<u32>(uniques.size() + 1), scratch<u32>(built.size())};
    relational::group(queue_.get(), codes.data(), codes.size(), batch.distinct, batch.first_rows, groups);
    require(pairs_of({batch.table, columns_of(uniques)}, groups, probing) == expected,
            "wrong answer: the pairs");
  }

 private:
  // A thread claims 32 rows at a time.
  std::vector<u64> draw_keys() {
    std::vector<u64> keys(65 + random_() % 64);
    for (u64& key : keys) key = random_() % distinct_;
    return keys;
  }

  static lw_key_columns columns_of(const std::vector<u64>& keys) {
    const u32 number_bytes = kSame<Probe, relational::NarrowProbe> ? 8 : 0;
    return {keys.size(),
            1,
            {},
            {{{reinterpret_cast<u64>(keys.data()), 0, 8, keys.size()}, {}, number_bytes, false}}};
  }

  template <class T>
  u64 scratch(u64 count) {
    return reinterpret_cast<u64>(queue_.get().scratch<T>(count));
  }

  Pairs pairs_of(const lw_dictionary& dictionary, lw_groups groups, const std::vector<u64>& keys) {
    const Queue queue = queue_.get();
    const lw_matches matches{keys.size(), scratch<u32>(keys.size()), scratch<u64>(keys.size() + 1)};
    const u64 count = relational::match(
        queue, relational::lookup_in<Probe>(queue, dictionary, columns_of(keys)), groups, false, matches);
    std::vector<lw_i64> probing_rows(count), built_rows(count);
    if (count != 0)
      relational::write_pairs(queue, groups, matches, 0, count, probing_rows.data(), built_rows.data());
    Pairs pairs;
    for (u64 i = 0; i < count; ++i) pairs.emplace_back(probing_rows[i], built_rows[i]);
    return pairs;
  }

  std::mt19937_64 random_{seed};
  const u64 distinct_ = 8u << random_() % 5;
  TestQueue queue_;
};

}  // namespace harness
