#include "runtime/sweep/trial_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "io/base/checksum.h"
#include "io/base/error.h"
#include "io/storage/location.h"

namespace bsp::runtime {
namespace {

constexpr char kFolder[] = "/trials";
constexpr char kDraft[] = "draft-";

[[noreturn]] void report_loss(const std::string& path) {
  throw Error(Status::kUnavailable,
              "{} is damaged or gone; a resumed sweep goes back to before it was written", path);
}

}  // namespace

TrialFiles::TrialFiles(io::Storage& storage, const std::string& checkpoints, std::string writer)
    : storage_(storage), folder_(checkpoints + kFolder), writer_(std::move(writer)) {}

std::string TrialFiles::path_of(uint64_t checksum) const {
  return fmt::format("{}/{:016x}", folder_, checksum);
}

uint64_t TrialFiles::store(std::string_view bytes) const {
  const uint64_t checksum = io::checksum(bytes);
  const std::string draft = fmt::format("{}/{}{}-{}", folder_, kDraft, writer_, ++drafts_);
  storage_.write_all(draft, bytes);
  if (!storage_.move(draft, path_of(checksum), io::Storage::IfPresent::kReplace))
    report_loss(folder_);
  storage_.sync_folder(folder_);
  return checksum;
}

std::string TrialFiles::read(uint64_t checksum) const {
  auto bytes = storage_.read_all(path_of(checksum));
  if (bytes && io::checksum(*bytes) == checksum) return std::move(*bytes);
  if (bytes) storage_.remove(path_of(checksum));
  report_loss(path_of(checksum));
}

bool TrialFiles::has_all(const std::vector<uint64_t>& checksums) const {
  std::set<std::string> listed;
  for (const io::FileInfo& file : storage_.list(folder_)) listed.insert(folder_ + "/" + file.name);
  // NFS may list a folder from its cache.
  return std::ranges::all_of(checksums, [&](uint64_t checksum) {
    return listed.contains(path_of(checksum)) || storage_.stat(path_of(checksum));
  });
}

void TrialFiles::copy_to(const std::string& checkpoints) const {
  if (!storage_.stat(folder_)) return;
  const std::string to = checkpoints + kFolder;
  storage_.make_folders(to);
  const std::vector<io::FileInfo> files = storage_.list(folder_);
  io::for_each_file(to, files.size(), [&](size_t index) {
    const std::string& name = files[index].name;
    // NFS and FUSE hide a replaced file under a dot while it is open.
    if (name.starts_with(kDraft) || name.starts_with('.')) return;
    const auto bytes = storage_.read_all(folder_ + "/" + name);
    if (!bytes) report_loss(folder_ + "/" + name);
    storage_.write_all(to + "/" + name, *bytes);
  });
}

}  // namespace bsp::runtime
