#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "io/base/descriptor.h"
#include "io/base/disk_watch.h"
#include "io/storage/storage.h"

namespace bsp::io {
namespace {

namespace fs = std::filesystem;

bool is_absence(int error) { return error == ENOENT || error == ENOTDIR; }

void check(const std::error_code& error, std::string_view action, const std::string& path) {
  errno = error.value();
  if (error) throw_errno(action, path);
}

FileInfo describe(const std::string& path, const struct stat& status) {
  return {fs::path(path).filename(), S_ISDIR(status.st_mode), static_cast<uint64_t>(status.st_size),
          fmt::format("{}.{:09}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec)};
}

// NFS and FUSE keep a removed file under another name for as long as it is open. It and its folder
// then stay, and all else goes; std::filesystem::remove_all would stop there.
void remove_tree(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(fs::symlink_status(path, error))) {
    std::vector<fs::path> entries;
    for (fs::directory_iterator at(path, error), end; !error && at != end; at.increment(error))
      entries.push_back(at->path());
    if (!is_absence(error.value())) check(error, "remove", path);
    for (const fs::path& entry : entries) remove_tree(entry);
  }
  fs::remove(path, error);
  const int code = error.value();
  if (!is_absence(code) && code != ENOTEMPTY && code != EBUSY) check(error, "remove", path);
}

class LocalReader final : public FileReader {
 public:
  explicit LocalReader(Descriptor file) : file_(std::move(file)) {}

  FileInfo info() override {
    const DiskCall call("examine", file_.path());
    struct stat status{};
    if (::fstat(file_.fd(), &status) != 0) throw_errno("examine", file_.path());
    return describe(file_.path(), status);
  }
  size_t read(uint64_t offset, std::span<char> into) override {
    return file_.read_at(offset, into);
  }

 private:
  Descriptor file_;
};

class LocalWriter final : public FileWriter {
 public:
  explicit LocalWriter(const std::string& path)
      : file_(Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC)) {}

  void append(std::string_view bytes) override { file_.write(bytes); }
  void sync() override {
    file_.sync();
    local_storage().sync_folder(fs::path(file_.path()).parent_path());
  }

 private:
  Descriptor file_;
};

class LocalStorage final : public Storage {
 public:
  std::optional<FileInfo> stat(const std::string& path) override {
    const DiskCall call("examine", path);
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0) return describe(path, status);
    if (!is_absence(errno)) throw_errno("examine", path);
    return std::nullopt;
  }

  std::vector<FileInfo> list(const std::string& folder) override {
    const DiskCall call("list", folder);
    std::vector<FileInfo> files;
    std::error_code error;
    for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
      // A dangling link is listed too: passing over it in silence would lose its rows.
      files.push_back(stat(at->path()).value_or(FileInfo{at->path().filename()}));
    }
    if (!is_absence(error.value())) check(error, "list", folder);
    std::ranges::sort(files, {}, &FileInfo::name);
    return files;
  }

  std::unique_ptr<FileReader> open(const std::string& path) override {
    const DiskCall call("open", path);
    const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) return std::make_unique<LocalReader>(Descriptor(fd, path));
    if (!is_absence(errno)) throw_errno("open", path);
    return nullptr;
  }

  std::unique_ptr<FileWriter> create(const std::string& path) override {
    return std::make_unique<LocalWriter>(path);
  }

  void make_folder(const std::string& path) override {
    const DiskCall call("make the folder", path);
    std::error_code error;
    fs::create_directory(path, error);
    check(error, "make the folder", path);
  }

  void make_private(const std::string& folder) override {
    // Some mounted file systems have no modes to set.
    ::chmod(folder.c_str(), S_IRWXU);
  }

  bool move(const std::string& from, const std::string& to, IfPresent if_present) override {
    const DiskCall call("move", from);
    const unsigned flags = if_present == IfPresent::kKeep ? RENAME_NOREPLACE : 0;
    int result = ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags);
    // NFS has no RENAME_NOREPLACE; there, link(2) is the call that refuses to replace.
    if (result != 0 && errno == EINVAL && flags != 0) {
      result = ::link(from.c_str(), to.c_str()) == 0 ? ::unlink(from.c_str()) : -1;
    }
    if (result != 0 && !is_absence(errno) && errno != EEXIST) throw_errno("move", from);
    return result == 0;
  }

  void sync_folder(const std::string& path) override {
    Descriptor::open(path, O_RDONLY | O_DIRECTORY).sync();
  }

  void remove(const std::string& path) override {
    const DiskCall call("remove", path);
    remove_tree(path);
  }

  void remove_if_empty(const std::string& folder) override { ::rmdir(folder.c_str()); }
};

}  // namespace

Storage& local_storage() {
  static LocalStorage storage;
  return storage;
}

}  // namespace bsp::io
