#include "deploy/cli/effective_options.h"

#include <fmt/core.h>

namespace bsp::deploy {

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
  add("on", request.cluster.backend);
  for (const auto& [name, value] : request.cluster.settings)
    add(name, name == "env" ? value.substr(0, value.find('=')) : value);
  return {values.begin(), values.end()};
}

}  // namespace bsp::deploy
