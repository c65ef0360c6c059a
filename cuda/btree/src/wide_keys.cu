#include <lanework/btree/export.hpp>

LW_EXPORT_BTREE(lw_btree_wide, lanework::SlabRef, lanework::EpochRef, LW_WIDTHS(128, 32), LW_WIDTHS(128, 64))
