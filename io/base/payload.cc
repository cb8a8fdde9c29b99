#include "io/base/payload.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "io/base/crypto.h"

namespace bsp::io {
namespace {

// One being filled, one being sent and one being committed.
constexpr size_t kBuffersKept = 3;

}  // namespace

Buffer::~Buffer() {
  if (file_) {
    munmap(data_, capacity_);
  } else {
    std::free(data_);
  }
}

void Buffer::append(std::string_view bytes) {
  if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
}

char* Buffer::extend(size_t size) {
  // A little over, or the small field after a large array would double the buffer.
  if (const size_t needed = size_ + size; needed > capacity_)
    reserve(std::max(needed + needed / 64, 2 * capacity_));
  return data_ + std::exchange(size_, size_ + size);
}

void Buffer::reserve(size_t capacity) {
  if (capacity <= capacity_) return;
  Buffer grown;
  if (capacity >= kMinSharedBytes) {
    const std::string name = "bsp-" + to_hex(random_bytes(12));
    Descriptor file(memfd_create(name.c_str(), MFD_CLOEXEC), name);
    // A limit on file sizes applies to memory files too. Such a buffer is simply not shared.
    if (file && ftruncate(file.fd(), static_cast<off_t>(capacity)) == 0) {
      void* mapped = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0);
      if (mapped == MAP_FAILED) throw std::bad_alloc();
      grown.data_ = static_cast<char*>(mapped);
      grown.file_ = std::move(file);
    }
  }
  if (!grown.file_) grown.data_ = static_cast<char*>(std::malloc(capacity));
  if (grown.data_ == nullptr) throw std::bad_alloc();
  grown.capacity_ = capacity;
  if (size_ > 0) std::memcpy(grown.data_, data_, size_);
  std::swap(data_, grown.data_);
  std::swap(capacity_, grown.capacity_);
  std::swap(file_, grown.file_);
}

void Payload::done_with(std::string_view part) const {
  if (!is_briefly_mapped_ || part.empty()) return;
  static const size_t page = getpagesize();
  const size_t before = reinterpret_cast<uintptr_t>(part.data()) % page;
  madvise(const_cast<char*>(part.data()) - before, before + part.size(), MADV_DONTNEED);
}

Buffer& PayloadMaker::start() {
  current_ = nullptr;
  std::erase_if(all_, [](const auto& buffer) { return buffer->is_retired(); });
  auto unused =
      std::ranges::find_if(all_, [](const auto& buffer) { return buffer.use_count() == 1; });
  if (unused == all_.end()) {
    if (all_.size() == kBuffersKept) all_.erase(all_.begin());
    unused = all_.insert(all_.end(), std::make_shared<Buffer>());
  }
  current_ = *unused;
  current_->clear();
  return *current_;
}

}  // namespace bsp::io
