// The commands that are a job's own processes: `master`, `worker` and `steward`.
#include <algorithm>

#include "deploy/backends/cluster/steward.h"
#include "deploy/cli/command_line.h"
#include "deploy/cli/commands.h"
#include "deploy/job/job_folder.h"
#include "deploy/watch/page/page.h"

namespace bsp::deploy {
namespace {

constexpr uint64_t kLeastMemory = uint64_t{1} << 20;

Options::Option add_member_options(Options& options, MemberOptions& member) {
  options.group("Options");
  options.text("job", "NAME", "The job", member.process.job)->required();
  const auto submission =
      options.text("submission", "ID", "Any word, the same for all; a new one runs the job again",
                   member.submission);
  options.time("give-up-after", "Longest wait to join the job (default 10m)", 1s,
               [&](Duration time) { member.give_up = time; });
  add_process_options(options, member.process, /*required=*/true);
  return submission;
}

Outcome run_as(proto::Member::Role role, const Arguments& arguments) {
  MemberOptions member{
      .process = {.role = role, .scratch = default_scratch(), .make_page = make_report_page}};
  runtime::ProcessOptions& process = member.process;
  Options options(runtime::role_name(role));
  add_member_options(options, member);
  options.text("run", "ID",
               "In place of --submission: a launcher's run, as `bsp-run status` shows it",
               process.run);
  // Between a launcher and its children.
  options.group("");
  options.count("launcher-socket", "", 0, INT32_MAX, process.launcher_socket);
  options.path("job-folder", "", "", process.job_folder);
  options.count("share", "", 0, kMostWorkers, process.share);
  options.count("shares", "", 0, kMostWorkers, process.shares);
  options.parse(arguments);
  if (process.run.empty() == member.submission.empty()) refuse("give either --submission or --run");
  check_job_name(process.job);
  if (member.submission.empty()) runtime::run_process(process);
  run_member(member);
}

}  // namespace

// /tmp is not the default, because it is often in memory.
std::string default_scratch() {
  const char* temporary = std::getenv("TMPDIR");
  return temporary != nullptr && temporary[0] != '\0' ? parse_path(temporary) : "/var/tmp";
}

void add_process_options(Options& options, runtime::ProcessOptions& process, bool required) {
  options.count("threads", "In each worker (default: its share of the cores)", 1, 4096,
                process.threads);
  options.add("memory", "SIZE", "One process's budget, such as 4GiB (default: most of its share)",
              [&](const std::string& value) { process.memory = parse_size(value, kLeastMemory); });
  options.path("scratch", "DIR", "Where data past that budget goes (default $TMPDIR or /var/tmp)",
               process.scratch);
  options.text("host", "ADDRESS", "IP address, name, interface or network at which others reach it",
               process.host);
  options.add("ports", "A-B", "Ports to listen on, two for each master (default: any)",
              [&](const std::string& value) {
                std::tie(process.first_port, process.last_port) = parse_ports(value);
              });
  options
      .add("zk", "HOSTS[/CHROOT]", required ? "ZooKeeper" : "ZooKeeper (default: an embedded one)",
           [&](const std::string& value) {
             const auto ensemble = runtime::Ensemble::parse(value);
             process.zk = ensemble.servers + ensemble.chroot;
           })
      ->required(required);
  options
      .path("secret-file", "FILE",
            required ? "The job's secret" : "The job's secret (default: a random one)",
            process.secret_file)
      ->required(required);
}

Outcome run_master(const Arguments& arguments) { return run_as(proto::Member::MASTER, arguments); }

Outcome run_worker(const Arguments& arguments) { return run_as(proto::Member::WORKER, arguments); }

Outcome serve_as_steward(const Arguments& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  const Arguments job(dashes + (dashes == arguments.end() ? 0 : 1), arguments.end());
  StewardOptions steward;
  steward.process.make_page = make_report_page;
  Options options("steward");
  add_member_options(options, steward)->required();
  options.toggle("cancel", "Discard the job's state, and run nothing", steward.cancels);
  // Between a launcher and its steward.
  options.group("");
  options.location("mailbox", "", steward.mailbox);
  options.text("posted-plugin", "", "", steward.posted_plugin);
  options.parse({arguments.begin(), dashes});
  check_job_name(steward.process.job);
  if (steward.cancels) run_steward(steward);
  if (job.empty()) refuse("usage: bsp-run steward OPTIONS -- APP OPTIONS");
  steward.app = job.front();
  steward.parse = [job](runtime::Plugin& plugin) {
    return parse_job("", job.front(), plugin, {job.begin() + 1, job.end()});
  };
  run_steward(steward);
}

}  // namespace bsp::deploy
