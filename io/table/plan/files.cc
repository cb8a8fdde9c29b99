#include "io/table/plan/files.h"

#include <fnmatch.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "io/storage/location.h"
#include "io/storage/remote_module.h"
#include "io/table/columns/messages.h"

namespace bsp::io {
namespace {

// Deeper than this, a link has made a loop.
constexpr int kMaxFolderDepth = 32;
constexpr char kSuccessFile[] = "_SUCCESS";

bool is_hidden(std::string_view name) { return name.starts_with('_') || name.starts_with('.'); }

std::string with_slash(const std::string& folder) {
  return folder.ends_with('/') ? folder : folder + '/';
}

bool may_list(Storage& storage, const std::string& folder) {
  try {
    storage.list(folder);
    return true;
  } catch (const AccessDenied&) {
    return false;
  }
}

// The names in a folder's _SUCCESS, if bsp-run has written that.
std::optional<std::vector<std::string>> files_of_output(Storage& storage,
                                                        const std::string& folder) {
  const auto manifest = nlohmann::json::parse(storage.read_all(folder + kSuccessFile).value_or(""),
                                              nullptr, /*allow_exceptions=*/false);
  if (!manifest.contains("writer") || manifest["writer"] != "bsp-run" ||
      !manifest.contains("files") || !manifest["files"].is_object())
    return std::nullopt;
  std::vector<std::string> names;
  for (const auto& file : manifest["files"].items()) names.push_back(file.key());
  return names;
}

// The output of a job, or of one trial of a sweep, stands for its part files.
void keep_parts_of_output(Storage& storage, const std::string& folder,
                          std::vector<FileInfo>& entries) {
  const auto has = [&](const std::string& name) {
    return std::ranges::binary_search(entries, name, {}, &FileInfo::name);
  };
  const size_t name = folder.rfind('/', folder.size() - 2) + 1;
  const bool is_trial = folder.substr(name).starts_with("trial-") && has("result.json");
  if (!is_trial && !has(kSuccessFile)) return;
  const auto files = files_of_output(storage, is_trial ? folder.substr(0, name) : folder);
  if (!files) return;
  const std::string prefix = is_trial ? folder.substr(name) : "";
  std::set<std::string> parts;
  bool is_sweep = false;
  for (const std::string& file : *files) {
    is_sweep |= !is_trial && file.find("/part-") != std::string::npos;
    if (!file.starts_with(prefix + "part-") || !file.ends_with(".csv")) continue;
    const std::string& part = *parts.insert(file.substr(prefix.size())).first;
    if (!has(part)) refuse("{} lacks {}; run the job that wrote it again", folder, part);
  }
  if (is_sweep) refuse("{} is the output of a sweep; name the folder of one trial", folder);
  if (parts.empty()) refuse("{} is the output of a job that wrote no rows", folder);
  std::erase_if(entries, [&](const FileInfo& entry) { return !parts.contains(entry.name); });
}

void describe_tree(Storage& storage, const std::string& path, const FileInfo& info, int depth,
                   std::string& text) {
  if (!info.is_folder) {
    text += fmt::format("{} {} {}\n", path, info.size, info.version);
  } else if (depth <= kMaxFolderDepth) {
    for (const FileInfo& entry : storage.list(path)) {
      if (!is_hidden(entry.name))
        describe_tree(storage, with_slash(path) + entry.name, entry, depth + 1, text);
    }
  }
}

class FileLister {
 public:
  FileLister(Storage& storage, proto::InputPlan& plan) : storage_(storage), plan_(plan) {}

