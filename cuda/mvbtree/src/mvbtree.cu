#include <lanework/mvbtree/export.hpp>

LW_EXPORT_VERSIONED_BTREE(lw_mvbtree, lanework::SlabRef, lanework::EpochRef, LW_ALL_WIDTHS)
