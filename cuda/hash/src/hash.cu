#include <lanework/hash/abi.h>

#include <lanework/core/queue.hpp>
#include <lanework/hash/mixer.hpp>
#include <lanework/hash/murmur3.hpp>
#include <lanework/hash/xxhash.hpp>

namespace lanework::inline LW_BACKEND::detail {

// The kernels' names.
struct HashKeys;
struct HashStrings;

template <class H, class Hash>
void hash_keys(Queue queue, u64 seed, const void* keys, u32 key_bytes, u64 count, void* hashes) {
  const H hasher(static_cast<Hash>(seed));
  queue.for_each<HashKeys>(count, [=] LW_LAMBDA(u64 i) {
    static_cast<Hash*>(hashes)[i] =
        key_bytes == 4 ? hasher(static_cast<const u32*>(keys)[i]) : hasher(static_cast<const u64*>(keys)[i]);
  });
}

template <class H, class Hash>
void hash_strings(Queue queue, u64 seed, const void* ref, void* hashes) {
  const H hasher(static_cast<Hash>(seed));
  const auto strings = *static_cast<const ByteStringsRef*>(ref);
  queue.for_each<HashStrings>(strings.size(),
                              [=] LW_LAMBDA(u64 i) { static_cast<Hash*>(hashes)[i] = hasher(strings[i]); });
}

// Each function's seed is as wide as its hashes.
template <Hasher H, Word Hash>
constexpr lw_hash_functions hash_functions() {
  lw_hash_functions functions{};
  functions.of_keys = Entry<hash_keys<H, Hash>>::call;
  if constexpr (!kSame<H, Mixer>) functions.of_strings = Entry<hash_strings<H, Hash>>::call;
#if !LW_CUDA
  functions.of_key = [](u64 seed, u64 key, u32 key_bytes) -> u64 {
    const H hasher(static_cast<Hash>(seed));
    return key_bytes == 4 ? hasher(static_cast<u32>(key)) : hasher(key);
  };
  if constexpr (!kSame<H, Mixer>) {
    functions.of_bytes = [](u64 seed, const u8* bytes, u64 size) -> u64 {
      return H(static_cast<Hash>(seed))(Bytes{bytes, size});
    };
  }
#endif
  return functions;
}

constexpr lw_hash_functions kHashFunctions[] = {hash_functions<Mixer, u64>(), hash_functions<XxHash32, u32>(),
                                                hash_functions<XxHash64, u64>(),
                                                hash_functions<Murmur3, u32>()};

}  // namespace lanework::inline LW_BACKEND::detail

const lw_hash_functions* LW_EXPORT(lw_hash)(lw_u32 function) {
  return &lanework::detail::kHashFunctions[function];
}
