#include <lanework/btree/export.hpp>

LW_EXPORT_BTREE(lw_btree, lanework::SlabRef, lanework::EpochRef, LW_ALL_WIDTHS)
