#include "deploy/job/launch_context.h"

#include <fmt/core.h>

namespace bsp::deploy {

LaunchContext::StopListener::StopListener(LaunchContext& context, io::Loop& loop,
                                          std::function<void(Outcome)> stop)
    : context_(context) {
  // The loop may outlive this listener. A request then stays for the next one.
  const auto deliver = lifetime_.guard([&context, stop = std::move(stop)] {
    while (auto why = context.take_stop_request()) stop(std::move(*why));
  });
  const std::lock_guard lock(context.mutex_);
  context.wake_listener_ = [&loop, deliver] { loop.post(deliver); };
  if (!context.stop_requests_.empty()) context.wake_listener_();
}

LaunchContext::StopListener::~StopListener() {
  const std::lock_guard lock(context_.mutex_);
  context_.wake_listener_ = nullptr;
}

bool LaunchContext::request_stop(Outcome why) {
  const std::lock_guard lock(mutex_);
  stop_requests_.push_back(std::move(why));
  if (wake_listener_) wake_listener_();
  return wake_listener_ != nullptr;
}

std::optional<Outcome> LaunchContext::take_stop_request() {
  const std::lock_guard lock(mutex_);
  if (stop_requests_.empty()) return std::nullopt;
  Outcome why = std::move(stop_requests_.front());
  stop_requests_.pop_front();
  return why;
}

Outcome LaunchContext::run(const Backend& backend) {
  try {
    backend.check(request);
    Outcome outcome = backend.run(*this);
    set_admitted();
    client.ended();
    return outcome;
  } catch (...) {
    // The name may be that of another job, which commands for this one must not reach.
    if (!is_admitted_) admitted_name_.set_exception(std::current_exception());
    client.ended();
    throw;
  }
}

void LaunchContext::set_planned(const std::string& job, const std::string& logs) {
  job_ = job;
  client.planned(job, logs);
}

void LaunchContext::set_admitted() {
  if (!std::exchange(is_admitted_, true)) admitted_name_.set_value(job_);
}

void LaunchContext::open_feed(const JobFolder& folder) {
  try {
    feed_.emplace(folder);
  } catch (const Error& error) {
    client.notice(fmt::format("{}; other commands cannot follow the job", error.what()));
  }
}

void LaunchContext::forward_event(const coord::Event& event, std::string_view line) {
  if (!filter_.admits(event)) return;
  try {
    if (feed_) feed_->add(event, line);
  } catch (const Error& error) {
    feed_.reset();
    client.notice(fmt::format("{}; no more events go there", error.what()));
  }
  client.event(event, line);
}

}  // namespace bsp::deploy