  void add_path(const std::string& path) {
    const int before = plan_.files_size();
    // The brackets of an IPv6 address are no pattern.
    const size_t first = is_url(path) ? path.size() - Url::parse(path).path.size() : 0;
    const size_t wildcard = path.find_first_of("*?[", first);
    if (const auto info = storage_.stat(path)) {
      add(path, *info, 0);
    } else if (wildcard != std::string::npos) {
      const size_t rest = path.rfind('/', wildcard) + 1;
      add_matches(path.substr(0, rest), path.substr(rest));
    } else {
      throw BadPath("input", fmt::format("{}: there is no such file or folder", path));
    }
    if (plan_.files_size() == before)
      throw BadPath("input", fmt::format("{} matches no file", path));
  }

 private:
  void add_matches(const std::string& folder, const std::string& pattern) {
    const size_t slash = pattern.find('/');
    const std::string head = pattern.substr(0, slash);
    const size_t next = pattern.find_first_not_of('/', slash);
    std::vector<FileInfo> matches = take_listing(folder);
    if (pattern == "*") keep_parts_of_output(storage_, folder, matches);
    std::erase_if(matches, [&](const FileInfo& entry) {
      return (is_hidden(entry.name) && !is_hidden(head)) ||
             (entry.name != head && fnmatch(head.c_str(), entry.name.c_str(), 0) != 0) ||
             (slash != std::string::npos && !entry.is_folder);
    });
    list_ahead(folder, matches);
    for (const FileInfo& entry : matches) {
      if (next == std::string::npos) {
        add(folder + entry.name, entry, 0);
      } else {
        add_matches(folder + entry.name + '/', pattern.substr(next));
      }
    }
  }

  void add(const std::string& path, const FileInfo& info, int depth) {
    if (!info.is_folder) return add_file(path, info);
    if (depth > kMaxFolderDepth) refuse("{}: folders nest too deeply; does a link loop?", path);
    std::vector<FileInfo> entries = take_listing(path);
    keep_parts_of_output(storage_, with_slash(path), entries);
    std::erase_if(entries, [](const FileInfo& entry) { return is_hidden(entry.name); });
    list_ahead(with_slash(path), entries);
    for (const FileInfo& entry : entries) add(with_slash(path) + entry.name, entry, depth + 1);
  }

  // A table in a store often has a folder for each day, and each listing takes a round trip.
  void list_ahead(const std::string& parent, const std::vector<FileInfo>& entries) {
    if (!is_url(parent)) return;
    std::vector<std::string> folders;
    for (const FileInfo& entry : entries) {
      if (entry.is_folder) listings_[folders.emplace_back(parent + entry.name + '/')];
    }
    for_each_file(parent, folders.size(), [&](size_t index) {
      listings_.at(folders[index]) = storage_.list(folders[index]);
    });
  }

  std::vector<FileInfo> take_listing(const std::string& folder) {
    const auto listed = listings_.extract(with_slash(folder));
    return listed ? std::move(listed.mapped()) : storage_.list(folder);
  }

  void add_file(const std::string& path, const FileInfo& info) {
    if (!paths_.insert(path).second) throw BadPath("input", fmt::format("names {} twice", path));
    check_readable("input", path);
    refuse_if_alias(path, info);
    const size_t name = path.rfind('/') + 1;
    const auto [folder, is_new] = folders_.try_emplace(path.substr(0, name), folders_.size());
    if (is_new) plan_.add_folders(folder->first);
    proto::InputFile& file = *plan_.add_files();
    if (folder->second != 0) file.set_folder(folder->second);
    file.set_name(path.substr(name));
    file.set_size(info.size);
    file.set_version(info.version);
    plan_.set_bytes(plan_.bytes() + info.size);
  }

  // A link can name a file twice. To save time, paths are resolved only for files that have the
  // size and version of another.
  void refuse_if_alias(const std::string& path, const FileInfo& info) {
    if (is_url(path) || info.size == 0) return;
    const auto [first, is_new] = lookalikes_.try_emplace({info.size, info.version}, path);
    if (is_new) return;
    for (const std::string& name : {std::exchange(first->second, ""), path}) {
      std::error_code unresolved;
      const std::string real = std::filesystem::canonical(name, unresolved);
      if (unresolved) continue;
      const auto [other, is_alone] = names_by_real_path_.try_emplace(real, name);
      if (!is_alone)
        throw BadPath("input",
                      fmt::format("names one file twice, as {} and as {}", other->second, name));
    }
  }

