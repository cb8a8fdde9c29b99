#pragma once

#include <map>
#include <string>
#include <vector>

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

// --sweep, --folds, --bags and the options that go with them.
class SweepOptions {
 public:
  // `app_options` are by name: one that is swept is no longer required.
  SweepOptions(Options& options, runtime::Plugin& plugin,
               std::map<std::string, Options::Option> app_options);

  // After parsing. Throws Error for bad usage.
  void apply(JobRequest& request);

 private:
  void add_sample_options(Options& options);
  void add_axis(const std::string& text);
  void check(const JobRequest& request) const;

  runtime::Plugin& plugin_;
  const std::map<std::string, Options::Option> app_options_;
  std::vector<std::pair<std::string, std::string>> axes_;  // Names, and values as they were given.
  uint32_t random_trials_ = 0;
  proto::Sweep sweep_;
  std::vector<proto::RowSample> samples_;
};

}  // namespace bsp::deploy
