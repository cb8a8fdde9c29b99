#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "io/base/payload.h"

namespace bsp::io {

// Names a Buffer's memory file to another process. The file's name is random, so a peer that can
// open it has shown that it shares the machine and the user.
struct SharedFile {
  static SharedFile of(const Buffer& buffer);
  // From the end of a header. Throws ProtocolError.
  static SharedFile take_from(std::string_view& header);

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
  // Empty if it is not on this machine, or not ours, or gone.
  Descriptor open(int flags) const;

  int32_t pid = 0;
  int32_t fd = 0;
  uint64_t size = 0;
  std::array<char, 32> name{};
};

// The first `file.size` bytes of a peer's memory file, in this process.
class Mapping {
 public:
  Mapping(const SharedFile& file, bool writable);
  Mapping(const Mapping&) = delete;
  ~Mapping();

  // Null if the file could not be opened.
  char* data() const { return data_; }
  const SharedFile& file() const { return file_; }

 private:
  SharedFile file_;
  char* data_ = nullptr;
};

}  // namespace bsp::io
