#include "deploy/backends/pool/backend.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "bsp/model.h"
#include "coordinator/control/publishing.h"
#include "deploy/backends/pool/pool_client.h"
#include "deploy/job/apps.h"
#include "deploy/job/launch_context.h"
#include "deploy/job/option_values.h"
#include "deploy/process/shell.h"
#include "io/storage/location.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {
namespace {

namespace fs = std::filesystem;
using pool::kLargestLibrary;
using pool::wire::WorkerSetup;

void add_code(WorkerSetup& setup, const std::string& app, runtime::Plugin& plugin) {
  std::string library = plugin.path();
  if (!names_a_file(app)) {
    setup.set_bundled_app(app);
    const Model* model = plugin.flags().model();
    library = model != nullptr ? model->plugin : "";
  }
  // One that is not there is refused when the job is planned.
  auto bytes = library.empty() ? std::nullopt : io::local_storage().read_all(library);
  if (!bytes) return;
  if (bytes->size() > kLargestLibrary) {
    refuse("a pool takes plugins of up to {} MiB; strip {}", kLargestLibrary >> 20, library);
  }
  setup.set_library(std::move(*bytes));
}

// As after `chmod g+ws` on it, or on the folder that it was made in.
bool is_for_a_group(const fs::path& folder) {
  const auto has_modes = [](const fs::path& path) {
    struct stat status{};
    constexpr mode_t kWanted = S_ISGID | S_IWGRP;
    return ::stat(path.c_str(), &status) == 0 && (status.st_mode & kWanted) == kWanted;
  };
  return has_modes(folder) || has_modes(folder.parent_path());
}

// umask() cannot read it without changing it for all threads.
mode_t own_umask() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (mode_t mask = 0; word == "Umask:" && status >> std::oct >> mask) return mask;
  }
  return S_IWGRP | S_IWOTH;
}

// A run's folders are private, but agents may run as another user. Returns the job's umask.
mode_t share_folders(const JobRequest& request, const proto::Spec& spec) {
  mode_t mask = own_umask();
  const auto share = [&mask](const std::string& given, const std::string& folder) {
    if (given.empty() || io::is_url(given) || !is_for_a_group(given)) return;
    ::chmod(folder.c_str(), S_ISGID | S_IRWXU | S_IRWXG);
    mask &= ~mode_t{S_IRWXG};
  };
  share(request.output, coord::work_folder(spec));
  share(request.checkpoints, spec.checkpoints());
  return mask;
}

}  // namespace

PoolBackend::PoolBackend()
    : LocalBackend(
          kPool,
          {{"pool", "NAME", "The pool (default: default)"},
           {"pool-secret", "FILE", "The pool's secret (default: --secret-file)"},
           {"pool-label", "LABEL", "Use only agents with this label; may repeat", true},
           {"pool-user", "NAME", "Whose turn the job takes (default: your login)"},
           {"priority", "N", "From -1000 to 1000; a higher takes slots from a lower (default 0)"},
           {"queue-timeout", "TIME", "Longest wait with no slot (default 24h)"},
           {"env", "NAME[=VALUE]", "Set a variable; may repeat", true}}) {}

void PoolBackend::check(const JobRequest& request) const {
  const LaunchTarget& target = request.target;
  if (target.detach || target.dry_run || target.scratch_size != 0)
    refuse("--detach, --dry-run and --scratch-size are not for a pool");
  if (request.masters == 0) refuse("--masters: a job on a pool needs one");
  LocalBackend::check(request);
}

Outcome PoolBackend::run(LaunchContext& context) const {
  JobRequest& request = context.request;
  runtime::ProcessOptions& process = request.process;
  const auto options =
      pool::JobOptions::parse(request.target.settings, process.zk, process.secret_file);
  // A job's secret is stored and handed on, so it is never the pool's.
  if (process.secret_file == options.access.secret_file) process.secret_file.clear();
  WorkerSetup common;
  add_code(common, request.app, context.plugin);
  common.set_threads(process.threads);
  common.set_memory(process.memory);
  common.set_scratch(process.scratch);
  for (const auto& [name, value] : options.environment) {
    WorkerSetup::Variable& variable = *common.add_environment();
    variable.set_name(name);
    variable.set_value(value);
  }
  const auto make_pool_client = [&](io::UvLoop& loop, const JobFolder& folder,
                                    RemoteWorkers::Hooks hooks) {
    const proto::Spec spec = folder.spec().value();
    WorkerSetup setup = common;
    setup.set_job(folder.znode_name());
    setup.set_run(spec.run());
    setup.set_secret(folder.read(JobFolder::kSecret).value());
    setup.set_umask(share_folders(request, spec));
    return pool::make_pool_client(loop, request, options, setup, std::move(hooks));
  };
  return launch(context, make_pool_client);
}

namespace pool {
namespace {

constexpr size_t kLongestWord = 63;
constexpr int32_t kMostPriority = 1000;

std::string parse_word(const std::string& text, std::string_view signs) {
  const auto is_allowed = [signs](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || signs.find(c) != signs.npos;
  };
  if (!text.empty() && text.size() <= kLongestWord && text[0] != '.' &&
      std::ranges::all_of(text, is_allowed))
    return text;
  throw std::invalid_argument(
      fmt::format("'{}' is not up to {} letters, digits and signs of {}, with no dot first", text,
                  kLongestWord, signs));
}

int32_t parse_priority(std::string_view text) {
  int32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end() && -kMostPriority <= value &&
      value <= kMostPriority)
    return value;
  throw std::invalid_argument(
      fmt::format("'{0}' is not a whole number from -{1} to {1}", text, kMostPriority));
}

}  // namespace

std::string parse_name(const std::string& text) { return parse_word(text, "-_.@"); }

std::string parse_label(const std::string& text) { return parse_word(text, "-_./="); }

JobOptions JobOptions::parse(const BackendSettings& settings, const std::string& zk,
                             const std::string& secret_file) {
  JobOptions options{.access = {.zk = zk, .secret_file = secret_file},
                     .user = user_name().substr(0, kLongestWord)};
  for (const auto& [name, value] : settings) {
    try {
      if (name == "pool") options.access.name = parse_name(value);
      if (name == "pool-secret") options.access.secret_file = parse_path(value);
      if (name == "pool-label") options.labels.push_back(parse_label(value));
      if (name == "pool-user") options.user = parse_name(value);
      if (name == "priority") options.priority = parse_priority(value);
      if (name == "queue-timeout") options.queue_timeout = parse_time(value, 1ms);
    } catch (const std::invalid_argument& error) {
      refuse("--{}: {}", name, error.what());
    }
    if (name != "env") continue;
    const auto [variable, text] = parse_variable(value);
    options.environment[variable] = text;
  }
  if (zk.empty()) refuse("--on pool needs --zk, the pool's ZooKeeper");
  if (options.access.secret_file.empty())
    refuse("--on pool needs --pool-secret, the file that its agents have");
  io::Secret::read(options.access.secret_file);
  return options;
}

}  // namespace pool
}  // namespace bsp::deploy
