#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/app/loaded_app.h"
#include "runtime/app/row_sampler.h"

namespace bsp::runtime::sweep {

using Kind = detail::App::Kind;
using detail::ValuePtr;

// What is known of a trial before it runs.
struct Trial {
  std::string name;
  const detail::App* app = nullptr;
  uint64_t seed = 0;
  std::optional<proto::RowSample> sample;
  uint32_t load = 0;  // Trials with the same number get the same from load().
  std::string store_prefix;
  std::optional<RowSampler> sampler;  // Once there is a layout.
  const Schema* schema = nullptr;
};

// The trials of a sweep: every setting on the first fold or bag, then on the second, and so on.
class Plan {
 public:
  Plan(Plugin& plugin, const LoadedApp& job);
  void adopt_layout();

  const LoadedApp& job() const { return job_; }
  const proto::Sweep& sweep() const { return job_.spec().parameters().sweep(); }
  const std::vector<Trial>& trials() const { return trials_; }
  size_t settings() const { return settings_.size(); }
  size_t slots() const { return std::min<size_t>(sweep().at_once(), trials_.size()); }
  // For calls that do not depend on the swept options.
  const detail::App& any_app() const { return settings_.front().app(); }
  // The app's own, but it `combines` only if it does in every trial.
  const detail::Traits& traits() const { return traits_; }
  bool has_one_load() const { return has_one_load_; }

  // The options to add to the job's in order to run this trial alone.
  std::vector<proto::JobParameters::Flag> options_of(size_t trial) const;
  // The Context for a call of the trial's app, within a call of the sweep.
  Context context(const Trial& trial, uint64_t step, const Context& job_context,
                  detail::TelemetrySink* telemetry) const;

 private:
  const LoadedApp& job_;
  std::deque<Plugin> settings_;
  detail::Traits traits_;
  std::vector<Trial> trials_;
  bool has_one_load_;
  std::map<std::pair<uint64_t, uint64_t>, Schema> schemas_;  // By their numbers of rows.
};

}  // namespace bsp::runtime::sweep
