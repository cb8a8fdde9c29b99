// Where jobs run. A new back end is a folder in deploy/backends, listed in backends() there and in
// deploy/CMakeLists.txt. It implements these two classes, or less: Scheduler (cluster/scheduler.h)
// if a cluster starts all processes, or RemoteWorkers (local/remote_workers.h) if only the workers.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bsp::proto {
class StoreAnswer;
class StoreRequest;
}  // namespace bsp::proto

namespace bsp::deploy {

class LaunchContext;
struct JobInfo;
struct JobRequest;
struct Outcome;

// The values of a back end's options, by name, in the order given.
using BackendSettings = std::multimap<std::string, std::string>;
// Reports a problem that does not end the command.
using Warn = std::function<void(const std::string& text)>;

// Carries out one of Job's commands, which job.h describes.
class JobControl {
 public:
  virtual ~JobControl() = default;
  virtual JobInfo status() = 0;
  virtual void scale(uint32_t workers) = 0;
  virtual uint64_t checkpoint(const std::string& folder) = 0;
  virtual std::optional<std::string> cancel() = 0;
  virtual proto::StoreAnswer call_store(const proto::StoreRequest& request) = 0;
};

// One value of --on. It keeps no state, so jobs on any threads can share it. Its calls throw Error.
class Backend {
 public:
  struct Option {
    std::string name;
    std::string value_name;
    std::string help;
    bool repeats = false;
  };

  Backend(std::string name, std::vector<Option> options)
      : name(std::move(name)), options(std::move(options)) {}
  virtual ~Backend() = default;

  // Refuses a request whose options do not apply here.
  virtual void check(const JobRequest& request) const = 0;
  // Runs the job to its end, or until it is stopped.
  virtual Outcome run(LaunchContext& context) const = 0;
  virtual std::unique_ptr<JobControl> find(const std::string& job, const BackendSettings& settings,
                                           const Warn& warn) const = 0;
  // None if only the machine that has submitted a job knows of it.
  virtual std::optional<std::vector<JobInfo>> list(const BackendSettings& settings) const = 0;

  const std::string name;
  const std::vector<Option> options;
};

}  // namespace bsp::deploy
