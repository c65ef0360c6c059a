// Groups a batch of writes by leaf: by claims where the keys are few, and otherwise by sorting them.
#pragma once

#include <lanework/btree/batch/leaf_claims.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
class Grouping {
  using K = typename Tree::Key;
  using V = typename Tree::Value;

 public:
  // A batch that is known to ascend, or that `presorted` has, needs no scratch memory.
  Grouping(Queue queue, Batch<Tree> input, lw_sorted_batch presorted, bool is_known_to_ascend)
      : batch(input),
        claims(queue, may_claim(input, presorted) && !is_known_to_ascend ? input.count : 0),
        presorted_(presorted),
        is_known_to_ascend_(is_known_to_ascend),
        listed_(TaggedColumns<K>::in_scratch(queue, presorted.keys || is_known_to_ascend ? 0 : input.count)),
        spare_(TaggedColumns<K>::in_scratch(queue, presorted.keys || is_known_to_ascend ? 0 : input.count)),
        room_(queue.scratch<ScanScratch>(1)) {}

  static bool may_claim(const Batch<Tree>& input, const lw_sorted_batch& presorted) {
    return !presorted.keys && input.count <= kMostClaims;
  }

  // From a few keys at irregular places, as batches are often interleaved runs.
  LW_DEVICE bool seems_to_ascend() const {
    constexpr u32 kLeastKeys = 16;
    if (batch.count < kLeastKeys) return false;
    const auto sample = [&](u64 n) {
      return batch.key(batch.count * (n * 0x1f3779b9 + n * n * 0x1337f) >> 32);
    };
    bool ascends = true;
    LW_UNROLL
    for (u32 n = 1; n < 8; ++n) ascends &= sample(n - 1) < sample(n);
    return ascends;
  }

  // Returns the keys that are grouped by sorting. Sets `has_claims` if the others have claimed their leaves,
  // and clears `may_ascend` if it finds that they don't.
  LW_DEVICE SortedBatch<Tree> run(Grid grid, const Edit<Tree>& edit, bool& may_ascend,
                                  bool& has_claims) const {
    const KeyOrder<K> stored({0, 0});
    const u32 count = static_cast<u32>(batch.count);
    if (presorted_.keys) return SortedBatch<Tree>::of(presorted_, batch);
    // A rebuild says nothing about the user's next batch.
    may_ascend = may_ascend && !is_known_to_ascend_ && ascends(grid, edit);
    if (is_known_to_ascend_ || may_ascend) return {batch.keys, nullptr, batch.values, count, batch.order};

    u32 listed = 0;
    // With many keys for each leaf, nearly all would be crowded.
    has_claims = count / 4 <= edit.shape().leaves && count <= kMostClaims;
    if (has_claims) {
      claims.claim(grid, edit, batch);
      if (edit.steps().has_crowded_leaf) listed = claims.list_crowded(grid, edit, batch, listed_);
    } else {
      grid.each(listed = count,
                [&](u64 i) { listed_.put(static_cast<u32>(i), {batch.key(i), static_cast<u32>(i)}); });
      grid.sync();
    }
    if (listed == 0) return {nullptr, nullptr, nullptr, 0, stored};
    const TaggedColumns<K> sorted = sort_in_grid(grid, listed_, spare_, listed);
    if (!batch.values) return {sorted.keys, nullptr, nullptr, listed, stored};
    const TaggedColumns<K> distinct = sorted.keys == listed_.keys ? spare_ : listed_;
    return {distinct.keys, distinct.tags, batch.values,
            keep_last_of_equal(grid, room_, sorted, listed, distinct), stored};
  }

  Batch<Tree> batch;
  LeafClaims<Tree> claims;

 private:
  static constexpr u32 kMostClaims = LeafClaims<Tree>::kLongestBatch;

  LW_DEVICE bool ascends(Grid grid, const Edit<Tree>& edit) const {
    u32* is_unsorted = &edit.steps().is_unsorted;
    grid.each(batch.count - 1, [&](u64 i) {
      if (batch.key(i) >= batch.key(i + 1) && atomic::load_hint(is_unsorted) == 0)
        atomic::store<Order::relaxed>(is_unsorted, 1);
    });
    grid.sync();
    return *is_unsorted == 0;
  }

  lw_sorted_batch presorted_;
  bool is_known_to_ascend_;
  TaggedColumns<K> listed_, spare_;
  ScanScratch* room_;
};

// A cursor over the keys of one leaf, which are a claim's list or a run of the sorted keys.
template <class Tree>
class LeafKeys {
  using K = typename Tree::Key;

 public:
  // `latest` is the head of the list, or 0 for the run from `begin` that goes up to the fence `high`.
  LW_DEVICE LeafKeys(const Grouping<Tree>& grouping, const SortedBatch<Tree>& sorted, u32 latest, u32 begin,
                     K high)
      : grouping_(&grouping),
        sorted_(&sorted),
        latest_(latest),
        at_(latest != 0 ? latest : begin + 1),
        high_(high) {}

  LW_DEVICE bool is_done() const { return at_ == 0; }
  LW_DEVICE K key() const { return is_list() ? batch().key(at_ - 1) : sorted_->key(at_ - 1); }
  LW_DEVICE auto value() const { return is_list() ? batch().values[at_ - 1] : sorted_->value(at_ - 1); }
  LW_DEVICE void advance() { at_ = is_list() ? grouping_->claims.after(at_) : is_in_run(at_) ? at_ + 1 : 0; }

  // A list has at most `LeafClaims::kMostKeys`, and for a list `most` must be no less.
  LW_DEVICE bool has_more_than(u32 most) const { return !is_list() && is_in_run(u64{at_} - 1 + most); }

  // Whether the batch has this key again, later.
  LW_DEVICE bool is_overridden() const {
    bool has_later = false;
    LW_NO_UNROLL
    for (u32 other = latest_; other != 0; other = grouping_->claims.after(other))
      has_later |= other > at_ && batch().keys[other - 1] == batch().keys[at_ - 1];
    return has_later;
  }

 private:
  LW_DEVICE const Batch<Tree>& batch() const { return grouping_->batch; }
  LW_DEVICE bool is_list() const { return latest_ != 0; }
  LW_DEVICE bool is_in_run(u64 i) const {
    return i < sorted_->count && sorted_->key(static_cast<u32>(i)) <= high_;
  }

  const Grouping<Tree>* grouping_;
  const SortedBatch<Tree>* sorted_;
  u32 latest_, at_;  // positions, counting from 1
  K high_;
};

}  // namespace lanework::inline LW_BACKEND::btree
