#pragma once

#include <map>
#include <set>
#include <string>

#include "coordinator/protocol/leader_context.h"

namespace bsp::coord {

// Smaller payloads go straight between leader and worker.
inline constexpr uint64_t kMinSlicedBytes = uint64_t{128} << 10;

// What the routes know of the network: where the workers are, whether they reach each other, and
// how fast the leader's link is.
class Peers {
 public:
  struct Peer {
    std::string host;
    std::optional<proto::Address> address;  // Where it listens for other workers.
  };
  // The speed of the latest payload in one direction.
  struct Throughput {
    Time began{};
    uint64_t bytes = 0;
    double bytes_per_us = 0;

    void start(Time now, uint64_t size) { *this = {now, size, bytes_per_us}; }
    void stop(Time now);
  };

  Peers(const LeaderContext& context, std::string own_host)
      : context_(context), own_host_(std::move(own_host)) {}

  void add(WorkerId id, const proto::Join& join);
  void remove(WorkerId id);
  const Peer& at(WorkerId id) const { return peers_.at(id); }
  size_t remote_count() const { return remote_; }
  // Null unless it is on another host, where other workers can reach it.
  const proto::Address* remote_address(WorkerId id) const;

  // Workers do not reach each other, so everything goes through the leader, for longer each time.
  void suspend();
  void reset_backoff() { suspensions_ = 0; }
  bool is_suspended() const { return context_.actions.now() < suspended_until_; }
  // Whether large payloads should go from worker to worker.
  bool can_carry_bulk() const { return remote_ >= 2 && unreachable_ == 0 && !is_suspended(); }

  uint64_t next_transfer() { return (uint64_t(context_.round.epoch()) << 40) + ++transfers_; }
  uint64_t slice_bytes(uint64_t total, uint64_t workers) const;
  Throughput& outbound() { return outbound_; }
  Throughput& inbound() { return inbound_; }
  // Logs a route the first time that it has carried something in a term.
  void log_use(std::string_view route);

 private:
  const LeaderContext& context_;
  const std::string own_host_;
  std::map<WorkerId, Peer> peers_;
  size_t remote_ = 0;
  size_t unreachable_ = 0;
  Time suspended_until_{};
  uint32_t suspensions_ = 0;
  uint64_t transfers_ = 0;
  Throughput outbound_;
  Throughput inbound_;
  std::set<std::string, std::less<>> used_routes_;
};

}  // namespace bsp::coord
