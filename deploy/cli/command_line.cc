#include "deploy/cli/command_line.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <algorithm>
#include <set>

#include "deploy/backends/backends.h"
#include "deploy/cli/help.h"
#include "deploy/cli/sweep_options.h"
#include "deploy/watch/page/page.h"
#include "io/table/input.h"
#include "runtime/plan/planning.h"

namespace bsp::deploy {
namespace {

constexpr uint32_t kMostPartitions = 65536;

std::map<std::string, Options::Option> add_app_options(Options& options, runtime::Plugin& plugin) {
  std::map<std::string, Options::Option> added;
  options.group(fmt::format("Options of {}", plugin.app().traits().name));
  for (const Flag& flag : plugin.flags()) {
    const auto set = [&plugin, &flag](const std::string& value) {
      plugin.set_flag(flag.name(), value);
    };
    const auto kind = flag.is_path() ? Options::Value::kLocation : Options::Value::kText;
    const auto option = flag.value_name().empty()
                            ? options.toggle(flag.name(), flag.help(),
                                             [set](bool on) { set(on ? "true" : "false"); })
                            : options.add(flag.name(), flag.value_name(), flag.help(), set, kind);
    added.emplace(flag.name(), option->required(flag.is_required() && !flag.value_name().empty()));
  }
  return added;
}

Options::Option add_paths_option(Options& options, const std::string& name, const std::string& help,
                                 google::protobuf::RepeatedPtrField<std::string>& paths) {
  const auto add = [&paths](const std::string& value) { *paths.Add() = value; };
  return options.add(name, "PATH", help, add, Options::Value::kLocation)
      ->take_all()
      ->allow_extra_args();
}

void add_input_options(Options& options, proto::InputOptions::Use use, proto::InputOptions& input) {
  options.group("Input");
  add_paths_option(options, "input", "A file, folder, glob or URL; may repeat (required)",
                   *input.mutable_paths())
      ->required();
  for (const io::InputFlag& known : io::input_flags(use)) {
    const std::string name(known.name);
    const auto set = [&input, name](const std::string& value) {
      runtime::set_name_and_value(*input.add_flags(), name, value);
    };
    const auto option =
        options.add(name, std::string(known.value_name), std::string(known.help), set);
    if (known.value_name.find(',') != std::string_view::npos) option->join(',');
  }
}

int64_t parse_instruction_set(const std::string& name) {
  std::string names;
  for (int64_t left = HWY_TARGETS; left != 0; left &= left - 1) {
    const int64_t target = left & -left;
    if (strcasecmp(name.c_str(), hwy::TargetName(target)) == 0) return target;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", hwy::TargetName(target));
  }
  throw std::invalid_argument(fmt::format("'{}' is not one of {}", name, names));
}

void add_job_options(Options& options, JobRequest& request, bool needs_output) {
  proto::JobParameters& parameters = request.parameters;
  parameters.set_seed(1);
  options.group("The job");
  options
      .location("output", needs_output ? "Where the result goes (required)" : "Not used",
                request.output)
      ->required(needs_output);
  options.toggle("overwrite", "Replace another job's finished output", request.overwrite);
  options.toggle("fresh", "Discard unfinished work, and start over", request.fresh);
  options.count("steps", "Most supersteps", 1, INT64_MAX,
                [&](uint64_t n) { parameters.set_step_limit(n); });
  options.time("deadline", "Stop resumably after this long, such as 90s or 2h", 1ms,
               [&](Duration time) { request.deadline = time; });
  options.count("seed", "The seed of all randomness (default 1)", 0, UINT64_MAX,
                [&](uint64_t n) { parameters.set_seed(n); });
  options.count("partitions", "Pieces of the input (default: from its size)", 1, kMostPartitions,
                [&](uint64_t n) { parameters.set_partitions(n); });
  options.location("from", "Start from what `bsp-run checkpoint` saved", request.from);
  options.add(
      "instruction-set", "NAME", "Such as AVX2, for mixed hosts (default: the best here)",
      [&](const std::string& value) { request.instruction_set = parse_instruction_set(value); });

  options.group("Processes");
  options.count("workers", "Worker processes (default 2)", 0, kMostWorkers, request.workers);
  options.count("masters", "The leader plus standbys (default 2)", 0, 16, request.masters);
}

void add_fault_options(Options& options, JobRequest& request) {
  proto::Settings& settings = request.settings;
  options.group("Faults");
  options.add("commit", "trailing|each",
              "Commit beside the next step, or before it (default trailing)",
              [&](const std::string& value) {
                settings.set_commit_each(parse_choice(value, {"trailing", "each"}) == "each");
              });
  options.location("checkpoints", "For large state (default OUTPUT/_bsp)", request.checkpoints);
  options.count("keep", "Commits kept (default 2)", 1, 1000,
                [&](uint64_t n) { settings.set_keep(n); });
  options.count("replicas", "Workers that hold each partition (default 1)", 1, 16,
                [&](uint64_t n) { settings.set_replicas(n); });
  options.time("peer-timeout", "Silence after which a process counts as dead (default 3s)", 100ms,
               [&](Duration time) { settings.set_peer_timeout_us(time.count()); });
  options.time("give-up-after", "Longest wait for ZooKeeper, a disk or a process (default 60s)", 1s,
               [&](Duration time) { settings.set_give_up_us(time.count()); });
  options.time("step-timeout", "Time after which a call of the app counts as hung (default: none)",
               10ms, [&](Duration time) { settings.set_step_timeout_us(time.count()); });
  const auto ratio = options.add(
      "min-ratio", "R", "Close a step with this share of the partitions; results then vary",
      [&](const std::string& value) { request.parameters.set_min_ratio(parse_ratio(value)); });
  options
      .time("min-wait", "How long --min-ratio waits for all first", {},
            [&](Duration time) { request.parameters.set_min_wait_us(time.count()); })
      ->needs(ratio);
}

std::vector<std::string> backends_with(const std::string& option) {
  std::vector<std::string> names;
  for (const Backend* backend : backends()) {
    if (std::ranges::count(backend->options, option, &Backend::Option::name) > 0)
      names.push_back(backend->name);
  }
  return names;
}

void add_export_options(Options& options, JobRequest& request) {
  options.add("metrics", "[HOST:]PORT", "Serve Prometheus metrics there (default host 127.0.0.1)",
              [&](const std::string& value) {
                const auto [host, port] = parse_host_and_port(value);
                request.metrics.emplace().set_host(host);
                request.metrics->set_port(port);
              });
  const auto set_trace = [&request](const std::string& value) {
    if (value == "false") return;
    request.settings.set_trace(true);
    request.target.arguments.emplace_back("--trace=true");
    if (!value.empty() && value != "true") request.trace = parse_path(value);
  };
  options.add("trace", "[FILE]", "Write a Chrome trace (default JOB.trace.json)", set_trace)
      ->expected(0, 1);
}

// A steward has no use for these.
void add_launcher_options(Options& options, JobRequest& request) {
  options.group("The job");
  options.text("job", "NAME", "Default: made from the app, options and paths", request.process.job);
  options.path("events", "FILE", "Append the event log here too, as it happens", request.events);
  options.toggle("quiet", "Show no progress", request.quiet);
  options.toggle("verbose", "Show every lease, move and commit too", request.verbose);
  add_export_options(options, request);
  options.config_file(request.config);
  options.group("Processes");
  add_process_options(options, request.process, /*required=*/false);

  LaunchTarget& target = request.target;
  options.group("Clusters");
  options.toggle("detach", "Return once the job is submitted", target.detach);
  options.toggle("dry-run", "Print the manifest, and submit nothing", target.dry_run);
  options.time("start-timeout", "How long the cluster may refuse to start the job (default 20s)",
               {}, [&](Duration time) { target.start_timeout = time; });
  options.add("scratch-size", "SIZE", "Scratch space to ask for, for each process",
              [&](const std::string& value) { target.scratch_size = parse_size(value, 1 << 20); });
  add_backend_options(options, target);
}

// Each option that bears on the job, with its given or default value as it would be typed. Never
// the value of a variable, which may be a credential.
std::vector<std::pair<std::string, std::string>> effective_options(const JobRequest& request,
                                                                   runtime::Plugin& plugin) {
  std::map<std::string, std::string> values;
  const auto add = [&](const std::string& name, const auto& value, bool applies = true) {
    const std::string text = fmt::format("{}", value);
    if (applies && !text.empty()) values[name] += values[name].empty() ? text : " " + text;
  };
  const auto add_time = [&](const std::string& name, int64_t microseconds) {
    add(name, fmt::format("{}s", to_seconds(Duration(microseconds))), microseconds > 0);
  };
  for (const Flag& flag : plugin.flags()) add(flag.name(), flag.get().value_or(""));
  for (const std::string& path : request.input.paths()) add("input", path);
  for (const std::string& path : request.input.validation_paths()) add("validation", path);
  for (const auto& flag : request.input.flags()) add(flag.name(), flag.value());

  const proto::JobParameters& parameters = request.parameters;
  add("output", request.output);
  add("checkpoints", request.checkpoints);
  add("from", request.from);
  add("seed", parameters.seed());
  add("steps", parameters.step_limit(), parameters.step_limit() > 0);
  const proto::Sweep& sweep = parameters.sweep();
  add("steps", sweep.step_limit(), sweep.step_limit() > 0);
  add("folds", sweep.folds(), sweep.has_folds());
  add("bags", sweep.bags(), sweep.has_bags());
  add("rank-by", sweep.ranking().metric());
  add("prune-after", sweep.prune_after(), sweep.has_prune_after());
  add("trials-at-once", sweep.at_once(), parameters.has_sweep());
  if (parameters.has_sweep()) {
    for (const auto& swept : sweep.settings(0).flags()) values[swept.name()] = "(swept)";
  }
  const proto::RowSample& sample = parameters.sample();
  add("fold", fmt::format("{}/{}", sample.number() + 1, sample.folds()), sample.has_folds());
  add("bag", sample.number() + 1, parameters.has_sample() && !sample.has_folds());
  add("min-ratio", parameters.min_ratio(), parameters.min_ratio() < 1);
  add_time("min-wait", parameters.min_wait_us());
  add_time("deadline", request.deadline.value_or(Duration()).count());

  const proto::Settings& settings = request.settings;
  add("workers", request.workers);
  add("masters", request.masters);
  add("zk", request.process.zk);
  add("host", request.process.host);
  add("scratch", request.process.scratch);
  add("commit", settings.commit_each() ? "each" : "trailing");
  add("keep", settings.keep());
  add("replicas", settings.replicas());
  add_time("peer-timeout", settings.peer_timeout_us());
  add_time("give-up-after", settings.give_up_us());
  add_time("step-timeout", settings.step_timeout_us());
  add("on", request.target.backend, request.target.backend != kLocal);
  for (const auto& [name, value] : request.target.settings)
    add(name, name == "env" ? value.substr(0, value.find('=')) : value);
  return {values.begin(), values.end()};
}

}  // namespace

JobRequest parse_job(const std::string& command, const std::string& app, runtime::Plugin& plugin,
                     Arguments arguments) {
  JobRequest request{
      .program = Program::current(), .app = app, .process = {.make_page = make_report_page}};
  const bool needs_output = command.empty();
  const std::string name = command.empty() ? app : command + " " + app;
  const detail::Traits traits = plugin.app().traits();
  Options options(name, describe_app(name, traits));
  options.record_in(&request.target.arguments);
  auto app_options = add_app_options(options, plugin);
  if (const auto use = runtime::input_use(traits)) add_input_options(options, *use, request.input);
  if (traits.takes_validation) {
    add_paths_option(options, "validation",
                     "Rows to measure the model on, and not to train on; may repeat",
                     *request.input.mutable_validation_paths());
  }
  add_job_options(options, request, needs_output);
  SweepOptions sweep(options, plugin, std::move(app_options));
  add_fault_options(options, request);
  options.record_in(nullptr);
  add_launcher_options(options, request);
  options.parse(std::move(arguments));
  sweep.apply(request);
  check_backend_options(request.target);
  backend_named(request.target.backend).check(request);
  if (request.target.backend == kLocal && request.process.scratch.empty())
    request.process.scratch = default_scratch();
  proto::Settings& settings = request.settings;
  if (settings.give_up_us() < 4 * settings.peer_timeout_us())
    settings.set_give_up_us(4 * settings.peer_timeout_us());
  request.options = effective_options(request, plugin);
  return request;
}

void add_backend_options(Options& options, LaunchTarget& target) {
  std::string names;
  for (const Backend* backend : backends()) names += (names.empty() ? "" : "|") + backend->name;
  options.add("on", names, "Where the job runs (default local)",
              [&target, names](const std::string& value) {
                if (std::ranges::count(backends(), value, &Backend::name) == 0)
                  throw std::invalid_argument(fmt::format("'{}' is not one of {}", value, names));
                target.backend = value;
              });
  std::set<std::string> added;
  for (const Backend* backend : backends()) {
    for (const Backend::Option& known : backend->options) {
      if (!added.insert(known.name).second) continue;
      const bool is_shared = backends_with(known.name).size() > 1;
      options.group(is_shared ? "Clusters" : "With --on " + backend->name);
      const auto set = [&target, &known](const std::string& value) {
        target.settings.emplace(known.name, value);
      };
      const auto option = options.add(known.name, known.value_name, known.help, set);
      if (known.repeats) option->take_all();
    }
  }
}

void check_backend_options(const LaunchTarget& target) {
  for (const auto& [option, value] : target.settings) {
    const std::vector<std::string> names = backends_with(option);
    if (names.empty() || std::ranges::count(names, target.backend) > 0) continue;
    refuse("--{} needs --on {}", option, fmt::join(names, " or "));
  }
}

}  // namespace bsp::deploy
