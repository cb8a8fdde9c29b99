#pragma once

#include <sys/mman.h>

#include <string>
#include <string_view>

#include "io/base/descriptor.h"

namespace bsp::deploy {

// A file that needs no disk and leaves no trace. Its path works in this process, while it is open.
inline io::Descriptor memory_file(std::string_view bytes) {
  const int fd = memfd_create("bsp-run", MFD_CLOEXEC);
  if (fd < 0) io::throw_errno("make", "a file in memory");
  io::Descriptor file(fd, "/proc/self/fd/" + std::to_string(fd));
  file.write(bytes);
  return file;
}

}  // namespace bsp::deploy
