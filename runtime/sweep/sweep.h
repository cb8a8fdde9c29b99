// Many trials of one app, as one app. Each step of the job is a step of every running trial, so
// they share the loaded partitions and the barrier. The protocol knows of trials only to log them
// and to name one that crashes.
//
// A running trial occupies one of --trials-at-once slots. TrialScheduler is the master's side, and
// TrialRunner a worker's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/app/loaded_app.h"

namespace bsp::runtime {

class Sweep : public detail::App {
 public:
  struct File {
    std::string trial;
    std::string name;
    uint64_t checksum;  // By which TrialFiles has it.
  };

  // Once the job has.
  virtual void adopt_layout() = 0;
  // Enters the trials that have started or ended since the last call.
  virtual void tell(detail::Value& state, proto::StepNote& note) const = 0;
  // For these two, see MasterJob.
  virtual bool skip_crashing_work(detail::Value& state, coord::Failure& failure) const = 0;
  virtual bool referenced_files_exist(const detail::Value& state) const = 0;
  virtual std::vector<File> files(const detail::Value& state) const = 0;
};

// `job` has its spec and environment, and outlives it.
std::unique_ptr<Sweep> make_sweep(Plugin& plugin, const LoadedApp& job);

}  // namespace bsp::runtime
