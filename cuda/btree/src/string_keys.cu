#include <lanework/btree/export.hpp>

LW_EXPORT_TABLES(
    lw_btree_strings,
    (lanework::btree::OfStrings<lanework::btree::PlainFunctions<lanework::SlabRef, lanework::EpochRef>>),
    LW_WIDTHS(128, 32), LW_WIDTHS(128, 64))
