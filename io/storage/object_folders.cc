#include "io/storage/object_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/base/error.h"
#include "io/storage/location.h"

namespace bsp::io {
namespace {

using Reach = ObjectStore::Reach;

constexpr std::string_view kMarker = ".bsp-folder";

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }
std::string marker_of(const std::string& folder) { return fmt::format("{}/{}", folder, kMarker); }

// A writer puts its object and then looks for the marker; a remover erases the marker and then
// looks for objects. So one of the two sees the other, and nothing stays in a removed folder.
void undo_unless_marked(ObjectStore& store, const std::string& path, const std::string& folder) {
  if (store.head(marker_of(folder))) return;
  store.erase(path);
  throw Error(Status::kUnavailable, "cannot write {}: its folder is gone", path);
}

class Writer final : public FileWriter {
 public:
  Writer(ObjectStore& store, std::string path)
      : store_(store), path_(std::move(path)), object_(store.write(path_)) {}

  void append(std::string_view bytes) override { object_->append(bytes); }
  void sync() override {
    object_->sync();
    undo_unless_marked(store_, path_, parent_of(path_));
  }

 private:
  ObjectStore& store_;
  std::string path_;
  std::unique_ptr<FileWriter> object_;
};

class ObjectFolders final : public Storage {
 public:
  explicit ObjectFolders(std::unique_ptr<ObjectStore> store) : store_(std::move(store)) {}

  std::optional<FileInfo> stat(const std::string& path) override {
    auto object = store_->head(path);
    // Some tools stand an empty object in for a folder.
    if ((object && object->size > 0) || store_->list(path, Reach::kAny).empty()) return object;
    return FileInfo{.name = path.substr(path.rfind('/') + 1), .is_folder = true};
  }

  std::vector<FileInfo> list(const std::string& folder) override {
    std::vector<FileInfo> files = store_->list(folder, Reach::kChildren);
    std::erase_if(files, [](const FileInfo& file) { return file.name == kMarker; });
    std::ranges::stable_sort(files, {}, &FileInfo::name);
    return files;
  }

  std::unique_ptr<FileReader> open(const std::string& path) override {
    const auto object = store_->head(path);
    return object ? store_->read(path, *object) : nullptr;
  }

  std::unique_ptr<FileReader> reopen(const std::string& path, const FileInfo& seen) override {
    return store_->read(path, seen);
  }

  std::unique_ptr<FileWriter> create(const std::string& path) override {
    return std::make_unique<Writer>(*store_, path);
  }

  void make_folder(const std::string& path) override {
    make_folders(path);
    undo_unless_marked(*store_, marker_of(path), parent_of(path));
  }

  void make_folders(const std::string& path) override { store_->write(marker_of(path))->sync(); }

  bool move(const std::string& from, const std::string& to, IfPresent if_present) override {
    if (if_present == IfPresent::kKeep && store_->head(to)) return false;
    if (!store_->copy(from, to)) return false;
    store_->erase(from);
    return true;
  }

  void sync_folder(const std::string&) override {}

  void remove(const std::string& path) override {
    if (store_->head(path)) return store_->erase(path);
    for (bool had_markers = true; had_markers;) {
      std::vector<FileInfo> doomed = store_->list(path, Reach::kEverything);
      const auto is_marker = [](const FileInfo& file) { return file.name.ends_with(kMarker); };
      had_markers = std::ranges::any_of(doomed, is_marker);
      if (had_markers) {
        std::erase_if(doomed, std::not_fn(is_marker));
        // Before the markers, so that a successor does it too if this process dies.
        store_->abandon_uploads(path);
      }
      for_each_file(path, doomed.size(),
                    [&](size_t index) { store_->erase(path + "/" + doomed[index].name); });
    }
  }

  void remove_if_empty(const std::string& folder) override {
    const std::vector<FileInfo> files = store_->list(folder, Reach::kEverything);
    if (files.size() == 1 && files.front().name == kMarker) store_->erase(marker_of(folder));
  }

  ObjectStore* object_store(const std::string&) override { return store_.get(); }

 private:
  std::unique_ptr<ObjectStore> store_;
};

}  // namespace

std::unique_ptr<Storage> with_folders(std::unique_ptr<ObjectStore> store) {
  return std::make_unique<ObjectFolders>(std::move(store));
}

}  // namespace bsp::io
