#include "io/net/shared_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "io/net/pipeline.h"

namespace bsp::io {

SharedFile SharedFile::of(const Buffer& buffer) {
  static const pid_t self = getpid();
  SharedFile file{self, buffer.file().fd(), buffer.size()};
  buffer.file().path().copy(file.name.data(), file.name.size() - 1);
  return file;
}

SharedFile SharedFile::take_from(std::string_view& header) {
  SharedFile file;
  if (header.size() < sizeof file) throw ProtocolError("a file's name is cut short");
  std::memcpy(&file, header.data() + header.size() - sizeof file, sizeof file);
  header.remove_suffix(sizeof file);
  file.name.back() = '\0';
  return file;
}

// On another machine, that process and descriptor are anything at all, so the name is checked
// before opening. It is checked again afterwards, since the descriptor may have been reused.
Descriptor SharedFile::open(int flags) const {
  const auto leads_there = [this](const std::string& link) {
    std::array<char, 64> target{};
    return readlink(link.c_str(), target.data(), target.size() - 1) > 0 &&
           target.data() == fmt::format("/memfd:{} (deleted)", name.data());
  };
  const std::string link = fmt::format("/proc/{}/fd/{}", pid, fd);
  if (!leads_there(link)) return {};
  Descriptor file(::open(link.c_str(), flags | O_CLOEXEC | O_NONBLOCK), link);
  if (!file || !leads_there(fmt::format("/proc/self/fd/{}", file.fd()))) return {};
  return static_cast<uint64_t>(lseek(file.fd(), 0, SEEK_END)) >= size ? std::move(file)
                                                                      : Descriptor();
}

Mapping::Mapping(const SharedFile& file, bool writable) : file_(file) {
  const Descriptor opened = file.open(writable ? O_RDWR : O_RDONLY);
  if (!opened) return;
  void* mapped =
      mmap(nullptr, file.size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, opened.fd(), 0);
  if (mapped != MAP_FAILED) data_ = static_cast<char*>(mapped);
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, file_.size);
}

}  // namespace bsp::io
