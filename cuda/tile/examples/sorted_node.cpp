// Tiles insert into one shared node under its lock, and one reads it back. A C++ compiler builds this for the
// CPU, and `nvcc -x cu --extended-lambda` for a GPU.
#include <cstdio>
#include <lanework/tile/launch.hpp>
#include <lanework/tile/node_lock.hpp>

using namespace lanework;
using Image = NodeImage<u32, u32>;

struct Shared {
  Image::Stored node;
  u32 square_of_seven;
};

int main() {
#if LW_CUDA
  Shared* shared;
  check(cudaMalloc(&shared, sizeof *shared));
#else
  Shared memory, *shared = &memory;
#endif
  const Queue queue({});
  for_each_tile(queue, 1, [=] LW_LAMBDA(Tile tile, u64) {
    Image::empty(tile, 0, kMax<u32>, kNoHandle).store_private(tile, &shared->node);
  });
  for_each_tile(queue, Image::kCapacity, [=] LW_LAMBDA(Tile tile, u64 i) {
    const u32 key = static_cast<u32>(Image::kCapacity - i);
    modify_locked<Image>(tile, &shared->node, [&](Image& node) {
      node.insert(tile, node.search(tile, key).slot, key, key * key);
      return true;
    });
  });
  for_each_tile(queue, 1, [=] LW_LAMBDA(Tile tile, u64) {
    const u32 square = read_validated<Image>(tile, &shared->node).find(tile, 7).value;
    tile.elect([&] { shared->square_of_seven = square; });
  });
  const u32 square = queue.read(&shared->square_of_seven);
  std::printf("The node maps 7 to %u.\n", square);
  return square == 49 ? 0 : 1;
}
