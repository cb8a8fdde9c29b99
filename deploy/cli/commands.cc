#include "deploy/cli/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "deploy/backends/cluster/cluster_launch.h"
#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/local/local_launch.h"
#include "deploy/backends/pool/backend.h"
#include "deploy/cli/backends.h"
#include "deploy/cli/check.h"
#include "deploy/cli/completion.h"
#include "deploy/cli/debug.h"
#include "deploy/cli/help.h"
#include "deploy/cli/job_commands.h"
#include "deploy/cli/new_app.h"
#include "deploy/cli/pool_command.h"
#include "deploy/cli/store_command.h"
#include "deploy/cli/ui_command.h"
#include "deploy/job/apps.h"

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

Outcome write_app(const Arguments& arguments) {
  return {Status::kDone, new_app(parse_operands("new", arguments, 1, 1))};
}

Outcome check(const Arguments& arguments) {
  if (arguments.empty() || arguments[0].starts_with('-')) parse_operands("check", arguments, 1, 1);
  runtime::Plugin plugin = load_app(arguments[0]);
  const Arguments options(arguments.begin() + 1, arguments.end());
  JobRequest request = parse_job("check " + arguments[0], plugin, options, /*needs_output=*/false);
  if (!request.cluster.backend.empty())
    refuse("`bsp-run check` runs on this machine; leave out --on");
  return check_app(std::move(request), plugin);
}

template <proto::Member::Role kRole>
Outcome run_as(const Arguments& arguments) {
  const MemberOptions options = parse_member(kRole, arguments);
  if (options.submission.empty()) runtime::run_process(options.process);
  run_member(options);
}

Outcome steward(const Arguments& arguments) { run_steward(parse_steward(arguments)); }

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
    {"new", "NAME", "Write a folder NAME with an app of your own to start from", "mine", write_app},
    {"check", "APP", "Check that an app gives the same bytes under crashes",
     "stats --input data.csv", check},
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
     "--job clicks --submission first --zk zk:2181 --secret-file secret",
     run_as<proto::Member::MASTER>},
    {"worker", "", "Be one worker of such a job",
     "--job clicks --submission first --zk zk:2181 --secret-file secret --threads 8",
     run_as<proto::Member::WORKER>},
    {"steward", "-- APP OPTIONS", "Admit such a job, and see it through",
     "--job clicks --submission first --zk zk:2181 --secret-file secret -- stats "
     "--input /shared/data.csv --output /shared/out",
     steward},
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
  const JobRequest request = parse_job(word, plugin, arguments, /*needs_output=*/true);
  const std::string& on = request.cluster.backend;
  Outcome outcome = on.empty()    ? launch(request, plugin)
                    : on == kPool ? launch_on_pool(request, word, plugin)
                                  : launch_on_cluster(request, word, plugin, backend_named(on));
  return with_debugging_advice(std::move(outcome), plugin, word, arguments);
}

Arguments parse_operands(const std::string& command, const Arguments& arguments, size_t least,
                         size_t most) {
  Arguments words;
  Options options(command);
  options.positional("OPERANDS", "", words);
  options.parse(arguments);
  if (words.size() >= least && words.size() <= most) return words;
  refuse("usage: bsp-run {} {}", command, subcommand_named(command)->operands);
}

}  // namespace bsp::deploy
