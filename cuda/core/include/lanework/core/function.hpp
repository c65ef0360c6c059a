// Offers host functions to Rust's `import_functions!`. Not for NVRTC.
#pragma once

#include <lanework/core/queue.hpp>
#include <type_traits>
#include <utility>

namespace lanework::inline LW_BACKEND {

// An array in device memory. Rust's `View<T>` arrives as a `Span<const T>`, and `Output<T>` as a `Span<T>`.
template <class T>
struct Span {
  T* data;
  u64 size;

  LW_DEVICE T& operator[](u64 i) const { return data[i]; }
};

namespace detail {

template <auto Function>
class Exported;

template <class... Args, void (*Function)(Queue, Args...)>
class Exported<Function> {
  static_assert((std::is_trivially_copyable_v<Args> && ...),
                "an exported function takes plain data, by value");

  template <size_t... I>
  static lw_failure unpack(const lw_queue* queue, [[maybe_unused]] const void* const* arguments,
                           std::index_sequence<I...>) {
    return Entry<Function>::call(queue, *static_cast<const Args*>(arguments[I])...);
  }

  static lw_failure call(const lw_queue* queue, const void* const* arguments) {
    return unpack(queue, arguments, std::index_sequence_for<Args...>{});
  }

  // An array can't be empty.
  static constexpr u64 kBytes[] = {sizeof(Args)..., 0};

 public:
  static constexpr lw_function kFunction = {call, kBytes, sizeof...(Args)};
};

}  // namespace detail
}  // namespace lanework::inline LW_BACKEND

// Exports `void name(Queue, ...)` to the Rust of the same crate.
#define LW_EXPORT_FUNCTION(name) \
  extern "C" const lw_function* LW_EXPORT(name)() { return &lanework::detail::Exported<name>::kFunction; }
