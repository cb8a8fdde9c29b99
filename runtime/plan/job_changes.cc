#include "runtime/plan/job_changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/table/plan/files.h"
#include "proto/input.pb.h"

namespace bsp::runtime {
namespace {

using Clauses = std::vector<std::string>;
using Values = std::map<std::string, std::string>;  // By the name of an option.

void add_value(Values& values, const std::string& name, const std::string& value) {
  const auto [entry, is_new] = values.emplace(name, value);
  if (!is_new) entry->second += " " + value;
}

template <class Flags>
Values values_of(const Flags& flags) {
  Values values;
  for (const auto& flag : flags) add_value(values, flag.name(), flag.value());
  return values;
}

std::optional<std::string> value_in(const Values& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

// An option that only one build of the plugin has counts as having had its default in the other.
Values app_options(const proto::Spec& spec, const proto::Spec& other) {
  Values values = values_of(spec.parameters().flags());
  values.merge(values_of(spec.defaults()));
  values.merge(values_of(other.defaults()));
  return values;
}

void add_sweep_options(const proto::Sweep& sweep, Values& values) {
  if (sweep.has_step_limit()) values["steps"] = std::to_string(sweep.step_limit());
  if (sweep.has_folds()) values["folds"] = std::to_string(sweep.folds());
  if (sweep.has_bags()) values["bags"] = std::to_string(sweep.bags());
  if (sweep.has_prune_after()) values["prune-after"] = std::to_string(sweep.prune_after());
  if (const proto::Ranking& ranking = sweep.ranking(); sweep.has_ranking()) {
    const char* best = ranking.maximises() ? ":max" : ":min";
    values["rank-by"] = ranking.metric() + (ranking.has_maximises() ? best : "");
  }
  for (const auto& setting : sweep.settings()) {
    for (const auto& flag : setting.flags())
      add_value(values, "sweep", flag.name() + "=" + flag.value());
  }
}

// All that shape the result, by their names on the command line.
Values options_of(const proto::Spec& spec, const proto::InputOptions& input,
                  const proto::Spec& other) {
  Values values = values_of(input.flags());
  values.merge(app_options(spec, other));
  for (const std::string& path : input.paths()) add_value(values, "input", path);
  for (const std::string& path : input.validation_paths()) add_value(values, "validation", path);
  const proto::JobParameters& parameters = spec.parameters();
  values["seed"] = std::to_string(parameters.seed());
  values["partitions"] = std::to_string(parameters.partitions());
  values["min-ratio"] = fmt::to_string(parameters.min_ratio());
  values["min-wait"] = fmt::format("{}s", to_seconds(Duration(parameters.min_wait_us())));
  if (parameters.step_limit() > 0) values["steps"] = std::to_string(parameters.step_limit());
  if (const proto::RowSample& sample = parameters.sample(); sample.has_folds()) {
    values["fold"] = fmt::format("{}/{}", sample.number() + 1, sample.folds());
  } else if (parameters.has_sample()) {
    values["bag"] = std::to_string(sample.number() + 1);
  }
  add_sweep_options(parameters.sweep(), values);
  return values;
}

std::string shown(const std::optional<std::string>& value) {
  constexpr size_t kLongest = 300;
  if (!value || value->empty()) return "absent";
  return value->size() > kLongest ? value->substr(0, kLongest) + "..." : *value;
}

bool limits_length(Plugin& plugin, const std::string& name) {
  const auto flag = std::ranges::find(plugin.flags(), name, &Flag::name);
  return flag != plugin.flags().end() && flag->is_limiting_length();
}

void compare_options(const Values& old, const Values& now, Plugin& plugin, JobChanges& changes) {
  std::set<std::string> names;
  for (const auto& [name, value] : old) names.insert(name);
  for (const auto& [name, value] : now) names.insert(name);
  for (const std::string& name : names) {
    const auto was = value_in(old, name);
    const auto is = value_in(now, name);
    if (was == is) continue;
    const std::string clause =
        fmt::format("--{} was {}, and is now {}", name, shown(was), shown(is));
    // Only the app knows how far it has come, so a lower limit of its own may be past already.
    const bool is_raised = limits_length(plugin, name) && was && is &&
                           std::strtod(is->c_str(), nullptr) > std::strtod(was->c_str(), nullptr);
    if (name == "steps" || is_raised) {
      changes.limits.push_back(clause);
    } else {
      changes.obstacles.push_back(limits_length(plugin, name) ? clause + ", but may only be raised"
                                                              : clause);
    }
  }
}

void compare_type(const proto::StoredType& old, const proto::StoredType& now, Clauses& clauses) {
  const auto [was, is] = std::ranges::mismatch(old.fields(), now.fields());
  const bool had_it = was != old.fields().end();
  const auto is_optional = [](const std::string& type) { return type.starts_with("optional<"); };
  if (!had_it && std::all_of(is, now.fields().end(), is_optional)) return;
  const auto number = was - old.fields().begin() + 1;
  if (had_it) {
    clauses.push_back(fmt::format("field {} of {} was {}, and is now {}", number, old.name(), *was,
                                  is != now.fields().end() ? *is : "absent"));
  } else {
    clauses.push_back(fmt::format("{} has new fields from field {} on, and not all are optional",
                                  old.name(), number));
  }
}

void compare_types(const proto::Spec& old, const proto::Spec& now, Clauses& clauses) {
  if (old.stored_types().empty()) return;
  if (old.stored_types_size() != now.stored_types_size())
    return clauses.push_back("the app has gained or lost a Shard or a Base");
  for (int at = 0; at < old.stored_types_size(); ++at)
    compare_type(old.stored_types(at), now.stored_types(at), clauses);
}

bool is_unchanged(const proto::InputFile& old, const proto::InputFile& now) {
  return old.size() == now.size() && old.version() == now.version();
}

// Names only the first file that differs.
void compare_files(const proto::InputPlan& old, const proto::InputPlan& now, Clauses& clauses) {
  std::map<std::string, const proto::InputFile*> unmatched;
  for (const proto::InputFile& file : old.files()) unmatched[io::path_of(old, file)] = &file;
  for (const proto::InputFile& file : now.files()) {
    const std::string path = io::path_of(now, file);
    const auto was = unmatched.extract(path);
    if (!was) return clauses.push_back(path + " is new in the input");
    if (!is_unchanged(*was.mapped(), file))
      return clauses.push_back(path + " has another size or time");
  }
  if (!unmatched.empty())
    clauses.push_back(unmatched.begin()->first + " is no longer in the input");
}

void compare_inputs(const proto::InputPlan& old, const proto::InputPlan& now, Clauses& clauses) {
  compare_files(old, now, clauses);
  compare_files(old.validation(), now.validation(), clauses);
  const auto is_same_model = [](const auto& was, const auto& is) {
    return was.result() == is.result() && std::ranges::equal(was.parts(), is.parts(), is_unchanged);
  };
  if (!std::ranges::equal(old.models(), now.models(), is_same_model))
    clauses.emplace_back("the model that the job reads has changed");
  const std::string header = value_in(values_of(now.options().flags()), "header").value_or("no");
  const auto name = &proto::InputPlan::Field::name;
  if (header != "yes" && header != "no" &&
      !std::ranges::equal(old.fields(), now.fields(), {}, name, name))
    clauses.push_back(header + " names other columns");
}

}  // namespace

JobChanges changes_between(const coord::JobSpec& old, const coord::JobSpec& now, Plugin& plugin) {
  const proto::JobParameters& was = old.spec.parameters();
  const proto::JobParameters& is = now.spec.parameters();
  if (was.app() != is.app())
    return {{fmt::format("the app was {}, and is now {}", was.app(), is.app())}};
  const auto old_plan = coord::parse<proto::InputPlan>(old.input_plan);
  const auto new_plan = coord::parse<proto::InputPlan>(now.input_plan);
  JobChanges changes{.has_new_plugin = was.plugin_checksum() != is.plugin_checksum() ||
                                       old_plan.scorer_checksum() != new_plan.scorer_checksum()};
  compare_options(options_of(old.spec, old_plan.options(), now.spec),
                  options_of(now.spec, new_plan.options(), old.spec), plugin, changes);
  // The stored layout does not reflect an option that has gone from the app to the reader.
  for (const auto& flag : was.flags()) {
    if (values_of(new_plan.options().flags()).contains(flag.name()) &&
        !values_of(old_plan.options().flags()).contains(flag.name()))
      changes.obstacles.push_back(fmt::format("--{} is now applied while reading", flag.name()));
  }
  compare_types(old.spec, now.spec, changes.obstacles);
  compare_inputs(old_plan, new_plan, changes.obstacles);
  const Values files = values_of(is.files());
  for (const auto& file : was.files()) {
    if (value_in(files, file.name()).value_or(file.value()) != file.value())
      changes.obstacles.push_back(fmt::format("the files of --{} have changed", file.name()));
  }
  return changes;
}

std::optional<coord::JobSpec> load_job_spec(const proto::Spec& spec, const std::string& folder) {
  if (!spec.has_input_plan()) return coord::JobSpec{spec};
  const auto plan = coord::load_blob(io::any_storage(), folder, spec.input_plan());
  if (!plan) return std::nullopt;
  return coord::JobSpec{spec, std::string(*plan->body)};
}

void keep_input_plan(const coord::JobSpec& old, coord::JobSpec& now) {
  if (old.input_plan == now.input_plan) return;
  auto plan = coord::parse<proto::InputPlan>(old.input_plan);
  const auto today = coord::parse<proto::InputPlan>(now.input_plan);
  if (plan.has_scorer_checksum()) plan.set_scorer_checksum(today.scorer_checksum());
  // Release 0.1.0 planned an edge list as lines, which are cut at the same places.
  if (today.options().has_edges() && !plan.options().has_edges()) {
    *plan.mutable_options() = today.options();
    plan.set_format(today.format());
  }
  now.input_plan = plan.SerializeAsString();
}

}  // namespace bsp::runtime
