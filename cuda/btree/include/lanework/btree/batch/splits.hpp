// Posts a batch's splits to the inner nodes, in place and with no locks, one level in each step.
//
// A node that splits leaves a record with its run of new siblings, on a list whose head is its parent's
// claim. The first to come owns the parent, and merges the parent's entries with all those runs. The result
// may again be many nodes.
#pragma once

#include <lanework/btree/batch/few_entries.hpp>

namespace lanework::inline LW_BACKEND::btree {

// A tile writes up to this many pieces of a node in turn. More get a tile each, in a later step.
inline constexpr u32 kMostPiecesInTurn = 4;

// The splits of one level.
template <AnyWord K>
struct Splits {
  struct Record {
    K low;  // of the node that split
    u32 first, added;
    u32 earlier;  // the record before it on the list, counting from 1
    Handle parent;
  };

  // Up to `nodes` split, and add `added` more.
  Splits(Queue queue, u64 nodes, u64 added)
      : records(queue.scratch<Record>(lesser(nodes, added))),
        lows(queue.scratch<K>(added)),
        handles(queue.scratch<Handle>(added)) {}

  // One thread notes that a node of `level` gains siblings. Returns where in `lows` and `handles` they must
  // be put.
  template <class Tree>
  LW_DEVICE u32 announce(const Edit<Tree>& edit, u32 level, Handle parent, K low, u32 added) const {
    // Those that add equally many share an atomic.
    const Peers peers(lows + added);
    const u64 own = pack(1, added);
    const u64 first = peers.leads()
                          ? atomic::fetch_add<Order::relaxed>(edit.steps().splits + level, own * peers.size())
                          : 0;
    const u64 before = peers.from_leader(first) + own * peers.rank();
    const u32 earlier = atomic::exchange<Order::relaxed>(&edit.tree.note(parent)->claim, upper(before) + 1);
    records[upper(before)] = {low, lower(before), added, earlier, parent};
    return lower(before);
  }

  template <class Tree>
  LW_DEVICE void announce_one(const Edit<Tree>& edit, u32 level, Handle parent, K low, K separator,
                              Handle sibling) const {
    const u32 place = announce(edit, level, parent, low, 1);
    lows[place] = separator, handles[place] = sibling;
  }

  Record* records;
  K* lows;
  Handle* handles;
};

// A cursor over the siblings that the records on one list add.
template <AnyWord K>
class NewChildren {
 public:
  LW_DEVICE NewChildren(const Splits<K>& splits, u32 list) : splits_(&splits), next_(list) {
    if (list != 0) open_next();
  }

  LW_DEVICE bool is_done() const { return at_ == end_; }
  LW_DEVICE K key() const { return splits_->lows[at_]; }
  LW_DEVICE Handle value() const { return splits_->handles[at_]; }
  LW_DEVICE bool is_overridden() const { return false; }
  LW_DEVICE void advance() {
    if (++at_ == end_ && next_ != 0) open_next();
  }

  LW_DEVICE bool has_more_than(u32 most) const {
    u32 count = end_ - at_;
    LW_NO_UNROLL
    for (u32 number = next_; number != 0; number = splits_->records[number - 1].earlier)
      count += splits_->records[number - 1].added;
    return count > most;
  }

 private:
  LW_DEVICE void open_next() {
    const auto record = splits_->records[next_ - 1];
    at_ = record.first, end_ = at_ + record.added, next_ = record.earlier;
  }

  const Splits<K>* splits_;
  u32 next_, at_ = 0, end_ = 0;
};

// The splits whose pieces are written in a step of their own.
class LargeSplits {
 public:
  struct Split {
    Handle node;
    u32 first, added;  // as in its record
    // A leaf's keys and old entries. For an inner node, `begin` is its siblings' first ticket.
    u32 begin, end, kept;
    u32 pieces_before;
  };

  LargeSplits(Queue queue, u64 nodes, u64 added)
      : splits_(queue.scratch<Split>(lesser(nodes, added / kMostPiecesInTurn))) {}

  LW_DEVICE void add(u64* counter, Split split) const {
    const u64 before = atomic::fetch_add<Order::relaxed>(counter, pack(1, split.added));
    split.pieces_before = lower(before);
    splits_[upper(before)] = split;
  }

  // The split that adds the `nth` of all their pieces. `counted` is the counter's final value.
  LW_DEVICE Split of_piece(u64 counted, u64 nth) const {
    return splits_[partition_point(1, upper(counted),
                                   [&](u32 i) { return splits_[i].pieces_before <= nth; }) -
                   1];
  }

