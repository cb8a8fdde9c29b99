#include "deploy/cli/commands.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "deploy/backends/backends.h"
#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/cluster/submission.h"
#include "deploy/backends/pool/slot_process.h"
#include "deploy/cli/command_line.h"
#include "deploy/cli/help.h"
#include "deploy/job/apps.h"
#include "deploy/job/job.h"
#include "deploy/watch/ui/ui.h"
#include "deploy/watch/web/web.h"
#include "io/net/secret.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {
namespace {

Outcome list_apps(const Arguments& arguments) {
  parse_operands("apps", arguments, 0, 0);
  Outcome listing;
  for (const auto& [name, path] : bundled_apps()) {
    listing.message +=
        fmt::format("{:<12}{}\n", name, runtime::Plugin::load(path).app().traits().description);
  }
  return listing;
}

Outcome scale_job(const Arguments& arguments) {
  const JobArguments given("scale", arguments, 2, 2);
  const auto workers = static_cast<uint32_t>(parse_count(given.operands[1], 0, kMostWorkers));
  given.job().scale(workers);
  return {Status::kDone, fmt::format("Job {} goes to {} workers.\n", given.operands[0], workers)};
}

Outcome cancel_job(const Arguments& arguments) {
  const Job job = JobArguments("cancel", arguments, 1, 1).job();
  const auto state = job.cancel();
  return {Status::kDone,
          fmt::format("Job {} is {}.\n", job.name(), state ? *state + " already" : "cancelled")};
}

Outcome checkpoint_job(const Arguments& arguments) {
  const JobArguments given("checkpoint", arguments, 2, 2);
  const std::string folder = parse_location(given.operands[1]);
  return {Status::kDone,
          fmt::format("Saved step {}. Add --from {} to the job's command to start from it.\n",
                      given.job().checkpoint(folder), folder)};
}

Outcome serve_ui(const Arguments& arguments) {
  constexpr size_t kTokenBytes = 16;
  uint16_t port = 0;
  const Arguments words = parse_operands("ui", arguments, 0, 1, [&](Options& options) {
    options.count("port", "The port on 127.0.0.1 (default: any free one)", 0, UINT16_MAX, port);
  });

  const std::string token = io::to_hex(io::random_bytes(kTokenBytes));
  const auto ui = make_ui(token, words.empty() ? "" : words[0]);
  io::UvLoop loop;
  // There is nothing to save, and threads that follow a cluster cannot be interrupted.
  const io::SignalWatch interrupt(loop, SIGINT, [] { _exit(0); });
  const io::SignalWatch terminate(loop, SIGTERM, [] { _exit(0); });
  const auto server = listen_on(kLoopback, port, ui);
  // No browser is started, since every user of the machine could read its command line.
  fmt::print("http://{}:{}/?token={}{}\n", kLoopback, server->port(), token,
             words.empty() ? "" : "&job=" + words[0]);
  std::fflush(stdout);
  fmt::print(stderr,
             "bsp-run: open that address; Ctrl-C ends the dashboard, and no job. From another "
             "machine: ssh -L {0}:{1}:{0} {2}\n",
             server->port(), kLoopback, runtime::host_name());
  for (;;) loop.run();
}

// A pool's agent starts this for each worker.
Outcome fill_slot(const Arguments& arguments) {
  parse_operands("slot", arguments, 0, 0);
  pool::run_slot();
}

// What a launcher runs beside a steward whose mailbox it does not reach itself.
Outcome post(const Arguments& arguments) {
  const Arguments words = parse_operands("post", arguments, 2, 2);
  std::ios::sync_with_stdio(false);
  post_to_mailbox(words[0], words[1], std::string(std::istreambuf_iterator<char>(std::cin), {}));
  return {};
}

Outcome help(const Arguments& arguments) {
  const Arguments words = parse_operands("help", arguments, 0, 1);
  return {Status::kDone, words.empty() ? overview() : help_of(words[0], options_of(words))};
}

constexpr Subcommand kSubcommands[] = {
    {"apps", "", "List the bundled apps", "", list_apps},
    {"new", "NAME", "Write a folder NAME with an app of your own to start from", "mine", new_app},
    {"check", "APP", "Check that an app gives the same bytes under crashes",
     "stats --input data.csv", check_app},
    {"debug", "APP", "Run a job, a step or one partition in this thread, as for gdb",
     "--step 1 --partition 0 stats --input data.csv --output out", debug_app},
    {"status", "[JOB]", "List your jobs, or show what one is doing", "clicks --json", show_status},
    {"ui", "[JOB]", "Serve a dashboard of your running and finished jobs", "clicks --port 8080",
     serve_ui},
    {"scale", "JOB WORKERS", "Change a running job's number of workers", "clicks 8", scale_job},
    {"cancel", "JOB", "End a job, and discard its state", "clicks", cancel_job},
    {"checkpoint", "JOB DIR", "Save a job's newest commit, for --from DIR", "clicks saved",
     checkpoint_job},
    {"store", "JOB get|set|add|append|compare-set|delete|check|wait|count|list",
     "Read or change a job's key-value store", "clicks set stop now", use_store},
    {"pool", "", "Be an agent of a pool, and offer this machine to jobs that say --on pool",
     "--zk zk:2181 --secret-file pool.secret --policy priority --label ssd", serve_pool},
    {"master", "", "Be one master of a job, in a manifest or a hand-made cluster",
     "--job clicks --submission first --zk zk:2181 --secret-file secret", run_master},
    {"worker", "", "Be one worker of such a job",
     "--job clicks --submission first --zk zk:2181 --secret-file secret --threads 8", run_worker},
    {"steward", "-- APP OPTIONS", "Admit such a job, and see it through",
     "--job clicks --submission first --zk zk:2181 --secret-file secret -- stats "
     "--input /shared/data.csv --output /shared/out",
     serve_as_steward},
    {"completion", "bash|zsh|fish", "Print the script that completes these commands in a shell",
     "fish > ~/.config/fish/completions/bsp-run.fish", print_completion_script},
    {"help", "[COMMAND]", "Show the options of a command or an app, with an example", "logreg",
     help},
    {"complete", "WORD...", "", "sta", complete},
    {"slot", "", "", "", fill_slot},
    {"post", "MAILBOX NAME", "", "mailbox order < order.json", post},
};

}  // namespace

