#include <lanework/cuckoo/export.hpp>
#include <lanework/vector/detail/ids.hpp>

LW_EXPORT_CUCKOO_INDEX(lw_vector_id_index, lanework::vector::Ids)
