#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bsp::io {

class ObjectStore;

struct FileInfo {
  std::string name;  // Without its folder.
  bool is_folder = false;
  uint64_t size = 0;
  std::string version;  // Changes whenever the content does.
};

class FileReader {
 public:
  virtual ~FileReader() = default;
  virtual FileInfo info() = 0;
  // Fills `into`, or less of it at the end of the file. Returns the bytes read.
  virtual size_t read(uint64_t offset, std::span<char> into) = 0;
  // The coming reads go through this range, so a distant store may fetch its pieces at once.
  virtual void will_read(uint64_t /*begin*/, uint64_t /*end*/) {}
};

class FileWriter {
 public:
  virtual ~FileWriter() = default;
  // On a mounted file system readers see the bytes at once; elsewhere, only after sync().
  virtual void append(std::string_view bytes) = 0;
  // The file and its name now outlive the machine. Nothing may be appended afterwards.
  virtual void sync() = 0;
};

// Files that every process of a job reaches. Calls block, may come from any thread, and throw
// Error with Status::kUnavailable.
class Storage {
 public:
  enum class IfPresent { kReplace, kKeep };

  virtual ~Storage() = default;

  virtual std::optional<FileInfo> stat(const std::string& path) = 0;
  // Sorted by name; empty if there is no such folder.
  virtual std::vector<FileInfo> list(const std::string& folder) = 0;
  // Null if there is no such file.
  virtual std::unique_ptr<FileReader> open(const std::string& path) = 0;
  // Spares a request where the file has been `seen` before. If it has changed since, either info()
  // says so or read() throws Error with Status::kBadInput.
  virtual std::unique_ptr<FileReader> reopen(const std::string& path, const FileInfo& /*seen*/) {
    return open(path);
  }
  // Never makes the folder, so that a stale process cannot bring a removed one back.
  virtual std::unique_ptr<FileWriter> create(const std::string& path) = 0;
  // Nor does this make the parent. A folder that is there already is no error.
  virtual void make_folder(const std::string& path) = 0;
  virtual void make_folders(const std::string& path);
  // Keeps other users out, where the store has modes.
  virtual void make_private(const std::string& /*folder*/) {}
  // Atomic, except in an object store. False if `from` or the folder of `to` is gone, or if `to` is
  // present and kept.
  virtual bool move(const std::string& from, const std::string& to, IfPresent if_present) = 0;
  // Makes the moves into a folder durable.
  virtual void sync_folder(const std::string& path) = 0;
  // Removes a file, or a folder with all that it holds. Absence is no error.
  virtual void remove(const std::string& path) = 0;
  virtual void remove_if_empty(const std::string& folder) = 0;
  // The store that holds this path, if it is one without renames.
  virtual ObjectStore* object_store(const std::string& /*path*/) { return nullptr; }

  std::optional<std::string> read_all(const std::string& path);
  // Creates, fills and syncs.
  void write_all(const std::string& path, std::string_view bytes);
};

// For files that are this machine's by their nature.
Storage& local_storage();
// For whatever a user names: each call goes to the store that its path or URL is in.
Storage& any_storage();

}  // namespace bsp::io
