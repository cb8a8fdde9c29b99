#pragma once

#include <memory>

#include "io/storage/storage.h"

namespace bsp::io {

// The most that S3 copies in one request.
inline constexpr uint64_t kLargestCopy = uint64_t{5} << 30;

// A store like S3: objects appear whole, every call sees the calls before it, and there are neither
// folders nor renames. Calls behave as those of Storage do.
class ObjectStore {
 public:
  enum class Reach {
    kChildren,    // Objects, and as folders the prefixes of those further down.
    kEverything,  // All objects below, named by their paths from the folder.
    kAny,         // At least one of those, if there is one.
  };

  virtual ~ObjectStore() = default;

  virtual std::optional<FileInfo> head(const std::string& path) = 0;
  virtual std::vector<FileInfo> list(const std::string& folder, Reach reach) = 0;
  virtual std::unique_ptr<FileReader> read(const std::string& path, const FileInfo& seen) = 0;
  virtual std::unique_ptr<FileWriter> write(const std::string& path) = 0;
  // False if `from` is gone.
  virtual bool copy(const std::string& from, const std::string& to) = 0;
  virtual void erase(const std::string& path) = 0;
  // Drops the parts that killed writers have left below a folder.
  virtual void abandon_uploads(const std::string& folder) = 0;

  // Erases `path` if the object `permit` is there; false if it is not. The store itself refuses the
  // erasure once a few seconds have passed since it showed the permit, however late the caller is.
  virtual bool erase_by_permit(const std::string& path, const std::string& permit) = 0;
  // Returns when no erasure can happen any more by a permit that was gone before this call.
  virtual void outwait_permits() = 0;
};

// Folders on top of an object store. Any prefix can be read as one; a folder that can be written to
// is marked by an empty object, so that a late writer can tell that it has been removed.
std::unique_ptr<Storage> with_folders(std::unique_ptr<ObjectStore> store);

}  // namespace bsp::io
