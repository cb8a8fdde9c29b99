#include "io/base/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "io/base/disk_watch.h"
#include "io/base/error.h"

namespace bsp::io {

void throw_errno(std::string_view action, std::string_view path) {
  // No retry can help with these two.
  const Status status =
      errno == ELOOP || errno == ENAMETOOLONG ? Status::kBadInput : Status::kUnavailable;
  const std::string cause = std::generic_category().message(errno);
  throw Error(status, "cannot {} {}: {}", action, path, cause);
}

Descriptor::~Descriptor() {
  if (fd_ < 0) return;
  // NFS writes back here.
  const DiskCall call("close", path_);
  ::close(fd_);
}

Descriptor Descriptor::open(const std::string& path, int flags, int mode) {
  const DiskCall call("open", path);
  const int fd = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (fd < 0) throw_errno("open", path);
  return {fd, path};
}

size_t Descriptor::read_at(uint64_t offset, std::span<char> into) const {
  const DiskCall call("read", path_, into.size());
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::pread(fd_, into.data() + done, into.size() - done, offset + done));
    if (count < 0) throw_errno("read", path_);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void Descriptor::write_at(uint64_t offset, std::string_view bytes) const {
  if (::lseek(fd_, offset, SEEK_SET) < 0) throw_errno("write", path_);
  write(bytes);
}

void Descriptor::write(std::string_view bytes) const {
  const DiskCall call("write", path_, bytes.size());
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd_, bytes.data(), bytes.size()));
    if (count < 0) throw_errno("write", path_);
    bytes.remove_prefix(count);
  }
}

void Descriptor::sync() const {
  const DiskCall call("sync", path_, std::max<off_t>(::lseek(fd_, 0, SEEK_CUR), 0));
  if (::fsync(fd_) != 0) throw_errno("sync", path_);
}

Descriptor make_nameless_file(const std::string& folder) {
  const DiskCall call("open", folder);
  int fd = ::open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  // NFS and most FUSE file systems. A kill between these two calls leaves an empty file.
  if (fd < 0 && errno == EOPNOTSUPP) {
    std::string name = folder + "/.bsp-XXXXXX";
    fd = ::mkostemp(name.data(), O_CLOEXEC);
    if (fd >= 0) ::unlink(name.c_str());
  }
  if (fd < 0) throw_errno("open", folder);
  return {fd, folder};
}

}  // namespace bsp::io
