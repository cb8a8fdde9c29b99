#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace bsp::io {

// Throws Error with Status::kUnavailable: "cannot ACTION PATH: <errno's text>".
[[noreturn]] void throw_errno(std::string_view action, std::string_view path);

// The one owner of a file descriptor. Its errors name the path.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(path_, other.path_);
    return *this;
  }
  ~Descriptor();

  static Descriptor open(const std::string& path, int flags, int mode = 0666);

  explicit operator bool() const { return fd_ >= 0; }
  int fd() const { return fd_; }
  const std::string& path() const { return path_; }

  size_t read_at(uint64_t offset, std::span<char> into) const;
  void write_at(uint64_t offset, std::string_view bytes) const;
  void write(std::string_view bytes) const;
  void sync() const;

 private:
  int fd_ = -1;
  std::string path_;
};

// A new file in `folder`, open for reading and writing, that is gone once it is closed and
// unmapped.
Descriptor make_nameless_file(const std::string& folder);

}  // namespace bsp::io
