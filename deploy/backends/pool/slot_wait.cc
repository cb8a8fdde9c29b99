#include "deploy/backends/pool/slot_wait.h"

#include <fmt/core.h>

namespace bsp::deploy::pool {
namespace {

// A shorter wait is not worth a line.
constexpr Duration kNoticeable = 500ms;

}  // namespace

SlotWait::SlotWait(io::Loop& loop, const JobRequest& request, const JobOptions& options,
                   const RemoteWorkers::Hooks& hooks, std::function<std::string()> explain)
    : loop_(loop),
      request_(request),
      options_(options),
      hooks_(hooks),
      explain_(std::move(explain)) {}

void SlotWait::update(Standing standing) {
  const Standing before = std::exchange(standing_, standing);
  if (standing == before) return;
  const Duration give_up(request_.settings.give_up_us());
  was_ever_heard_ |= standing != Standing::kUnheard;
  unheard_.reset();
  if (standing == Standing::kServed) {
    for (auto* timer : {&announcement_, &rest_, &slotless_}) timer->reset();
    announced_.clear();
    return;
  }
  announcement_ = after(kNoticeable, [this] {
    const std::string cause = explain_();
    if (std::exchange(announced_, cause) != cause) hooks_.log(event::Queued{cause});
  });
  if (standing == Standing::kUnheard) {
    // Its first agent takes a moment to answer, however short the user has made the limit.
    unheard_ = was_ever_heard_
                   ? give_up_after(give_up, "give-up-after")
                   : give_up_after(std::max(request_.placement.start_timeout, kNoticeable),
                                   "start-timeout");
  }
  if (before != Standing::kServed) return;
  // Before the leader, which knows nothing of queues, ends the job for want of workers.
  rest_ = after(give_up / 2, [this, give_up] {
    // Again and again, since a launch that fails has started them.
    rest_->start(give_up / 2);
    hooks_.needs_masters(false);
  });
  slotless_ = give_up_after(options_.queue_timeout, "queue-timeout");
}

std::unique_ptr<io::Timer> SlotWait::after(Duration delay, io::Callback callback) const {
  auto timer = loop_.timer(std::move(callback));
  timer->start(delay);
  return timer;
}

std::unique_ptr<io::Timer> SlotWait::give_up_after(Duration limit, const char* option) const {
  return after(limit, [this, limit, option] {
    hooks_.gave_up({Status::kUnavailable, fmt::format("the job has had no slot for {} s (--{}): {}",
                                                      to_seconds(limit), option, explain_())});
  });
}

}  // namespace bsp::deploy::pool
