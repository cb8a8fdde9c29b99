// Virtual time and the processes that live in it. Everything follows from the seed.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <queue>
#include <string>
#include <vector>

#include "bsp/random.h"
#include "io/base/loop.h"

namespace bsp::sim {

struct Life {
  std::string name;
  int host = 0;
  bool alive = true;
};
using LifePtr = std::shared_ptr<Life>;

class World {
 public:
  World(uint64_t seed, bool traces) : random_(seed, 0, 0), traces_(traces) {}

  Time now() const { return now_; }
  void after(Duration delay, io::Callback callback);
  // Runs the next event. False if there is none, or a promise is broken.
  bool step();

  uint64_t below(uint64_t bound) { return random_.below(bound); }
  bool chance(double probability) { return random_.uniform() < probability; }
  // Spread evenly over the orders of magnitude.
  Duration between(Duration least, Duration most);

  // The same, but in a turbulent world it is now and then far longer.
  Duration latency(Duration least, Duration most) {
    return between(least, most) * (turbulent && chance(0.1) ? 60 : 1);
  }
  bool turbulent = false;

  // Whether packets from one host reach the other. Each cut has to be mended once.
  bool reaches(int from, int to) const { return !cuts_.contains({from, to}); }
  void cut(int from, int to, Duration length);

  void violate(const std::string& what);
  const std::string& violation() const { return violation_; }
  void trace(const std::string& text) const;
  bool traces() const { return traces_; }
  // Of the times of all events so far: equal for equal histories.
  uint64_t history() const { return history_; }

 private:
  struct Entry {
    Time time;
    uint64_t order;
    size_t slot;
    bool operator>(const Entry& other) const {
      return std::pair(time, order) > std::pair(other.time, other.order);
    }
  };

  Random random_;
  bool traces_;
  Time now_{};
  uint64_t scheduled_ = 0;
  uint64_t history_ = 0;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  std::vector<io::Callback> slots_;
  std::vector<size_t> free_slots_;
  std::map<std::pair<int, int>, int> cuts_;
  std::string violation_;
};

// A thread of a process. Its callbacks run in order, wait while it is paused, and die with it.
class SimLoop final : public io::Loop, public std::enable_shared_from_this<SimLoop> {
 public:
  SimLoop(World& world, LifePtr life) : world_(world), life_(std::move(life)) {}

  Time now() override { return world_.now(); }
  void post(io::Callback callback) override;
  std::unique_ptr<io::Timer> timer(io::Callback callback) override;

  void pause() { ++pauses_; }
  void resume();
  // As a crash does: the callback that is running has no further effect on the network.
  void halt() {
    pause();
    is_halted_ = true;
  }
  bool is_halted() const { return is_halted_; }
  // What still waits may own this loop, and would keep it for ever.
  void abandon() { ready_.clear(); }
  bool is_paused() const { return pauses_ > 0; }
  const LifePtr& life() const { return life_; }
  World& world() const { return world_; }

 private:
  void schedule();

  World& world_;
  LifePtr life_;
  std::deque<io::Callback> ready_;
  int pauses_ = 0;
  bool is_halted_ = false;
  bool scheduled_ = false;
};

// Work starts late and takes a while, on a thread of its own.
class SimPool final : public io::Executor {
 public:
  SimPool(std::shared_ptr<SimLoop> loop, Duration longest)
      : loop_(std::move(loop)), longest_(longest) {}

  void run(io::Callback work, io::Callback done) override;
  void slow_down_for(Duration length) { slow_until_ = loop_->now() + length; }

 private:
  std::shared_ptr<SimLoop> loop_;
  Duration longest_;
  Time slow_until_{};
};

}  // namespace bsp::sim
