#pragma once

#include <map>
#include <memory>
#include <optional>

#include "coordinator/control/membership.h"
#include "coordinator/events/failure.h"
#include "coordinator/protocol/ids.h"

namespace bsp::coord {

// A leader's control connections. It answers the workers' heartbeats and drops those that fall
// silent. It keeps the standbys' connections open, so that they notice at once if it dies.
class Heartbeats {
 public:
  using OnLost = std::function<void(WorkerId, WorkerLoss)>;

  Heartbeats(Membership& membership, proto::Address data, OnLost on_lost)
      : membership_(membership),
        data_(std::move(data)),
        on_lost_(std::move(on_lost)),
        changed_(membership.env().control.loop) {}

  void admit(std::unique_ptr<io::Link> link, const proto::Member& member);

  size_t workers() const { return workers_; }
  // Workers that fell silent since one last joined or spoke.
  size_t recent_silences() const { return recent_silences_; }
  Signal& changed() { return changed_; }
  // Adds what the heartbeats say to the workers that `status` lists.
  void add_counters(proto::JobStatus& status) const;

 private:
  struct Peer {
    proto::Member member;
    proto::Counters counters;
    std::unique_ptr<io::Link> link;
    std::optional<io::Watchdog> watchdog;  // Only for workers.
  };

  void drop(WorkerId id, const WorkerLoss& loss);

  Membership& membership_;
  proto::Address data_;
  OnLost on_lost_;
  Signal changed_;
  std::map<WorkerId, Peer> peers_;
  WorkerId last_id_;
  size_t workers_ = 0;
  size_t recent_silences_ = 0;
};

}  // namespace bsp::coord
