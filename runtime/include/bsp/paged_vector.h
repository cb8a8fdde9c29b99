// A vector of numbers for data or a Shard of which a step touches little. Past --memory, a large
// one is not read and written whole in each step: it moves into a file, and is used where it lies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace bsp {
namespace detail {

// What stands in front of a large array, which has its pages to itself.
struct alignas(64) Mapping {
  // Null for any other array.
  static Mapping* of(const void* array, size_t bytes);

  uintptr_t seal;
  size_t size;  // With this.
  bool is_on_disk;
};

void* allocate_pages(size_t bytes);
void free_pages(void* array, size_t bytes);

// Large arrays get huge pages, since at random rows the page tables cost more than the rows do. And
// what a growing one leaves behind goes back to the system.
template <class T>
struct PageAllocator {
  using value_type = T;

  T* allocate(size_t count) { return static_cast<T*>(allocate_pages(count * sizeof(T))); }
  void deallocate(T* array, size_t count) { free_pages(array, count * sizeof(T)); }
  bool operator==(const PageAllocator&) const = default;
};

}  // namespace detail

template <class T>
using PagedVector = std::vector<T, detail::PageAllocator<T>>;

}  // namespace bsp
