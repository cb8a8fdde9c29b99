#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/base/descriptor.h"

namespace bsp::io {

// A smaller payload is cheaper to copy than to share through memory.
inline constexpr size_t kMinSharedBytes = size_t{16} << 10;

// Bytes that are being put together. A large buffer lives in a memory file, so that processes on
// the same machine can read it where it lies.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  ~Buffer();

  void append(std::string_view bytes);
  // Appends bytes for the caller to write.
  char* extend(size_t size);
  void reserve(size_t capacity);
  void clear() { size_ = 0; }
  std::string_view bytes() const { return {data_, size_}; }
  size_t size() const { return size_; }

  // Empty while it is small. Its path is the file's name, which no other has.
  const Descriptor& file() const { return file_; }
  // A peer that we no longer hear may still be reading it, so it must never be written again.
  void retire() const { retired_ = true; }
  bool is_retired() const { return retired_; }

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  Descriptor file_;
  mutable std::atomic<bool> retired_ = false;
};

// Bytes that stay as they are while anybody holds them. So one broadcast is encoded once, and lives
// until every link has sent it.
class Payload {
 public:
  Payload(std::nullptr_t = nullptr) {}
  Payload(std::string_view bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}
  explicit Payload(const std::shared_ptr<const Buffer>& buffer)
      : bytes_(buffer->bytes()), owner_(buffer), buffer_(buffer.get()) {}
  static Payload of(std::string bytes) {
    const auto owner = std::make_shared<const std::string>(std::move(bytes));
    return {*owner, owner};
  }

  // For a callee: these bytes last only for the call, and it converts to false.
  static Payload borrowed(std::string_view bytes) { return {bytes, nullptr}; }

  // These bytes are a file's, mapped for one reading.
  static Payload briefly_mapped(std::string_view bytes, std::shared_ptr<const void> owner) {
    return {bytes, std::move(owner), true};
  }

  explicit operator bool() const { return owner_ != nullptr; }
  std::string_view operator*() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  // Cut off at the end.
  Payload part(size_t offset, size_t size) const {
    return {bytes_.substr(std::min(offset, bytes_.size()), size), owner_, is_briefly_mapped_};
  }
  // The reader has got past `part`, which therefore need not stay in this process's memory.
  void done_with(std::string_view part) const;
  // Null unless this is the whole of one.
  const Buffer* buffer() const { return buffer_; }

 private:
  Payload(std::string_view bytes, std::shared_ptr<const void> owner, bool is_briefly_mapped)
      : bytes_(bytes), owner_(std::move(owner)), is_briefly_mapped_(is_briefly_mapped) {}

  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
  const Buffer* buffer_ = nullptr;
  bool is_briefly_mapped_ = false;
};

// Makes one payload after another, in the same few buffers.
class PayloadMaker {
 public:
  // An empty buffer that nobody else holds.
  Buffer& start();
  Buffer& current() { return *current_; }
  Payload payload() const { return Payload(current_); }

 private:
  std::shared_ptr<Buffer> current_;
  std::vector<std::shared_ptr<Buffer>> all_;
};

}  // namespace bsp::io
