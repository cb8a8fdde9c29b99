#include "coordinator/protocol/transfer/peers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace bsp::coord {

void Peers::Throughput::stop(Time now) {
  if (bytes == 0) return;
  bytes_per_us = static_cast<double>(std::exchange(bytes, 0)) / ((now - began).count() + 1);
}

void Peers::add(WorkerId id, const proto::Join& join) {
  Peer& peer = peers_[id];
  peer.host = join.member().host();
  if (join.has_address()) peer.address = join.address();
  remote_ += peer.host != own_host_ ? 1 : 0;
  unreachable_ += peer.address ? 0 : 1;
}

void Peers::remove(WorkerId id) {
  const Peer peer = std::move(peers_.extract(id).mapped());
  remote_ -= peer.host != own_host_ ? 1 : 0;
  unreachable_ -= peer.address ? 0 : 1;
}

const proto::Address* Peers::remote_address(WorkerId id) const {
  const Peer& peer = peers_.at(id);
  return peer.address && peer.host != own_host_ ? &*peer.address : nullptr;
}

void Peers::suspend() {
  constexpr uint32_t kMaxDoublings = 10;
  const Duration first = 10 * Duration(context_.spec.settings().peer_timeout_us());
  suspended_until_ =
      context_.actions.now() + first * (1U << std::min(suspensions_++, kMaxDoublings));
}

// Every slice costs a message, but a pipeline of workers fills sooner with small ones. This size
// balances the two. It is a power of two, so that it seldom changes and is a multiple of every
// element's size.
uint64_t Peers::slice_bytes(uint64_t total, uint64_t workers) const {
  constexpr double kMicrosecondsPerMessage = 40;
  const double rate = std::max(outbound_.bytes_per_us, inbound_.bytes_per_us);
  const uint64_t share = total / workers;
  const auto best = static_cast<uint64_t>(std::sqrt(share * rate * kMicrosecondsPerMessage));
  return std::bit_floor(std::clamp<uint64_t>(std::min(best, share), 8 << 10, 1 << 20));
}

void Peers::log_use(std::string_view route) {
  if (used_routes_.contains(route)) return;
  used_routes_.emplace(route);
  context_.actions.emit(event::Routed{std::string(route)});
}

}  // namespace bsp::coord