std::span<const Subcommand> subcommands() { return kSubcommands; }

const Subcommand* subcommand_named(std::string_view name) {
  const auto* found = std::ranges::find(kSubcommands, name, &Subcommand::name);
  return found == std::end(kSubcommands) ? nullptr : found;
}

Outcome run_command(const std::string& word, const Arguments& arguments) {
  if (const Subcommand* command = subcommand_named(word)) return command->run(arguments);
  runtime::Plugin plugin = load_app(word);
  const JobRequest request = parse_job("", word, plugin, arguments);
  Outcome outcome = run_job(backend_named(request.target.backend), request, plugin);
  return with_debugging_advice(std::move(outcome), plugin, word, arguments);
}

Arguments parse_operands(const std::string& command, const Arguments& arguments, size_t least,
                         size_t most, const AddOptions& add_options) {
  Arguments words;
  Options options(command);
  options.operands(words);
  if (add_options) add_options(options);
  options.parse(arguments);
  if (words.size() < least || words.size() > most)
    refuse("usage: bsp-run {} {}", command, subcommand_named(command)->operands);
  return words;
}

JobArguments::JobArguments(const std::string& command, const Arguments& arguments, size_t least,
                           size_t most, const AddOptions& add_options) {
  target.backend.clear();
  operands = parse_operands(command, arguments, least, most, [&](Options& options) {
    if (add_options) add_options(options);
    add_backend_options(options, target);
  });
  const auto record = operands.empty() || target.backend == kLocal
                          ? std::nullopt
                          : SubmissionRecord::recall(operands[0]);
  if (target.backend.empty()) target.backend = record ? record->backend : kLocal;
  if (record && record->backend == target.backend)
    target.settings = overlaid(record->settings, target.settings);
  check_backend_options(target);
}

Job JobArguments::job() const {
  return Job::find(backend_named(target.backend), target.settings, operands.at(0), print_warning);
}

}  // namespace bsp::deploy
