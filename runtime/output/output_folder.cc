#include "runtime/output/output_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "coordinator/control/publishing.h"
#include "coordinator/control/znodes.h"
#include "io/base/checksum.h"
#include "io/storage/location.h"
#include "runtime/telemetry/report_page.h"

namespace bsp::runtime {
namespace {

using coord::kSuccessFile;

constexpr uint64_t kLargestManifest = uint64_t{64} << 20;

std::optional<Manifest> read_manifest(io::Storage& storage, const std::string& path) {
  const auto info = storage.stat(path);
  if (!info || info->is_folder || info->size > kLargestManifest) return std::nullopt;
  return Manifest::from_json(storage.read_all(path).value_or(""));
}

// The page of a job without a result is in no manifest, and a user's file may have the same name.
bool is_our_page(io::Storage& storage, const std::string& path) {
  std::string start(kPageMark.size(), '\0');
  const auto file = storage.open(path);
  // One that a master is retiring at this moment was ours.
  return !file || (file->read(0, start) == start.size() && start == kPageMark);
}

// A run that was stopped while it published has left files whose manifest is in its staging folder.
void add_half_published(io::Storage& storage, const std::string& work,
                        std::set<std::string>& names) {
  for (const io::FileInfo& run : storage.list(work)) {
    for (const io::FileInfo& staging : storage.list(work + "/" + run.name)) {
      if (!staging.is_folder) continue;
      for (const char* file : {kSuccessFile, coord::kRetiredSuccessFile}) {
        const auto manifest =
            read_manifest(storage, work + "/" + run.name + "/" + staging.name + "/" + file);
        if (!manifest) continue;
        for (const auto& [name, size] : manifest->sizes) names.insert(name);
      }
    }
  }
}

// Lists the files in trials' folders too. An empty such folder is ignored, as a stale master may
// have made it. A symbolic link is not followed: its files are not ours to replace.
std::vector<io::FileInfo> list_with_trials(io::Storage& storage, const std::string& path) {
  std::vector<io::FileInfo> files;
  for (io::FileInfo& file : storage.list(path)) {
    if (!file.is_folder || !file.name.starts_with(kTrialFolderPrefix) ||
        std::filesystem::is_symlink(path + "/" + file.name)) {
      files.push_back(std::move(file));
      continue;
    }
    for (io::FileInfo& inside : storage.list(path + "/" + file.name)) {
      inside.name.insert(0, file.name + "/");
      files.push_back(std::move(inside));
    }
  }
  std::ranges::sort(files, {}, &io::FileInfo::name);
  return files;
}

uint64_t checksum_of(io::FileReader& file) {
  constexpr uint64_t kPieceBytes = 8 << 20;
  const uint64_t size = file.info().size;
  std::string piece(std::min(size, kPieceBytes), '\0');
  io::RunningChecksum sum;
  for (uint64_t offset = 0; offset < size; offset += piece.size())
    sum.add({piece.data(), file.read(offset, piece)});
  return sum.value();
}

}  // namespace

std::string part_file_name(uint64_t partition) { return fmt::format("part-{:05}.csv", partition); }

std::string Manifest::to_json() const {
  // As text, since many readers of JSON round large numbers.
  std::map<std::string, std::string> sums;
  for (const auto& [name, sum] : checksums) sums[name] = fmt::format("{:016x}", sum);
  const nlohmann::ordered_json json{{"format", coord::kStoredFormat},
                                    {"writer", "bsp-run"},
                                    {"fingerprint", fingerprint},
                                    {"run", run},
                                    {"files", sizes},
                                    {"checksums", sums}};
  return json.dump(2) + "\n";
}

std::optional<Manifest> Manifest::from_json(const std::string& text) {
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("writer") != "bsp-run") return std::nullopt;
    coord::check_format(json.at("format"), "the output folder");
    Manifest manifest{json.at("fingerprint"), json.at("run"),
                      json.at("files").get<std::map<std::string, uint64_t>>()};
    for (const auto& [name, sum] : json.value("checksums", std::map<std::string, std::string>()))
      manifest.checksums[name] = std::strtoull(sum.c_str(), nullptr, 16);
    return manifest;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

OutputFolder OutputFolder::examine(io::Storage& storage, const std::string& path) {
  OutputFolder folder;
  folder.finished = read_manifest(storage, path + "/" + kSuccessFile);
  std::set<std::string> names;
  if (folder.finished) {
    folder.ours.emplace_back(kSuccessFile);
    for (const auto& [name, size] : folder.finished->sizes) names.insert(name);
  }
  const std::string work = path + "/" + coord::kWorkFolder;
  const bool has_run_here = storage.stat(work).has_value();
  if (has_run_here) names.insert(kEventsFile);
  add_half_published(storage, work, names);

  size_t whole = 0;
  for (const io::FileInfo& file : list_with_trials(storage, path)) {
    if (file.name == coord::kWorkFolder || (file.name == kSuccessFile && folder.finished)) continue;
    if (file.name == kPageFile && !file.is_folder && has_run_here && !names.contains(file.name) &&
        is_our_page(storage, path + "/" + kPageFile))
      names.insert(file.name);
    (names.contains(file.name) && !file.is_folder ? folder.ours : folder.foreign)
        .push_back(file.name);
    if (!folder.finished) continue;
    const auto listed = folder.finished->sizes.find(file.name);
    if (listed == folder.finished->sizes.end()) continue;
    if (listed->second == file.size) {
      ++whole;
    } else {
      folder.edited = file.name;
    }
  }
  folder.is_whole = folder.finished && whole == folder.finished->sizes.size();
  return folder;
}

void OutputFolder::check_contents(io::Storage& storage, const std::string& path) {
  if (!finished || !edited.empty()) return;
  std::vector<char> differs(ours.size());
  io::for_each_file(path, ours.size(), [&](size_t index) {
    const auto listed = finished->checksums.find(ours[index]);
    if (listed == finished->checksums.end()) return;
    const auto file = storage.open(path + "/" + ours[index]);
    differs[index] = static_cast<char>(file && checksum_of(*file) != listed->second);
  });
  const auto first = std::ranges::find(differs, 1);
  if (first == differs.end()) return;
  edited = ours[first - differs.begin()];
  is_whole = false;
}

}  // namespace bsp::runtime
