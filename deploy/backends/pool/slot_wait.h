#pragma once

#include <functional>
#include <memory>
#include <string>

#include "deploy/backends/local/remote_workers.h"
#include "deploy/backends/pool/job_options.h"

namespace bsp::deploy::pool {

// The clocks of a job that has no slot: it says so, rests its masters, and in the end gives up.
class SlotWait {
 public:
  enum class Standing {
    kServed,   // It has a slot, or wants none.
    kQueued,   // An agent has its reservation.
    kUnheard,  // None has.
  };

  // `explain` tells what the job is waiting for.
  SlotWait(io::Loop& loop, const JobRequest& request, const JobOptions& options,
           const RemoteWorkers::Hooks& hooks, std::function<std::string()> explain);

  void update(Standing standing);

 private:
  std::unique_ptr<io::Timer> after(Duration delay, io::Callback callback) const;
  std::unique_ptr<io::Timer> give_up_after(Duration limit, const char* option) const;

  io::Loop& loop_;
  const JobRequest& request_;
  const JobOptions& options_;
  const RemoteWorkers::Hooks& hooks_;
  std::function<std::string()> explain_;
  Standing standing_ = Standing::kServed;
  bool was_ever_heard_ = false;
  std::string announced_;
  std::unique_ptr<io::Timer> announcement_;
  std::unique_ptr<io::Timer> rest_;
  std::unique_ptr<io::Timer> slotless_;
  std::unique_ptr<io::Timer> unheard_;
};

}  // namespace bsp::deploy::pool
