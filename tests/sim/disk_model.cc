#include "tests/sim/disk_model.h"

#include <cstring>

#include "io/base/error.h"
#include "io/storage/object_store.h"
#include "tests/sim/bucket_model.h"

namespace bsp::sim {
namespace {

using FilePtr = std::shared_ptr<DiskModel::File>;

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

io::FileInfo describe(const std::string& path, const FilePtr& file) {
  return {path.substr(path.rfind('/') + 1), file == nullptr, file ? file->bytes.size() : 0, "1"};
}

class Reader final : public io::FileReader {
 public:
  Reader(std::string path, FilePtr file) : path_(std::move(path)), file_(std::move(file)) {}

  io::FileInfo info() override { return describe(path_, file_); }
  size_t read(uint64_t offset, std::span<char> into) override {
    return offset >= file_->bytes.size() ? 0 : file_->bytes.copy(into.data(), into.size(), offset);
  }

 private:
  std::string path_;
  FilePtr file_;
};

class Writer final : public io::FileWriter {
 public:
  Writer(FilePtr file, io::Callback gate) : file_(std::move(file)), gate_(std::move(gate)) {}

  void append(std::string_view bytes) override {
    gate_();
    file_->bytes += bytes;
    file_->synced = false;
  }
  void sync() override {
    gate_();
    file_->synced = true;
  }

 private:
  FilePtr file_;
  io::Callback gate_;
};

class View final : public io::Storage {
 public:
  View(DiskModel& disk, io::Callback gate)
      : disk_(disk), files_(disk.files), gate_(std::move(gate)) {}

  std::optional<io::FileInfo> stat(const std::string& path) override {
    const auto found = files_.find(path);
    return found == files_.end() ? std::nullopt : std::optional(describe(path, found->second));
  }

  std::vector<io::FileInfo> list(const std::string& folder) override {
    std::vector<io::FileInfo> infos;
    for (const std::string& path : disk_.paths_below(folder)) {
      if (parent_of(path) == folder) infos.push_back(describe(path, files_.at(path)));
    }
    return infos;
  }

  std::unique_ptr<io::FileReader> open(const std::string& path) override {
    return disk_.open(path);
  }

  std::unique_ptr<io::FileWriter> create(const std::string& path) override {
    gate_();
    need_parent(path);
    const FilePtr file = files_[path] = std::make_shared<DiskModel::File>();
    disk_.after_change();
    return std::make_unique<Writer>(file, gate_);
  }

  void make_folder(const std::string& path) override {
    gate_();
    need_parent(path);
    files_[path];
  }

  bool move(const std::string& from, const std::string& to, IfPresent if_present) override {
    gate_();
    if (!files_.contains(from) || !files_.contains(parent_of(to))) return false;
    if (files_.contains(to) && (if_present == IfPresent::kKeep || !disk_.paths_below(to).empty()))
      return false;
    for (const std::string& path : disk_.paths_below(from))
      files_[to + path.substr(from.size())] = files_.extract(path).mapped();
    files_[to] = files_.extract(from).mapped();
    disk_.after_change();
    return true;
  }

  void sync_folder(const std::string&) override { gate_(); }

  // One file at a time, as a real removal goes.
  void remove(const std::string& path) override {
    std::vector<std::string> doomed = disk_.paths_below(path);
    doomed.insert(doomed.begin(), path);
    for (auto at = doomed.rbegin(); at != doomed.rend(); ++at) {
      gate_();
      files_.erase(*at);
      disk_.after_change();
    }
  }

  void remove_if_empty(const std::string& folder) override {
    gate_();
    if (disk_.paths_below(folder).empty()) files_.erase(folder);
  }

 private:
  void need_parent(const std::string& path) const {
    if (!files_.contains(parent_of(path)))
      throw Error(Status::kUnavailable, "no folder for " + path);
  }

  DiskModel& disk_;
  DiskModel::Files& files_;
  io::Callback gate_;
};

}  // namespace

std::unique_ptr<io::Storage> DiskModel::attach(LifePtr life, io::Callback before_change) {
  const io::Callback gate = [life = std::move(life), before_change = std::move(before_change)] {
    if (life->alive) before_change();
    if (!life->alive) throw Error(Status::kUnavailable, "the process is dead");
  };
  if (is_bucket) return io::with_folders(view_as_bucket(*this, gate));
  return std::make_unique<View>(*this, gate);
}

std::vector<std::string> DiskModel::paths_below(const std::string& folder) const {
  const std::string prefix = folder + "/";
  std::vector<std::string> paths;
  for (auto at = files.lower_bound(prefix); at != files.end() && at->first.starts_with(prefix);
       ++at)
    paths.push_back(at->first);
  return paths;
}

std::unique_ptr<io::FileReader> DiskModel::open(const std::string& path) const {
  return find(path) != nullptr ? std::make_unique<Reader>(path, files.at(path)) : nullptr;
}

const DiskModel::File* DiskModel::find(const std::string& path) const {
  const auto found = files.find(path);
  return found == files.end() ? nullptr : found->second.get();
}

}  // namespace bsp::sim