  // Calls `write(tile, split, piece)` for every piece. The first, which overwrites the old node, comes a step
  // after the others. It ends with a barrier.
  template <class Write>
  LW_DEVICE void write_pieces(Grid grid, u64 counted, Write write) const {
    LW_NO_UNROLL
    for (u32 is_last_step = 0; is_last_step < 2; ++is_last_step) {
      grid.each_tile(is_last_step ? upper(counted) : lower(counted), [&](Tile tile, u64 i) {
        const Split split = is_last_step ? splits_[i] : of_piece(counted, i);
        write(tile, split, is_last_step ? 0 : static_cast<u32>(i) - split.pieces_before + 1);
      });
      grid.sync();
    }
  }

 private:
  Split* splits_;
};

// An inner node's entries, each followed by the run of siblings that its child has gained. A lane writes the
// rows of its own four entries.
template <class Tree>
class GrownNode {
  using K = typename Tree::Key;
  using Stored = typename Tree::Inner::Stored;

 public:
  // Nearly full, as lookups go faster the more of the index fits in the cache.
  static constexpr u32 kFill = kMaxEntries - 1;

  LW_DEVICE GrownNode(Tile tile, const Tree& tree, const Splits<K>& below, Handle handle)
      : tree_(tree),
        below_(below),
        handle_(handle),
        old_(Tree::Inner::template load<Load::settled>(tile, tree.inner(handle))),
        rows_(old_.count()) {
    old_.for_slots(tile, [&](Lane lane, u32 slot, K&, Handle&) { runs_[lane].at[slot % 4] = {slot, 0, 0}; });
    LW_NO_UNROLL
    for (u32 number = tree.note(handle)->claim; number != 0;) {
      const auto record = below.records[number - 1];
      old_.for_slots(tile, [&](Lane lane, u32 slot, K& low, Handle&) {
        Run& run = runs_[lane].at[slot % 4];
        if (low > record.low) run.row += record.added;
        if (low == record.low) run.first = record.first, run.added = record.added;
      });
      rows_ += record.added;
      number = record.earlier;
    }
  }

  LW_DEVICE u32 added() const { return Pieces::needed_for(kMaxEntries, kFill, rows_) - 1; }
  LW_DEVICE K low(Tile tile) const { return old_.low(tile); }

  LW_DEVICE void write_piece(Tile tile, u32 level, const LargeSplits::Split& split, u32 piece,
                             const Splits<K>& out) {
    const Pieces pieces(rows_, split.added + 1);
    const u32 first_row = static_cast<u32>(pieces.first_row(piece)), count = pieces.rows_in(piece),
              old_count = old_.count();
    const Handle handle = piece == 0 ? handle_ : tree_.nth_inner(split.begin + piece - 1);
    const bool is_last = piece == split.added;
    const Handle next = is_last ? old_.next(tile) : tree_.nth_inner(split.begin + piece);
    const K old_high = old_.high(tile);
    Stored* node = tree_.inner(handle);
    tile.elect([&] {
      if (is_last) atomic::store_live(&node->key(Stored::kHighSlot), old_high);
      atomic::store_live(&node->value(Stored::kNextSlot), next);
      atomic::store_live(&node->value(Stored::kStatusSlot), Status(0).with_count(count).bits());
      tree_.note(handle)->level = level;
      tree_.note(handle)->claim = 0;
    });
    const auto set = [&](u32 slot, K low, Handle child) {
      atomic::store_live(&node->key(slot), low), atomic::store_live(&node->value(slot), child);
    };
    // The row after the last is the next piece's low fence.
    const auto put = [&](u32 slot, K low, Handle child) {
      if (slot == count) return atomic::store_live(&node->key(Stored::kHighSlot), low - 1);
      set(slot, low, child);
      if (slot != 0 || piece == 0) return;
      node->key(Stored::kLowSlot) = out.lows[split.first + piece - 1] = low;
      out.handles[split.first + piece - 1] = handle;
    };
    old_.for_slots(tile, [&](Lane lane, u32 slot, K& low, Handle& child) {
      if (slot >= count && slot < kMaxEntries) set(slot, kMax<K>, kNoHandle);
      if (slot >= old_count) return;
      const Run run = runs_[lane].at[slot % 4];
      if (run.row - first_row <= count) put(run.row - first_row, low, child);
      LW_NO_UNROLL
      for (u32 row = greater(run.row + 1, first_row); row <= lesser(run.row + run.added, first_row + count);
           ++row)
        put(row - first_row, below_.lows[run.first + row - run.row - 1],
            below_.handles[run.first + row - run.row - 1]);
    });
  }

 private:
  struct Run {
    u32 row;  // of the old entry that it follows
    u32 first, added;
  };
  struct FourRuns {
    Run at[4];
  };

