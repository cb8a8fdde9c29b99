#pragma once

#include <list>
#include <optional>
#include <string>

#include "coordinator/control/env.h"
#include "coordinator/control/stored.h"
#include "coordinator/protocol/ids.h"
#include "io/base/watchdog.h"

namespace bsp::coord {

// Calls back once ZooKeeper has been out of reach for too long. Only a server can say that a
// session has expired, so a client that is cut off needs a deadline of its own.
class ZooKeeperDeadline {
 public:
  ZooKeeperDeadline(io::Loop& loop, ZooKeeperClient& zk, Duration limit,
                    std::function<void(const Error&)> give_up);
  ~ZooKeeperDeadline() { zk_.on_connection_change(nullptr); }

  void set_limit(Duration limit) { limit_ = limit; }
  bool is_connected() const { return !watchdog_; }

 private:
  ZooKeeperClient& zk_;
  Duration limit_;
  std::optional<io::Watchdog> watchdog_;
};

// What masters and workers share: they read the spec, stay registered under `members`, and exit
// when the run has an outcome or ZooKeeper is gone for good.
class Membership {
 public:
  explicit Membership(Env& env);

  Task<> join();
  // Runs a task for as long as the process. An Error from it ends the process.
  void spawn(Task<> task);

  // How this process greets the leader of that epoch.
  proto::Message hello(Epoch epoch) const;

  Env& env() { return env_; }
  Znodes& znodes() { return znodes_; }
  // These are valid after join().
  const JobSpec& job_spec() const { return job_spec_; }
  const proto::Spec& spec() const { return job_spec_.spec; }
  // The plan's file is removed just before the outcome is set, so a successor may have to end the
  // job without it.
  bool lacks_input_plan() const { return spec().has_input_plan() && job_spec_.input_plan.empty(); }
  void require_input_plan() const;
  Task<std::optional<BlobContents>> read(proto::Blob blob) {
    return read_blob(znodes_, env_.control.pool, env_.storage, spec().checkpoints(),
                     std::move(blob));
  }
  Duration peer_timeout() const { return Duration(spec().settings().peer_timeout_us()); }
  Duration heartbeat_interval() const { return peer_timeout() / 8; }
  Duration give_up_after() const { return Duration(spec().settings().give_up_us()); }

 private:
  Task<proto::Spec> read_spec();
  Task<> stay_registered();
  Task<> follow_settings();
  Task<> exit_on_outcome();

  Env& env_;
  Znodes znodes_;
  JobSpec job_spec_;
  Signal spec_changed_;
  ZooKeeperDeadline deadline_;
  std::list<Fiber> fibers_;
};

// The spec followed by its MAC, as the znode `spec` holds it.
std::string sealed(const std::string& spec_bytes, const io::Secret& secret);

// Throws Error if the run is not there, or is removed.
Task<proto::Outcome> await_outcome(Znodes& run);

}  // namespace bsp::coord
