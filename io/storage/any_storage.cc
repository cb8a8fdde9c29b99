#include <atomic>
#include <shared_mutex>
#include <tuple>

#include "io/base/error.h"
#include "io/base/installation.h"
#include "io/storage/location.h"
#include "io/storage/remote_module.h"

namespace bsp::io {
namespace {

std::atomic<std::chrono::microseconds> storage_timeout{std::chrono::seconds(8)};

Storage& remote_storage(const std::string& url) {
  static const auto kStorageAt =
      module_entry<decltype(bsp_storage_at)>("remote-storage", "bsp_storage_at", "use S3 or HDFS");
  return *kStorageAt(url, storage_timeout);
}

// Each remote write holds a share.
std::shared_timed_mutex writes;

class RemoteWriter final : public FileWriter {
 public:
  explicit RemoteWriter(std::unique_ptr<FileWriter> file) : file_(std::move(file)) {}

  void append(std::string_view bytes) override { file_->append(bytes); }
  void sync() override {
    const std::shared_lock share(writes);
    file_->sync();
  }

 private:
  std::unique_ptr<FileWriter> file_;
};

class AnyStorage final : public Storage {
 public:
  using Path = const std::string&;

  std::optional<FileInfo> stat(Path path) override { return at(path).stat(path); }
  std::vector<FileInfo> list(Path folder) override { return at(folder).list(folder); }
  std::unique_ptr<FileReader> open(Path path) override { return at(path).open(path); }
  std::unique_ptr<FileReader> reopen(Path path, const FileInfo& seen) override {
    return at(path).reopen(path, seen);
  }
  std::unique_ptr<FileWriter> create(Path path) override {
    auto file = at(path).create(path);
    return is_url(path) ? std::make_unique<RemoteWriter>(std::move(file)) : std::move(file);
  }
  void make_folder(Path path) override {
    const std::shared_lock share(writes);
    at(path).make_folder(path);
  }
  void make_folders(Path path) override { at(path).make_folders(path); }
  void make_private(Path folder) override { at(folder).make_private(folder); }
  bool move(Path from, Path to, IfPresent if_present) override {
    BSP_CHECK(&at(from) == &at(to));
    return at(from).move(from, to, if_present);
  }
  void sync_folder(Path path) override { at(path).sync_folder(path); }
  void remove(Path path) override { at(path).remove(path); }
  void remove_if_empty(Path folder) override { at(folder).remove_if_empty(folder); }
  ObjectStore* object_store(Path path) override { return at(path).object_store(path); }

 private:
  static Storage& at(Path path) { return is_url(path) ? remote_storage(path) : local_storage(); }
};

}  // namespace

void set_storage_timeout(std::chrono::microseconds timeout) { storage_timeout = timeout; }

void end_remote_writes() { std::ignore = writes.try_lock_for(std::chrono::seconds(5)); }

Storage& any_storage() {
  static AnyStorage storage;
  return storage;
}

}  // namespace bsp::io
