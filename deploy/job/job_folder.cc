#include "deploy/job/job_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <uv.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <filesystem>

#include "coordinator/control/znodes.h"
#include "io/net/secret.h"
#include "io/storage/storage.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {
namespace {

namespace fs = std::filesystem;

constexpr char kVerdict[] = "verdict";
constexpr size_t kLongestName = 63;

bool is_plain(const std::string& name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name.size() <= kLongestName && name[0] != '.' && name[0] != '-' &&
         std::ranges::all_of(name, is_allowed);
}

}  // namespace

std::string state_folder() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && state[0] == '/') {
    return std::string(state) + "/bsp-run";
  }
  std::array<char, PATH_MAX> home{};
  size_t size = home.size();
  io::check_uv(uv_os_homedir(home.data(), &size), "find your home folder; set XDG_STATE_HOME");
  return std::string(home.data()) + "/.local/state/bsp-run";
}

void make_private_folder(const std::string& folder) {
  io::any_storage().make_folders(folder);
  io::any_storage().make_private(folder);
}

std::optional<FileLock> FileLock::take(io::Descriptor file, Wait wait) {
  if (TEMP_FAILURE_RETRY(flock(file.fd(), LOCK_EX | (wait == Wait::kNo ? LOCK_NB : 0))) == 0) {
    return FileLock(std::move(file));
  }
  if (errno != EWOULDBLOCK) io::throw_errno("lock", file.path());
  return std::nullopt;
}

void check_job_name(const std::string& job) {
  if (is_plain(job)) return;
  refuse("'{}' is no job name: use up to {} letters, digits, '-', '_' and '.'", job, kLongestName);
}

JobFolder::JobFolder(const std::string& job) : job_(job), path_(state_folder() + "/jobs/" + job) {
  check_job_name(job);
}

std::vector<JobFolder> JobFolder::all() {
  std::vector<JobFolder> folders;
  for (const io::FileInfo& file : io::local_storage().list(state_folder() + "/jobs")) {
    if (file.is_folder && is_plain(file.name)) folders.emplace_back(file.name);
  }
  return folders;
}

FileLock JobFolder::lock_all() {
  make_private_folder(state_folder());
  return *FileLock::take(io::Descriptor::open(state_folder() + "/lock", O_RDWR | O_CREAT, 0600),
                         FileLock::Wait::kYes);
}

std::optional<FileLock> JobFolder::lock(FileLock::Wait wait) const {
  make_private_folder(path_);
  return FileLock::take(io::Descriptor::open(path("lock"), O_RDWR | O_CREAT, 0600), wait);
}

bool JobFolder::has_launcher() const {
  const FileLock all_jobs = lock_all();
  return has(runtime::kSpecFile) && !lock(FileLock::Wait::kNo);
}

bool JobFolder::has(const std::string& name) const {
  return io::local_storage().stat(path(name)).has_value();
}

std::optional<std::string> JobFolder::read(const std::string& name) const {
  return io::local_storage().read_all(path(name));
}

void JobFolder::write(const std::string& name, std::string_view bytes) const {
  const auto file = io::Descriptor::open(path(name + ".new"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  file.write(bytes);
  file.sync();
  io::local_storage().move(file.path(), path(name), io::Storage::IfPresent::kReplace);
}

void JobFolder::remove(const std::string& name) const { io::local_storage().remove(path(name)); }

void JobFolder::choose_alias() const {
  const std::string suffix = "." + io::to_hex(io::random_bytes(4));
  write(kAlias, job_.substr(0, kLongestName - suffix.size()) + suffix);
}

std::optional<proto::Spec> JobFolder::spec() const {
  const auto bytes = read(runtime::kSpecFile);
  if (!bytes) return std::nullopt;
  auto spec = coord::parse<proto::Spec>(*bytes);
  coord::check_format(spec.format(), path_);
  return spec;
}

std::optional<Outcome> JobFolder::outcome() const {
  const auto bytes = read(kVerdict);
  if (!bytes) return std::nullopt;
  return from_stored(coord::parse<proto::Outcome>(*bytes));
}

void JobFolder::set_outcome(const std::optional<Outcome>& outcome) const {
  if (!outcome) return remove(kVerdict);
  write(kVerdict, to_stored(*outcome).SerializeAsString());
}

std::optional<Duration> JobFolder::time_since_outcome() const {
  std::error_code absent;
  const auto written = fs::last_write_time(path(kVerdict), absent);
  if (absent) return std::nullopt;
  return std::chrono::duration_cast<Duration>(fs::file_time_type::clock::now() - written);
}

bool JobFolder::is_unfinished() const {
  if (!has(runtime::kSpecFile)) return false;
  const auto last = outcome();
  if (!last) return true;
  if (last->is_final()) return false;
  // A job that was refused before its first step has nothing to lose: mend the input and run it.
  return has(kCommitted) || (last->status != Status::kBadInput && last->status != Status::kFailed);
}

}  // namespace bsp::deploy