  Storage& storage_;
  proto::InputPlan& plan_;
  std::map<std::string, std::vector<FileInfo>> listings_;
  std::set<std::string> paths_;
  std::map<std::pair<uint64_t, std::string>, std::string> lookalikes_;
  std::map<std::string, std::string> names_by_real_path_;
  std::map<std::string, uint32_t> folders_;
};

uint64_t data_bytes(const proto::InputFile& file) {
  const uint64_t text_bytes = file.has_text_bytes() ? file.text_bytes() : file.size();
  return text_bytes - std::min(text_bytes, file.data_start());
}

}  // namespace

void list_files(Storage& storage, proto::InputPlan& plan) {
  if (plan.options().paths().empty()) refuse("this app needs --input");
  FileLister lister(storage, plan);
  for (const std::string& path : plan.options().paths()) lister.add_path(path);
}

std::string describe_files(Storage& storage, const std::string& path) {
  std::string text;
  if (const auto info = storage.stat(path)) describe_tree(storage, path, *info, 0, text);
  return text;
}

void check_readable(std::string_view option, const std::string& path) {
  if (is_url(path)) return;
  std::error_code absent;
  // Each process has descriptors of its own.
  const bool is_descriptor =
      path == "/dev/stdin" || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
  if (is_descriptor || (std::filesystem::is_other(path, absent) && path != "/dev/null")) {
    throw BadPath(option, path +
                              " must be a regular file that has a name, since several processes "
                              "read it, and again after a failure; save it to a file first");
  }
  if (access(path.c_str(), R_OK) != 0 && errno == EACCES)
    throw BadPath(option, path + ": you have no permission to read it");
}

std::vector<std::optional<FileInfo>> find_in_folders(Storage& storage, const proto::InputPlan& plan,
                                                     const std::string& name) {
  std::vector<std::optional<FileInfo>> found(plan.folders_size());
  for_each_file(plan.folders(plan.folders_size() - 1), found.size(), [&](size_t index) {
    const std::string& folder = plan.folders(static_cast<int>(index));
    try {
      found[index] = storage.stat(folder + name);
    } catch (const AccessDenied&) {
      // S3 denies a missing file to those who may not list its folder.
      if (may_list(storage, folder)) throw;
    }
  });
  return found;
}

std::string path_of(const proto::InputPlan& plan, const proto::InputFile& file) {
  return plan.folders(file.folder()) + file.name();
}

uint64_t data_bytes(const proto::InputPlan& plan) {
  uint64_t total = 0;
  for (const proto::InputFile& file : plan.files()) total += data_bytes(file);
  return total;
}

std::vector<Segment> segments_of(const proto::InputPlan& plan, uint32_t partition) {
  BSP_CHECK(partition < plan.partitions());
  const __uint128_t total = data_bytes(plan);
  const uint64_t from = total * partition / plan.partitions();
  const uint64_t to = total * (partition + 1) / plan.partitions();
  std::vector<Segment> segments;
  uint64_t file_from = 0;
  for (int index = 0; index < plan.files_size() && file_from < to; ++index) {
    const proto::InputFile& file = plan.files(index);
    const uint64_t file_to = file_from + data_bytes(file);
    const uint64_t first = std::max(from, file_from);
    const uint64_t last = std::min(to, file_to);
    if (first < last) {
      const uint64_t begin = file.data_start() + first - file_from;
      segments.push_back({.file = static_cast<uint32_t>(index),
                          .begin = begin,
                          .end = last == file_to ? kEndOfFile : begin + last - first,
                          .bytes = last - first,
                          .continues = first > file_from});
    }
    file_from = file_to;
  }
  return segments;
}

}  // namespace bsp::io
