#include "bsp/paged_vector.h"

#include <sys/mman.h>

#include <new>

namespace bsp::detail {
namespace {

constexpr size_t kMinMappedBytes = 128 << 10;
constexpr size_t kSmallestPage = 4 << 10;
constexpr size_t kHugePage = 2 << 20;

uintptr_t seal_for(const void* mapping) {
  return reinterpret_cast<uintptr_t>(mapping) ^ 0xb5b0'9a6e'd7ec'70f1;
}

// Linux aligns a mapping for huge pages if its size is a multiple of theirs.
size_t mapped_size(size_t bytes) {
  bytes += sizeof(Mapping);
  return bytes < kHugePage ? bytes : (bytes + kHugePage - 1) / kHugePage * kHugePage;
}

}  // namespace

// The runtime sees an app's arrays only as addresses. This looks in front of one, within its page.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] Mapping* Mapping::of(const void* array,
                                                                           size_t bytes) {
  if (bytes < kMinMappedBytes ||
      reinterpret_cast<uintptr_t>(array) % kSmallestPage != sizeof(Mapping))
    return nullptr;
  Mapping* mapping = static_cast<Mapping*>(const_cast<void*>(array)) - 1;
  return mapping->seal == seal_for(mapping) ? mapping : nullptr;
}

void* allocate_pages(size_t bytes) {
  if (bytes < kMinMappedBytes) return ::operator new(bytes);
  const size_t size = mapped_size(bytes);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  // A vector's second half may stay empty, and a small one cannot spare a huge page for that.
  madvise(start, bytes < 16 * kHugePage ? bytes / 2 : bytes, MADV_HUGEPAGE);
  return new (start) Mapping{seal_for(start), size, false} + 1;
}

void free_pages(void* array, size_t bytes) {
  if (bytes < kMinMappedBytes) return ::operator delete(array);
  munmap(static_cast<Mapping*>(array) - 1, mapped_size(bytes));
}

}  // namespace bsp::detail
