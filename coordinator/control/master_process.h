#pragma once

#include <map>
#include <memory>
#include <optional>

#include "coordinator/control/leader_term.h"

namespace bsp::coord {

// A master process: it stands by, leads for a term, and stands by again.
class MasterProcess {
 public:
  // How long ago the job started.
  using Age = std::function<Duration(const proto::Spec&)>;

  // Call this before the loops run, and the other methods on the control loop.
  MasterProcess(Env& env, MasterAppFactory make_app, Age age);

  void start() { membership_.spawn(run()); }
  // Exits, after committing the newest step if this is the leader.
  void stop();

 private:
  struct PendingLink {
    std::unique_ptr<io::Link> link;
    std::optional<proto::Hello> hello;
  };

  Task<> run();
  void accept(std::unique_ptr<io::Link> link);
  void admit_pending_links();

  Env& env_;
  Age age_;
  LeaderLoop leader_loop_;
  proto::Address address_;
  // Connections that have not been admitted yet. A peer may see that we lead before we do.
  std::map<uint64_t, PendingLink> pending_links_;
  uint64_t arrivals_ = 0;
  Epoch last_epoch_;
  LeaderTerm* term_ = nullptr;
  bool stopping_ = false;
  Membership membership_;
};

}  // namespace bsp::coord
