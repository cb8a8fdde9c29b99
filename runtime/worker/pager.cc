#include "runtime/worker/pager.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "io/base/spill.h"

namespace bsp::runtime {
namespace {

struct ArrayFinder final : detail::Writer {
  void write(const void* bytes, size_t size) override {
    detail::Mapping* mapping = detail::Mapping::of(bytes, size);
    if (mapping != nullptr) arrays.emplace_back(mapping, size);
    (mapping != nullptr ? paged : rest) += size;
  }

  std::vector<std::pair<detail::Mapping*, size_t>> arrays;
  uint64_t paged = 0;
  uint64_t rest = 1;  // So that something is charged.
};

}  // namespace

bool Pager::page_out(const detail::Value& value, uint64_t& charged) {
  ArrayFinder found;
  value.save(found);
  if (found.paged < found.rest) {
    release(charged);
    return false;
  }
  // To charge anew could lose the place to another thread.
  if (charged != found.rest && !budget_.charge(charged, found.rest)) return false;
  for (const auto& [mapping, bytes] : found.arrays) {
    const size_t size = mapping->size;
    if (mapping->is_on_disk) {
      madvise(mapping, size, MADV_DONTNEED);
    } else {
      move_to_disk(*mapping, bytes);
    }
  }
  return true;
}

// The file lasts until the vector unmaps it. It has all its blocks, as a full disk would be SIGBUS.
void Pager::move_to_disk(detail::Mapping& mapping, size_t array_bytes) try {
  const detail::Mapping head{mapping.seal, mapping.size, true};
  const auto file = io::make_nameless_file(folder_);
  errno = posix_fallocate(file.fd(), 0, static_cast<off_t>(head.size));
  if (errno != 0) io::throw_errno("write", folder_);
  file.write({reinterpret_cast<const char*>(&head), sizeof head});
  file.write({reinterpret_cast<const char*>(&mapping + 1), array_bytes});
  if (mmap(&mapping, head.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.fd(), 0) ==
      MAP_FAILED)
    io::throw_errno("map a file in", folder_);
  written_ += array_bytes;
} catch (const Error& error) {
  io::throw_spill_error(error);
}

}  // namespace bsp::runtime
