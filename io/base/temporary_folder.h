#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "io/base/descriptor.h"

namespace bsp::io {

// A private folder that is removed with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& parent = std::filesystem::temp_directory_path())
      : path_(parent + "/bsp-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw_errno("make a folder in", parent);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace bsp::io
