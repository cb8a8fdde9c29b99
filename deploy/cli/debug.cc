// `bsp-run debug`: runs a job, one of its steps or one partition of that in this process.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "deploy/backends/local/local_commands.h"
#include "deploy/cli/command_line.h"
#include "deploy/cli/commands.h"
#include "deploy/job/admission.h"
#include "deploy/job/apps.h"
#include "deploy/job/saved_checkpoint.h"
#include "deploy/process/shell.h"
#include "io/base/installation.h"
#include "runtime/driver/in_process.h"
#include "runtime/plan/checkpoint_folder.h"
#include "runtime/plan/job_changes.h"
#include "runtime/plan/planning.h"
#include "runtime/store/make_store.h"

namespace bsp::deploy {
namespace {

struct Scope {
  uint64_t step = 0;  // 0: all.
  std::optional<uint32_t> partition;
  bool from_start = false;
  bool calls_completed = false;
  std::string into;
};

void say(const std::string& text) { std::fputs(("bsp-run: " + text + "\n").c_str(), stderr); }

void show(const runtime::DriverRemarks::Message& message) {
  say(fmt::format("{}step {}: {}",
                  message.partition ? fmt::format("partition {}, ", *message.partition) : "",
                  message.step, message.text));
}

// Ours come before the app, so that they cannot clash with its options. Returns the rest.
Arguments parse_scope(const Arguments& arguments, Scope& scope) {
  Options options("debug");
  options.count("step", "Stop after this step (default: run the whole job)", 1, INT64_MAX,
                scope.step);
  options.count("partition", "Of that step, compute only this partition", 0, UINT32_MAX,
                [&](uint64_t n) { scope.partition = n; });
  options.toggle("from-start", "Do not start from a commit of the same job", scope.from_start);
  options.toggle("completed", "Call the app's completion hook too", scope.calls_completed);
  options.path("into", "DIR", "Leave the result files in this new folder", scope.into);
  auto app = arguments.begin();
  while (app != arguments.end() && app->starts_with('-')) {
    const bool has_value = *app == "--step" || *app == "--partition" || *app == "--into";
    app += has_value && app + 1 != arguments.end() ? 2 : 1;
  }
  options.parse({arguments.begin(), app});
  if (app == arguments.end()) {
    refuse("usage: bsp-run debug [--step N] [--partition P] APP [OPTIONS OF THE JOB]");
  }
  if (!scope.into.empty() && (scope.step != 0 || scope.partition))
    refuse("--into: only the whole job has result files");
  if (!scope.into.empty() && !io::local_storage().list(scope.into).empty())
    refuse("--into: {} is not empty", scope.into);
  return {app, arguments.end()};
}

// What the job that these options name has committed before that step, if it is unfinished here.
coord::NewestCommits recover_job(const JobRequest& request, runtime::Plugin& plugin,
                                 coord::JobSpec& job_spec, uint64_t before) {
  const std::string name = job_name(request, job_spec.spec.parameters());
  const JobFolder folder(name);
  const auto spec = folder.spec();
  if (!spec || !folder.is_unfinished() || folder.has(JobFolder::kCluster)) return {};
  const auto old = runtime::load_job_spec(*spec, spec->checkpoints());
  if (!old) return {};
  const runtime::JobChanges changes = runtime::changes_between(*old, job_spec, plugin);
  if (const auto& why = changes.obstacles.empty() ? changes.limits : changes.obstacles;
      !why.empty()) {
    say(fmt::format("the commits of job {} are not used: {}", name, fmt::join(why, "; ")));
    return {};
  }
  coord::NewestCommits recovered;
  try {
    LocalJobControl(name, say).run(
        [&](RunClient& client) { return read_commits(client, before, &recovered); });
  } catch (const Error& error) {
    say(fmt::format("the commits of job {} are not used: {}", name, error.what()));
    return {};
  }
  if (recovered.layout) runtime::keep_input_plan(*old, job_spec);
  if (!recovered.newest) return recovered;
  say(fmt::format("starting from step {}, as job {} has committed it",
                  recovered.newest->progress.step(), name));
  if (changes.has_new_plugin) say("the plugin has changed since; --from-start uses no commit");
  return recovered;
}

std::string describe(const runtime::DriverRemarks& remarks) {
  std::string text;
  for (const auto& [name, value] : remarks.metrics) text += fmt::format("  {}: {}\n", name, value);
  for (const auto& [name, value] : remarks.counters) text += fmt::format("  {}: {}\n", name, value);
  return text;
}

// gdb needs the program itself, and in a bundle bsp-run is a script that starts it with a loader.
Arguments own_program() {
  const std::string path = Program::current().path;
  return io::is_run_by_loader() ? Arguments{"sh", path} : Arguments{path};
}

}  // namespace

Outcome debug_app(const Arguments& arguments) {
  Scope scope;
  const Arguments words = parse_scope(arguments, scope);
  runtime::Plugin plugin = load_app(words[0]);
  const JobRequest request = parse_job("debug", words[0], plugin, {words.begin() + 1, words.end()});
  coord::JobSpec job_spec =
      runtime::plan_job(io::any_storage(), plugin, request.parameters, request.input);
  if (request.instruction_set != 0) runtime::pin_instruction_set(request.instruction_set);
  coord::NewestCommits start;
  if (!scope.from_start && !plugin.app().traits().is_stateful) {
    // The files of its finished trials are with the job.
    if (!request.parameters.has_sweep())
      start = recover_job(request, plugin, job_spec, scope.step == 0 ? UINT64_MAX : scope.step);
    if (!start.newest && !request.from.empty())
      start = runtime::recover_checkpoint(request.from, plugin, job_spec);
  }
  // One thread, so that a debugger sees the calls in order.
  runtime::InProcessJob job{.plugin = std::move(plugin),
                            .job_spec = job_spec,
                            .start = start,
                            .store = Store(runtime::make_memory_backend()),
                            .threads = 1,
                            .on_message = show};

  if (scope.partition) {
    if (scope.step == 0) scope.step = start.newest ? start.newest->progress.step() + 1 : 1;
    const runtime::Replay replay = runtime::replay(std::move(job), scope.step, *scope.partition);
    std::ranges::for_each(replay.messages, show);
    return {Status::kDone,
            fmt::format("Partition {} has answered step {} with {} bytes. Without --partition, all "
                        "answers are combined and the master takes its turn.\n{}",
                        *scope.partition, scope.step, replay.bytes.size(), describe(replay))};
  }
  if (scope.step != 0) {
    return {Status::kDone, fmt::format("Step {} is done.\n{}", scope.step,
                                       describe(runtime::run_through(std::move(job), scope.step)))};
  }
  const runtime::DriverResult result = runtime::run_to_end(std::move(job), scope.calls_completed);
  if (!scope.into.empty()) {
    for (const auto& [name, bytes] : result.files) {
      const auto path = std::filesystem::path(scope.into) / name;
      io::local_storage().make_folders(path.parent_path());
      io::local_storage().write_all(path, bytes);
    }
  }
  return {Status::kDone, result.summary};
}

Outcome with_debugging_advice(Outcome outcome, const runtime::Plugin& plugin,
                              const std::string& app, const Arguments& options) {
  if (outcome.status != Status::kFailed || (!outcome.culprit && !names_a_file(app))) return outcome;
  Arguments words{"gdb"};
  // Only a signal stops gdb by itself.
  if (!outcome.culprit || outcome.culprit->threw())
    words.insert(words.end(), {"-ex", "catch throw"});
  words.insert(words.end(), {"-ex", "run", "--args"});
  std::ranges::move(own_program(), std::back_inserter(words));
  words.emplace_back("debug");
  if (const auto& culprit = outcome.culprit) {
    words.insert(words.end(), {"--step", std::to_string(culprit->step())});
    if (!plugin.app().traits().is_stateful)
      words.insert(words.end(), {"--partition", std::to_string(culprit->partition())});
  }
  words.push_back(app);
  for (size_t i = 0; i < options.size(); ++i) {
    // It is of no use here, and its value may be a password.
    if (options[i] == "--env") {
      ++i;
    } else if (!options[i].starts_with("--env=")) {
      words.push_back(options[i]);
    }
  }
  std::ranges::transform(words, words.begin(), shell_word);
  outcome.message += fmt::format("\nTo debug it: {}", fmt::join(words, " "));
  return outcome;
}

}  // namespace bsp::deploy
