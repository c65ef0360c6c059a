// Combines a mixed batch's writes to the same key. They would otherwise queue for its leaf's lock, and a hot
// key would set the pace of the whole batch.
//
// A sample from all over the batch fills a small table, so a hot key gets an entry wherever its writes are.
// Of a batch's inserts or erases of one key, the one with the entry leads, and the others are its followers.
// Only the leader touches the tree. Its followers take effect at the same instant: erases just after it, and
// inserts just before it, each replacing the value of the one before. A key with no entry has no followers.
#pragma once

#include <lanework/btree/batch/common.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
class DuplicateWrites {
  using V = typename Tree::Value;

 public:
  // Every call does nothing unless `pays` is set.
  DuplicateWrites(Queue queue, Batch<Tree> batch, u8* progress, V* answers, bool pays)
      : batch_(batch), progress_(progress), answers_(answers) {
    if (!pays || batch.count > kMax<u32>) return;
    stride_ = static_cast<u32>(divide_up(batch.count, kMostSamples));
    size_ = static_cast<u32>(power_of_two_from(4 * samples()));
    entries_ = queue.scratch<Entry>(size_);
    before_ = queue.scratch<u32>(batch.count + 1);
  }

  // A barrier must part this from `take_out`.
  LW_DEVICE void clear(Grid grid) const {
    if (size_ == 0) return;
    grid.each(size_, [&](u64 entry) { entries_[entry] = {}; });
    grid.once([&] { has_followers() = 0; });
  }

  // Before the round: takes the followers out of it.
  LW_DEVICE void take_out(Grid grid) const {
    if (size_ == 0) return;
    grid.each(samples(), [&](u64 sample) { nominate(sample); });
    grid.sync();
    grid.each(batch_.count, [&](u64 i) { detect(i); });
  }

  // After the round. It ends with a barrier, if it does anything.
  LW_DEVICE void answer_all(Grid grid, u64* refusals) const {
    if (size_ == 0 || !has_followers()) return;
    grid.each(batch_.count, [&](u64 i) { answer(i, refusals); });
    grid.sync();
    grid.each(size_, [&](u64 entry) { answer_leader(entry); });
    grid.sync();
  }

 private:
  LW_ANYWHERE u32 samples() const { return static_cast<u32>(divide_up(batch_.count, stride_)); }
  LW_DEVICE u32& has_followers() const { return before_[batch_.count]; }

  // Makes one operation of each stride a leader, unless its key has one. Its place in the stride varies, so
  // that a pattern in the batch can't hide a key.
  LW_DEVICE void nominate(u64 sample) const {
    const u64 i = sample * stride_ + upper(sample * kGolden) % stride_;
    if (i >= batch_.count || !is_write(i)) return;
    search(i, [&](Entry& entry, u64 own) {
      const u64 leader = atomic::load_hint(&entry.leader);
      return leader != 0 ? leader : atomic::compare_and_swap<Order::relaxed>(&entry.leader, 0, own);
    });
  }

  LW_DEVICE void detect(u64 i) const {
    Entry* entry = is_write(i) ? entry_of(i) : nullptr;
    if (entry == nullptr || lower(entry->leader) == i + 1) return;
    before_[i] = atomic::exchange<Order::relaxed>(&entry->last_follower, static_cast<u32>(i) + 1);
    progress_[i] = kFollows;
    if (before_[i] == 0) atomic::store<Order::relaxed>(&has_followers(), 1);
  }

  // The follower of a leader that found no room is refused too.
  LW_DEVICE void answer(u64 i, u64* refusals) const {
    if (progress_[i] != kFollows) return;
    const u32 leader = lower(entry_of(i)->leader) - 1;
    if (progress_[leader] == LW_PROGRESS_PENDING) {
      progress_[i] = LW_PROGRESS_PENDING;
      count_together<Order::relaxed, 1>(refusals);
    } else if (batch_.kinds[i] == LW_OP_ERASE) {
      progress_[i] = LW_PROGRESS_ABSENT;
    } else if (before_[i] == 0) {
      progress_[i] = progress_[leader];
      answers_[i] = answers_[leader];
    } else {
      replaced(i, before_[i] - 1);
    }
  }

  // After `answer`, which gave what an insert's leader found to its first follower.
  LW_DEVICE void answer_leader(u64 number) const {
    const Entry entry = entries_[number];
    const u32 leader = lower(entry.leader) - 1;
    if (entry.last_follower != 0 && batch_.kinds[leader] == LW_OP_INSERT &&
        progress_[leader] != LW_PROGRESS_PENDING)
      replaced(leader, entry.last_follower - 1);
  }

  static constexpr u8 kFollows = LW_PROGRESS_PRESENT + 1;
  static constexpr u64 kMostSamples = 1 << 17;
  static constexpr u32 kProbes = 16;
  static constexpr u64 kGolden = 0x9e3779b97f4a7c15;

  // Operations count from 1 here.
  struct Entry {
    u64 leader;  // its position, under 32 bits of its hash
    u32 last_follower;
  };

  static LW_DEVICE u64 digest(u64 key) { return key; }
  template <WideWord K>
  static LW_DEVICE u64 digest(K key) {
    return key.digest();
  }

  LW_DEVICE bool is_write(u64 i) const {
    return batch_.kinds[i] == LW_OP_INSERT || batch_.kinds[i] == LW_OP_ERASE;
  }

  // The entry of an operation's key and kind, or null. The search ends where `leader_in` gives zero.
  template <class LeaderIn>
  LW_DEVICE Entry* search(u64 i, LeaderIn leader_in) const {
    const auto key = batch_.keys[i];
    const u64 bits = digest(key), mixed = ((bits ^ bits >> 32) * 2 + batch_.kinds[i]) * kGolden;
    const u64 own = pack(lower(mixed) ^ upper(mixed), static_cast<u32>(i) + 1);
    const u32 home = upper(u64{upper(mixed)} * size_);
    for (u32 probe = 0; probe < kProbes; ++probe) {
      Entry& entry = entries_[(home + probe) & (size_ - 1)];
      const u64 leader = leader_in(entry, own);
      if (leader == 0) break;
      const u32 first = lower(leader) - 1;
      if (upper(leader) == upper(own) && batch_.keys[first] == key && batch_.kinds[first] == batch_.kinds[i])
        return &entry;
    }
    return nullptr;
  }

  LW_DEVICE Entry* entry_of(u64 i) const {
    return search(i, [](const Entry& entry, u64) { return entry.leader; });
  }

  LW_DEVICE void replaced(u64 i, u32 earlier) const {
    progress_[i] = LW_PROGRESS_PRESENT;
    answers_[i] = batch_.values[earlier];
  }

  Batch<Tree> batch_;
  u8* progress_;
  V* answers_;
  u32 stride_ = 1;
  u32 size_ = 0;
  Entry* entries_ = nullptr;
  u32* before_ = nullptr;  // for each follower, the one before it
};

}  // namespace lanework::inline LW_BACKEND::btree
