#include "runtime/plan/released_checkpoint.h"

#include <map>

#include "io/table/input.h"
#include "runtime/plan/planning.h"

namespace bsp::runtime {
namespace {

// None if 0.1.0 would have refused the input or its options.
std::optional<std::string> plan_as_released(const std::string& bytes) {
  auto today = coord::parse<proto::InputPlan>(bytes);
  proto::InputOptions& options = *today.mutable_options();
  options.clear_time_parts();
  if (options.use() == proto::InputOptions::WEIGHTED) options.set_use(proto::InputOptions::TABLE);
  try {
    proto::InputPlan plan =
        io::plan_input(io::any_storage(), options, today.partitions(), /*format=*/1);
    plan.mutable_models()->Swap(today.mutable_models());
    return plan.SerializeAsString();
  } catch (const Error& error) {
    if (error.status() != Status::kBadInput) throw;
    return std::nullopt;
  }
}

// Tries the values that a limit may have had, until the job has the fingerprint.
class LimitSearch {
 public:
  LimitSearch(const coord::JobSpec& job, const std::string& fingerprint)
      : job_(job), fingerprint_(fingerprint) {}

  std::optional<coord::JobSpec> over_steps(uint64_t least) const {
    return search(least, [](proto::JobParameters& parameters, std::optional<uint64_t> limit) {
      if (parameters.has_sweep()) {
        proto::Sweep& sweep = *parameters.mutable_sweep();
        limit ? sweep.set_step_limit(*limit) : sweep.clear_step_limit();
      } else {
        limit ? parameters.set_step_limit(*limit) : parameters.clear_step_limit();
      }
    });
  }

  // A parameters has the options in the app's order, and without those that have their default.
  std::optional<coord::JobSpec> over_option(const Flag& varied, Plugin& plugin) const {
    std::map<std::string, std::string> given;
    for (const auto& flag : job_.spec.parameters().flags()) given[flag.name()] = flag.value();
    return search(1, [&](proto::JobParameters& parameters, std::optional<uint64_t> limit) {
      given.erase(varied.name());
      if (limit) given[varied.name()] = std::to_string(*limit);
      parameters.clear_flags();
      for (const Flag& flag : plugin.flags()) {
        if (given.contains(flag.name()))
          set_name_and_value(*parameters.add_flags(), flag.name(), given.at(flag.name()));
      }
    });
  }

 private:
  template <class SetLimit>
  std::optional<coord::JobSpec> search(uint64_t least, SetLimit set_limit) const {
    // About a second of hashing.
    constexpr uint64_t kBytes = uint64_t{512} << 20;
    constexpr uint64_t kBytesPerTry = 2048;
    const uint64_t tries =
        kBytes / (job_.input_plan.size() + job_.spec.parameters().ByteSizeLong() + kBytesPerTry);
    coord::JobSpec job = job_;
    for (uint64_t at = 0; at <= tries; ++at) {
      set_limit(*job.spec.mutable_parameters(),
                at == 0 ? std::nullopt : std::optional(least + at - 1));
      if (fingerprint_of(job) == fingerprint_) return job;
    }
    return std::nullopt;
  }

  const coord::JobSpec& job_;
  const std::string& fingerprint_;
};

}  // namespace

std::optional<coord::JobSpec> find_released_job(const proto::SavedCheckpoint& saved,
                                                const coord::JobSpec& now, Plugin& plugin) {
  coord::JobSpec job;
  proto::JobParameters& parameters = *job.spec.mutable_parameters() = now.spec.parameters();
  parameters.clear_files();
  parameters.set_plugin_checksum(saved.plugin_checksum());
  if (!now.input_plan.empty()) {
    auto plan = plan_as_released(now.input_plan);
    if (!plan) return std::nullopt;
    job.input_plan = std::move(*plan);
  }
  if (fingerprint_of(job) == saved.fingerprint()) return job;
  const LimitSearch search(job, saved.fingerprint());
  for (const Flag& flag : plugin.flags()) {
    if (!flag.is_limiting_length()) continue;
    if (auto found = search.over_option(flag, plugin)) return found;
  }
  return search.over_steps(parameters.has_sweep() ? 1 : saved.step());
}

}  // namespace bsp::runtime