  const Tree& tree_;
  const Splits<K>& below_;
  Handle handle_;
  typename Tree::Inner old_;
  Lanes<FourRuns> runs_;
  u32 rows_;
};

// The scratch memory for all levels.
template <class Tree>
struct IndexGrowth {
  using K = typename Tree::Key;

  // For a tree of up to `leaves`, which gains up to `added`.
  IndexGrowth(Queue queue, u64 leaves, u64 added)
      : of_even_levels(queue, leaves, added),
        of_odd_levels(queue, leaves, lesser(added, leaves + added / LW_LEAST_FANOUT)),
        large(queue, leaves, added) {}

  // The last steps before `Edit::finish`, after a barrier that follows the leaves' splits.
  LW_DEVICE void enter_new_leaves(Grid grid, const Edit<Tree>& edit) const {
    LW_NO_UNROLL
    for (u32 level = 1; level < LW_TREE_LEVELS; ++level) {
      const u64 of_below = edit.steps().splits[level - 1];
      if (of_below == 0 || (is_for_one_block(of_below) && !grid.narrow())) return;
      // Readers must see a new node before its handle, and one block's barrier orders nothing for others.
      if (edit.tree.history.has_readers()) atomic::fence_release();
      const Splits<K>&below = level % 2 ? of_even_levels : of_odd_levels,
            &own = level % 2 ? of_odd_levels : of_even_levels;
      grid.each_chosen(
          upper(of_below),
          [&](u32 i) { return Found<Handle>{below.records[i].earlier == 0, below.records[i].parent}; },
          [&](u32, Found<Handle> parent) { return enter_few(edit, level, parent, below, own); },
          [&](Tile tile, u32, Handle parent) { enter_many(tile, edit, level, parent, below, own); });
      grid.sync();
      if (const u64 counted = edit.steps().large_splits[level]) {
        large.write_pieces(grid, counted, [&](Tile tile, const LargeSplits::Split& split, u32 piece) {
          GrownNode<Tree>(tile, edit.tree, below, split.node).write_piece(tile, level, split, piece, own);
        });
      }
    }
  }

  Splits<K> of_even_levels, of_odd_levels;
  LargeSplits large;

 private:
  static LW_DEVICE bool is_for_one_block(u64 splits) {
    return upper(splits) <= kGridBlockThreads && lower(splits) <= 2 * kGridBlockThreads;
  }

  // For all of a warp's threads. Returns false, with nothing changed, if a parent's new children are too
  // many.
  static LW_DEVICE bool enter_few(const Edit<Tree>& edit, u32 level, Found<Handle> parent,
                                  const Splits<K>& below, const Splits<K>& own) {
    const Tree& tree = edit.tree;
    const u32 list = parent.found ? tree.note(parent.value)->claim : 0;
    auto node =
        load_if_any<typename Tree::Inner>(parent.found ? parent.value : kNoHandle, edit.inner_nodes());
    const NewChildren<K> children(below, list);
    const bool are_few = parent.found && !children.has_more_than(most_for_one_split(node));
    if (are_few) tree.note(parent.value)->claim = 0;
    insert_few(
        node, are_few ? parent.value : kNoHandle, children, edit.inner_nodes(), [&](K low, K separator) {
          const Handle sibling = tree.nth_inner(take_ticket<Order::relaxed>(&edit.shape().inner_nodes));
          tree.note(sibling)->level = level;
          own.announce_one(edit, level, find_inner(tree, level + 1, low), low, separator, sibling);
          return sibling;
        });
    return are_few;
  }

  LW_DEVICE void enter_many(Tile tile, const Edit<Tree>& edit, u32 level, Handle handle,
                            const Splits<K>& below, const Splits<K>& own) const {
    GrownNode<Tree> node(tile, edit.tree, below, handle);
    LargeSplits::Split split{handle, 0, node.added(), 0, 0, 0, 0};
    if (split.added != 0) {
      split.begin = tile.elect(
          [&] { return atomic::fetch_add<Order::relaxed>(&edit.shape().inner_nodes, split.added); });
      const K low = node.low(tile);
      split.first = tile.elect(
          [&] { return own.announce(edit, level, find_inner(edit.tree, level + 1, low), low, split.added); });
    }
    if (split.added >= kMostPiecesInTurn)
      return tile.elect([&] { large.add(edit.steps().large_splits + level, split); });
    LW_NO_UNROLL
    for (u32 piece = 0; piece <= split.added; ++piece) node.write_piece(tile, level, split, piece, own);
  }
};

}  // namespace lanework::inline LW_BACKEND::btree
