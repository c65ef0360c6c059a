// A B-link tree with snapshots, for use in kernels. Its refs have all the calls of
// <lanework/btree/btree.hpp>, with linearizable ranges, and can take and read snapshots. Compare Awad,
// Porumbescu and Owens, "A GPU Multiversion B-Tree" (2022).
#pragma once

#include <lanework/btree/btree.hpp>
#include <lanework/mvbtree/detail/history.hpp>

namespace lanework::inline LW_BACKEND {

// Names a snapshot. It comes from the host's scope, or from a snapshot taken in the kernel.
using SnapshotRef = btree::History::Moment;

namespace btree {

// All the reads, on one snapshot. It must not outlive the tree's ref.
template <OrderedKey K, Value V, class Tree, Phase P>
class SnapshotView : public Reads<SnapshotView<K, V, Tree, P>, K, V, P> {
 public:
  LW_DEVICE SnapshotView(const Tree& tree, SnapshotRef moment) : tree_(tree), moment_(moment) {}

  LW_DEVICE u64 version() const { return moment_.version(); }

  // Lets other tiles read this snapshot, for as long as it lasts.
  LW_DEVICE SnapshotRef share() const { return moment_; }

 protected:
  LW_DEVICE const Tree& tree() const { return tree_; }

 private:
  friend Reads<SnapshotView, K, V, P>;
  static constexpr bool kReadsPresent = false;
  LW_DEVICE SnapshotRef moment() const { return moment_; }

  const Tree& tree_;
  SnapshotRef moment_;
};

// A snapshot that ends with its scope. While any is open, no retired version is freed, so keep it short.
template <OrderedKey K, Value V, class Tree, TileLike T>
class PinnedSnapshot : public SnapshotView<K, V, Tree, Phase::concurrent> {
 public:
  LW_DEVICE PinnedSnapshot(const Tree& tree, SnapshotRef moment, u32 pin)
      : SnapshotView<K, V, Tree, Phase::concurrent>(tree, moment), pin_(pin) {}
  LW_DEVICE ~PinnedSnapshot() { this->tree().history.close_snapshot({}, this->tree_for(T{}), pin_); }
  PinnedSnapshot(const PinnedSnapshot&) = delete;
  PinnedSnapshot& operator=(const PinnedSnapshot&) = delete;

 private:
  u32 pin_;
};

template <OrderedKey K, Value V, class A, class R, Phase P>
class VersionedRef : public Ref<K, V, History, A, R, P> {
  using Base = Ref<K, V, History, A, R, P>;

 public:
  using Base::Base;
  using typename Base::Parts;

  LW_DEVICE SnapshotView<K, V, Parts, P> at(SnapshotRef snapshot) const { return {this->tree(), snapshot}; }

  template <TileLike T>
  LW_DEVICE PinnedSnapshot<K, V, Parts, T> snapshot(T tile) const
    requires(P == Phase::concurrent)
  {
    u32 pin;
    const SnapshotRef moment = this->tree().history.open_snapshot({}, this->tree_for(tile), pin);
    return {this->tree(), moment, pin};
  }

  // Takes a snapshot that outlives the kernel: the host gets it when the scope ends. Fails once as many have
  // been kept as the scope made room for.
  template <TileLike T>
  LW_DEVICE Found<SnapshotRef> keep_snapshot(T tile) const
    requires(P == Phase::concurrent)
  {
    const Found<u64> kept = this->tree().history.keep_snapshot({}, this->tree_for(tile));
    return {kept.found,
            kept.found ? SnapshotRef({kept.value, 0, 0, 0, LW_MOMENT_HELD}) : SnapshotRef::present()};
  }
};

}  // namespace btree

template <OrderedKey K, Value V, Allocator A = SlabRef, Reclaimer<A> R = EpochRef>
using VersionedBTreeReadRef = btree::VersionedRef<K, V, A, R, Phase::read>;

template <OrderedKey K, Value V, Allocator A = SlabRef, Reclaimer<A> R = EpochRef>
using VersionedBTreeWriteRef = btree::VersionedRef<K, V, A, R, Phase::concurrent>;

}  // namespace lanework::inline LW_BACKEND
