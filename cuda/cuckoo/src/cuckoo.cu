#include <lanework/cuckoo/export.hpp>

LW_EXPORT_CUCKOO(lw_cuckoo, lanework::Mixer, LW_ALL_WIDTHS, LW_WIDTHS(32, 0), LW_WIDTHS(64, 0))
LW_EXPORT_CUCKOO_INDEX(lw_cuckoo_index, lanework::ByteStringsRef)
