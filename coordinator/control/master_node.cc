#include "coordinator/control/master_node.h"

#include <algorithm>

namespace bsp::coord {

MasterNode::MasterNode(Host& host, MasterJobFactory make_job, Age age)
    : host_(host),
      age_(std::move(age)),
      stepper_(host, std::move(make_job)),
      address_(host.control.network.listen([this](auto link) { accept(std::move(link)); })),
      session_(host) {}

Task<> MasterNode::run() {
  co_await session_.join();
  if (!session_.lacks_input_plan()) stepper_.prepare(session_.briefing());
  for (Duration backoff = session_.heartbeat_interval(); !stopping_;) {
    const Mandate mandate = co_await win_election(session_, address_, last_epoch_);
    Term::End end{};
    {
      Term term(session_, stepper_, mandate, age_(session_.spec()), [this] { sort_visitors(); });
      term_ = &term;
      sort_visitors();
      end = co_await term.await_end();
      term_ = nullptr;
    }
    last_epoch_ = mandate.epoch;
    sort_visitors();
    if (end == Term::End::kResigned && !stopping_) {
      co_await sleep(host_.control.loop, backoff);
      backoff = std::min(2 * backoff, 2 * session_.peer_timeout());
    }
  }
  stop();
}

void MasterNode::stop() {
  stopping_ = true;
  if (term_ != nullptr) return term_->stop();
  host_.exit(Status::kUnavailable, "");
}

void MasterNode::accept(std::unique_ptr<io::Link> link) {
  const uint64_t arrival = ++arrivals_;
  const auto on_hello = [this, arrival](const proto::Message& message, const io::Payload&) {
    if (message.has_hello()) lobby_.at(arrival).hello = message.hello();
    sort_visitors();
  };
  link->set_handlers(
      {.message = on_hello, .closed = [this, arrival](io::Closure) { lobby_.erase(arrival); }});
  lobby_[arrival].link = std::move(link);
}

void MasterNode::sort_visitors() {
  for (auto at = lobby_.begin(); at != lobby_.end();) {
    auto& [link, hello] = at->second;
    const bool admitted = hello && term_ != nullptr && hello->epoch() == term_->epoch() &&
                          (term_->is_open() || hello->member().role() == proto::Member::MASTER);
    if (admitted) term_->roster().admit(std::move(link), hello->member());
    at = admitted || (hello && hello->epoch() <= last_epoch_) ? lobby_.erase(at) : std::next(at);
  }
}

}  // namespace bsp::coord
