#include "runtime/sweep/plan.h"

#include <fmt/core.h>

#include "runtime/output/output_folder.h"

namespace bsp::runtime::sweep {
namespace {

std::vector<std::optional<proto::RowSample>> samples_of(const proto::JobParameters& parameters) {
  const proto::Sweep& sweep = parameters.sweep();
  std::vector<std::optional<proto::RowSample>> samples;
  for (uint32_t number = 0; number < sweep.folds() + sweep.bags(); ++number) {
    proto::RowSample& sample = samples.emplace_back().emplace();
    sample.set_number(number);
    if (sweep.folds() > 0) sample.set_folds(sweep.folds());
  }
  if (samples.empty())
    samples.push_back(parameters.has_sample() ? std::optional(parameters.sample()) : std::nullopt);
  return samples;
}

// All that may change what load() gives for one fold or bag.
std::vector<std::string> load_key(Plugin& plugin, const proto::Sweep::Setting& setting,
                                  bool is_sampled) {
  const bool has_load = plugin.app().traits().has_load;
  std::vector<std::string> key;
  for (const auto& flag : setting.flags()) {
    if (flag.name() == "seed" ? has_load || is_sampled
                              : has_load && plugin.flag(flag.name()).is_shaping_loading())
      key.push_back(flag.value());
  }
  return key;
}

}  // namespace

Plan::Plan(Plugin& plugin, const LoadedApp& job) : job_(job), traits_(plugin.app().traits()) {
  const proto::JobParameters& parameters = job.spec().parameters();
  std::vector<uint64_t> seeds;
  traits_.combines = true;
  for (const proto::Sweep::Setting& setting : sweep().settings()) {
    Plugin& clone = settings_.emplace_back(plugin.clone());
    seeds.push_back(parameters.seed());
    for (const auto& flag : setting.flags()) {
      if (flag.name() == "seed") {
        seeds.back() = std::stoull(flag.value());
      } else {
        clone.set_flag(flag.name(), flag.value());
      }
    }
    traits_.combines &= clone.app().traits().combines;
  }
  std::map<std::pair<uint32_t, std::vector<std::string>>, uint32_t> loads;
  for (const auto& sample : samples_of(parameters)) {
    for (int setting = 0; setting < sweep().settings_size(); ++setting) {
      const std::pair key(sample ? sample->number() : 0,
                          load_key(plugin, sweep().settings(setting), sample.has_value()));
      const std::string name = fmt::format("{}{:03}", kTrialFolderPrefix, trials_.size());
      trials_.push_back({name,
                         &settings_[setting].app(),
                         seeds[setting],
                         sample,
                         loads.try_emplace(key, loads.size()).first->second,
                         name + "/",
                         {},
                         &job.schema()});
    }
  }
  has_one_load_ = loads.size() == 1 && !trials_.front().sample;
}

void Plan::adopt_layout() {
  schemas_.clear();
  for (Trial& trial : trials_) {
    if (!trial.sample) continue;
    const RowSampler& sampler =
        trial.sampler.emplace(*trial.sample, trial.seed, job_.schema(), traits_.takes_validation);
    Schema& schema = schemas_.try_emplace(sampler.rows(), job_.schema()).first->second;
    sampler.describe(schema);
    trial.schema = &schema;
  }
}

std::vector<proto::JobParameters::Flag> Plan::options_of(size_t trial) const {
  const auto& swept = sweep().settings(static_cast<int>(trial % settings())).flags();
  std::vector<proto::JobParameters::Flag> options(swept.begin(), swept.end());
  if (sweep().folds() + sweep().bags() == 0) return options;
  const size_t number = trial / settings() + 1;
  proto::JobParameters::Flag& sample = options.emplace_back();
  sample.set_name(sweep().folds() > 0 ? "fold" : "bag");
  sample.set_value(sweep().folds() > 0 ? fmt::format("{}/{}", number, sweep().folds())
                                       : std::to_string(number));
  return options;
}

Context Plan::context(const Trial& trial, uint64_t step, const Context& job_context,
                      detail::TelemetrySink* telemetry) const {
  return {.schema = *trial.schema,
          .seed = trial.seed,
          .partitions = job_context.partitions,
          .step_limit = sweep().step_limit(),
          .step = step,
          .partition = job_context.partition,
          .telemetry = telemetry,
          .cancel_flag = job_context.cancel_flag,
          .store_backend = job_context.store_backend,
          .store_prefix = trial.store_prefix};
}

}  // namespace bsp::runtime::sweep
