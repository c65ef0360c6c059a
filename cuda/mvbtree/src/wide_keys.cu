#include <lanework/mvbtree/export.hpp>

LW_EXPORT_VERSIONED_BTREE(lw_mvbtree_wide, lanework::SlabRef, lanework::EpochRef, LW_WIDTHS(128, 32),
                          LW_WIDTHS(128, 64))
