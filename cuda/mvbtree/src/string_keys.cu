#include <lanework/mvbtree/export.hpp>

LW_EXPORT_TABLES(
    lw_mvbtree_strings,
    (lanework::btree::OfStrings<lanework::btree::VersionedFunctions<lanework::SlabRef, lanework::EpochRef>>),
    LW_WIDTHS(128, 32), LW_WIDTHS(128, 64))
