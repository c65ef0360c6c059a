#include <lanework/cuckoo/export.hpp>
#include <lanework/skiplist/export.hpp>
#include <lanework/slab/slab.hpp>
#include <lanework/tile/launch.hpp>
using namespace lanework;

// Both builds of this file go into one program. This namespace keeps their types apart.
namespace example::inline LW_BACKEND {

struct Finaliser {
  u64 seed;

  LW_DEVICE u64 operator()(u64 key) const {
    u64 bits = key ^ seed;
    bits = (bits ^ bits >> 33) * 0xff51afd7ed558ccd;
    bits = (bits ^ bits >> 33) * 0xc4ceb9fe1a85ec53;
    return bits ^ bits >> 33;
  }
};
LW_EXPORT_CUCKOO(finaliser_map, Finaliser, LW_WIDTHS(32, 32))

struct Metered {
  SlabRef slab;
  u64* taken;

  LW_DEVICE Handle allocate() const {
    const Handle handle = slab.allocate();
    if (handle != kNoHandle) atomic::add<Order::relaxed>(taken, 1);
    return handle;
  }
  LW_DEVICE void free(Handle handle) const { slab.free(handle); }
  LW_DEVICE void* address(Handle handle) const { return slab.address(handle); }
  LW_DEVICE u32* link(Handle handle) const { return slab.link(handle); }
};
LW_EXPORT_SKIPLIST(metered_list, Ascending, Metered)

void insert_each(Queue queue, SkipListWriteRef<u32, u32, Ascending, Metered> list, Span<const u32> keys) {
  for_each_solo(queue, keys.size, [=] LW_LAMBDA(Solo solo, u64 i) { list.insert(solo, keys[i], keys[i]); });
}
LW_EXPORT_FUNCTION(insert_each)

}  // namespace example::inline LW_BACKEND
