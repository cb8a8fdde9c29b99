#include "coordinator/control/master_process.h"

#include <algorithm>

namespace bsp::coord {

MasterProcess::MasterProcess(Env& env, MasterAppFactory make_app, Age age)
    : env_(env),
      age_(std::move(age)),
      leader_loop_(env, std::move(make_app)),
      address_(env.control.network.listen([this](auto link) { accept(std::move(link)); })),
      membership_(env) {}

Task<> MasterProcess::run() {
  co_await membership_.join();
  if (!membership_.lacks_input_plan()) leader_loop_.prepare(membership_.job_spec());
  for (Duration backoff = membership_.heartbeat_interval(); !stopping_;) {
    const Leadership leadership = co_await win_election(membership_, address_, last_epoch_);
    LeaderTerm::End end{};
    {
      LeaderTerm term(membership_, leader_loop_, leadership, age_(membership_.spec()),
                      [this] { admit_pending_links(); });
      term_ = &term;
      admit_pending_links();
      end = co_await term.await_end();
      term_ = nullptr;
    }
    last_epoch_ = leadership.epoch;
    admit_pending_links();
    if (end == LeaderTerm::End::kResigned && !stopping_) {
      co_await sleep(env_.control.loop, backoff);
      backoff = std::min(2 * backoff, 2 * membership_.peer_timeout());
    }
  }
  stop();
}

void MasterProcess::stop() {
  stopping_ = true;
  if (term_ != nullptr) return term_->stop();
  env_.exit({Status::kUnavailable, ""});
}

void MasterProcess::accept(std::unique_ptr<io::Link> link) {
  const uint64_t arrival = ++arrivals_;
  const auto on_hello = [this, arrival](const proto::Message& message, const io::Payload&) {
    if (message.has_hello()) pending_links_.at(arrival).hello = message.hello();
    admit_pending_links();
  };
  link->set_handlers({.message = on_hello,
                      .closed = [this, arrival](io::Closure) { pending_links_.erase(arrival); }});
  pending_links_[arrival].link = std::move(link);
}

void MasterProcess::admit_pending_links() {
  for (auto at = pending_links_.begin(); at != pending_links_.end();) {
    auto& [link, hello] = at->second;
    const bool admitted = hello && term_ != nullptr && Epoch(hello->epoch()) == term_->epoch() &&
                          (term_->is_open() || hello->member().role() == proto::Member::MASTER);
    if (admitted) term_->heartbeats().admit(std::move(link), hello->member());
    at = admitted || (hello && Epoch(hello->epoch()) <= last_epoch_) ? pending_links_.erase(at)
                                                                     : std::next(at);
  }
}

}  // namespace bsp::coord
