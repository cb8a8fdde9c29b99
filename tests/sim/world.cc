#include "tests/sim/world.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace bsp::sim {
namespace {

class SimTimer final : public io::Timer {
 public:
  SimTimer(std::shared_ptr<SimLoop> loop, io::Callback callback)
      : loop_(std::move(loop)), state_(std::make_shared<State>(std::move(callback))) {}
  ~SimTimer() override { ++state_->starts; }

  void start(Duration delay) override {
    const auto fire = [state = state_, start = ++state_->starts] {
      if (state->starts == start) state->callback();
    };
    loop_->world().after(std::max(delay, 1us),
                         [loop = loop_, fire, state = state_, start = state_->starts] {
                           if (state->starts == start) loop->post(fire);
                         });
  }

 private:
  struct State {
    explicit State(io::Callback on_time) : callback(std::move(on_time)) {}
    io::Callback callback;
    uint64_t starts = 0;
  };

  std::shared_ptr<SimLoop> loop_;
  std::shared_ptr<State> state_;
};

}  // namespace

void World::after(Duration delay, io::Callback callback) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  slots_[free_slots_.back()] = std::move(callback);
  queue_.push({now_ + delay, ++scheduled_, free_slots_.back()});
  free_slots_.pop_back();
}

bool World::step() {
  if (queue_.empty() || !violation_.empty()) return false;
  const Entry next = queue_.top();
  queue_.pop();
  now_ = next.time;
  history_ = history_ * 1000003 + now_.count();
  const io::Callback callback = std::exchange(slots_[next.slot], nullptr);
  free_slots_.push_back(next.slot);
  callback();
  return true;
}

Duration World::between(Duration least, Duration most) {
  const double ratio = to_seconds(most) / to_seconds(least);
  return std::chrono::duration_cast<Duration>(least * std::pow(ratio, random_.uniform()));
}

void World::cut(int from, int to, Duration length) {
  ++cuts_[{from, to}];
  after(length, [this, from, to] {
    if (--cuts_[{from, to}] == 0) cuts_.erase({from, to});
  });
}

void World::violate(const std::string& what) {
  if (violation_.empty()) violation_ = fmt::format("at {:.6f} s: {}", to_seconds(now_), what);
}

void World::trace(const std::string& text) const {
  if (traces_) fmt::print("{:10.6f} {}\n", to_seconds(now_), text);
}

void SimLoop::post(io::Callback callback) {
  if (!life_->alive) return;
  ready_.push_back(std::move(callback));
  schedule();
}

std::unique_ptr<io::Timer> SimLoop::timer(io::Callback callback) {
  return std::make_unique<SimTimer>(shared_from_this(), std::move(callback));
}

void SimLoop::resume() {
  --pauses_;
  schedule();
}

void SimLoop::schedule() {
  if (ready_.empty() || is_paused() || std::exchange(scheduled_, true)) return;
  world_.after(Duration(1 + world_.below(40)), [self = shared_from_this()] {
    self->scheduled_ = false;
    if (!self->life_->alive) return self->ready_.clear();
    if (self->is_paused() || self->ready_.empty()) return;
    const io::Callback callback = std::move(self->ready_.front());
    self->ready_.pop_front();
    callback();
    self->schedule();
  });
}

void SimPool::run(io::Callback work, io::Callback done) {
  World& world = loop_->world();
  const Duration longest =
      world.now() < slow_until_ ? (world.turbulent ? 4 : 40) * longest_ : longest_;
  const Duration before = world.latency(longest / 8, longest) / 2;
  const Duration behind = world.latency(longest / 8, longest) / 2;
  world.after(before, [loop = loop_, behind, work = std::move(work), done = std::move(done)] {
    loop->post([loop = loop.get(), behind, work, done] {
      work();
      loop->world().after(behind, [owner = loop->shared_from_this(), done] { owner->post(done); });
    });
  });
}

}  // namespace bsp::sim
