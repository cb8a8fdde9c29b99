// `bsp-run check`: runs a job once undisturbed and once under crashes and resizing, and names the
// first answer or State that differs between the two.
#include <fmt/core.h>

#include <map>

#include "deploy/backends/local/backend.h"
#include "deploy/cli/command_line.h"
#include "deploy/cli/commands.h"
#include "deploy/cli/help.h"
#include "deploy/job/apps.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/supervisor.h"
#include "io/base/temporary_folder.h"
#include "io/net/secret.h"
#include "runtime/output/output_folder.h"

namespace bsp::deploy {
namespace {

// The checksums of every answer and State, from both runs.
class ChecksumLog {
 public:
  void add(const event::Audit& audit) {
    const Place place{audit.step, audit.partition.value_or(kMaster)};
    const auto [first, is_new] = checksums_.emplace(place, audit.checksum);
    if (!is_new && first->second != audit.checksum)
      difference_ = std::min(difference_.value_or(place), place);
  }

  uint64_t steps() const { return checksums_.empty() ? 0 : checksums_.rbegin()->first.first; }

  std::optional<std::string> first_difference() const {
    if (!difference_) return std::nullopt;
    const auto [step, partition] = *difference_;
    if (partition == kMaster) {
      return fmt::format(
          "step {}: all partitions agree, but the State after update() differs. Look in combine() "
          "and update() for a clock, a random source, or something kept outside State",
          step);
    }
    return fmt::format(
        "step {}, partition {}: compute() gave two different answers. Look for a clock, a random "
        "source other than Context::random, a global, or a Cache that restore() does not rebuild",
        step, partition);
  }

 private:
  using Place = std::pair<uint64_t, uint32_t>;
  static constexpr uint32_t kMaster = UINT32_MAX;

  std::map<Place, uint64_t> checksums_;
  std::optional<Place> difference_;
};

// Takes turns at the faults, spread evenly over the steps.
class FaultInjector {
 public:
  explicit FaultInjector(uint64_t steps) : steps_(steps) {}

  void on_event(const coord::Event& event, Supervisor& supervisor) {
    if (const auto* leader = event.as<event::Leader>()) leader_ = leader->process.pid;
    const auto* commit = event.as<event::Committed>();
    const uint64_t step = commit != nullptr ? commit->step : 0;
    const bool is_due =
        faults_ == 0 ? event.is<event::Joined>() : step > 0 && step >= steps_ * faults_ / kFaults;
    if (!is_due || faults_ == kFaults || step == steps_) return;
    const std::vector<pid_t> workers = supervisor.pids(Role::kWorker);
    switch (faults_++ % 4) {
      case 0:
        if (!workers.empty()) supervisor.kill(workers[faults_ % workers.size()]);
        return;
      case 1:
        return supervisor.kill(leader_);
      case 2:
        return supervisor.resize(Role::kWorker, 1);
      default:
        return supervisor.resize(Role::kWorker, 3);
    }
  }

  uint32_t faults() const { return faults_; }

 private:
  static constexpr uint32_t kFaults = 10;

  uint64_t steps_;
  uint32_t faults_ = 0;
  pid_t leader_ = 0;
};

Outcome run_with_checksums(JobRequest request, runtime::Plugin& plugin, const std::string& output,
                           const LocalBackend::Observer& observer) {
  request.output = output;
  request.process.job = "check-" + io::to_hex(io::random_bytes(5));
  request.settings.set_audit(true);
  Outcome outcome = run_job(LocalBackend(observer), request, plugin);
  const JobFolder folder(request.process.job);
  discard_run(folder, print_warning);
  folder.remove("");
  return outcome;
}

std::optional<std::string> first_different_file(const std::string& calm, const std::string& rough) {
  io::Storage& storage = io::local_storage();
  const runtime::Manifest manifest = runtime::OutputFolder::examine(storage, calm).finished.value();
  for (const auto& [name, size] : manifest.sizes) {
    if (name == "report.json" || name == runtime::kEventsFile || name == runtime::kPageFile)
      continue;
    if (storage.read_all(calm + "/" + name) != storage.read_all(rough + "/" + name)) {
      return fmt::format("every step agrees, but {} differs. Look in finish() and write()", name);
    }
  }
  return std::nullopt;
}

}  // namespace

Outcome check_app(const Arguments& arguments) {
  if (arguments.empty() || arguments[0].starts_with('-')) parse_operands("check", arguments, 1, 1);
  runtime::Plugin plugin = load_app(arguments[0]);
  JobRequest request =
      parse_job("check", arguments[0], plugin, {arguments.begin() + 1, arguments.end()});
  if (request.target.backend != kLocal)
    refuse("`bsp-run check` runs on this machine; leave out --on");
  const io::TemporaryFolder outputs(request.process.scratch);
  const std::string calm_output = outputs.path() + "/calm";
  const std::string rough_output = outputs.path() + "/rough";
  ChecksumLog audit;
  const auto record = [&audit](const coord::Event& event, Supervisor&) {
    if (const auto* checksum = event.as<event::Audit>()) audit.add(*checksum);
  };
  request.workers = 1;
  request.process.threads = 1;
  if (Outcome calm = run_with_checksums(request, plugin, calm_output, record);
      calm.status != Status::kDone)
    return calm;

  const uint64_t steps = audit.steps();
  FaultInjector injector(steps);
  request.workers = 3;
  request.process.threads = 2;
  // Or a quick job would be over before the first fault.
  request.settings.set_commit_each(true);
  Outcome rough = run_with_checksums(request, plugin, rough_output,
                                     [&](const coord::Event& event, Supervisor& supervisor) {
                                       record(event, supervisor);
                                       injector.on_event(event, supervisor);
                                     });
  auto difference = audit.first_difference();
  if (!difference && rough.status != Status::kDone) return rough;
  if (!difference) difference = first_different_file(calm_output, rough_output);
  if (difference) return {Status::kFailed, "the check failed: " + *difference};
  return {Status::kDone,
          fmt::format(
              "The same bytes in all {} steps, calmly and through {} crashes and resizings.\n{}",
              steps, injector.faults(), list_members(plugin.app().traits()))};
}

}  // namespace bsp::deploy
