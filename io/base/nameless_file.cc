#include "io/base/nameless_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "io/base/disk_watch.h"

namespace bsp::io {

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
