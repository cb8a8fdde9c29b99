#include "tests/pool/simulation.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <stdexcept>
#include <utility>

#include "coordinator/pool/prober.h"

namespace bsp::sim {
namespace {

using coord::Prober;
using coord::SlotQueue;

constexpr double kHandOverSeconds = 0.01;
constexpr int kDialTrips = 6;  // Three for TCP, and three for the challenge.

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

class Calendar {
 public:
  double now() const { return now_; }
  // Events of one moment keep their order, so links do too.
  void at(double time, io::Callback event) { events_.emplace(time, std::move(event)); }
  void after(double delay, io::Callback event) { at(now_ + delay, std::move(event)); }
  void run() {
    while (!events_.empty()) {
      const auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
  }

 private:
  double now_ = 0;
  std::multimap<double, io::Callback> events_;
};

std::vector<JobFate> draw_jobs(const PoolModel& model) {
  std::mt19937_64 random(model.seed);
  const double mean = to_seconds(model.mean_length);
  std::exponential_distribution length(1 / mean);
  std::exponential_distribution gap(model.load * model.agents * model.slots / model.workers / mean);
  std::discrete_distribution<uint32_t> user(model.user_weights.begin(), model.user_weights.end());
  std::uniform_int_distribution priority(0, model.priorities - 1);
  std::vector<JobFate> jobs;
  for (double time = 0; jobs.size() < model.jobs;)
    jobs.push_back({user(random), priority(random), length(random), time += gap(random)});
  return jobs;
}

// What a job does with the slots that it gets, whoever schedules it.
class Work {
 public:
  using Slot = uint64_t;

  // `release` gives a slot back.
  Work(Calendar& calendar, const PoolModel& model, JobFate& fate, std::function<void(Slot)> release)
      : calendar_(calendar), model_(model), fate_(fate), release_(std::move(release)) {}

  bool holds(Slot slot) const { return held_.contains(slot); }
  bool is_done() const { return fate_.finished >= 0; }

  void gain(Slot slot) {
    if (fate_.started < 0) fate_.started = calendar_.now();
    account();
    held_.insert(slot);
    require(held_.size() <= model_.workers, "a job has more workers than it wants");
    if (model_.is_elastic) return foresee_end();
    calendar_.after(fate_.length, [this, slot] {
      if (held_.erase(slot) == 0) return;
      if (++tasks_done_ == model_.workers) fate_.finished = calendar_.now();
      release_(slot);
    });
  }

  void lose(Slot slot) {
    account();
    held_.erase(slot);
    if (model_.is_elastic) foresee_end();
  }

 private:
  double pace() const { return static_cast<double>(held_.size()) / model_.workers; }
  void account() { done_ += pace() * (calendar_.now() - std::exchange(since_, calendar_.now())); }

  void foresee_end() {
    const uint64_t forecast = ++forecasts_;
    if (held_.empty()) return;
    calendar_.after(std::max(0.0, fate_.length - done_) / pace(), [this, forecast] {
      if (forecast != forecasts_) return;
      fate_.finished = calendar_.now();
      for (const Slot slot : std::exchange(held_, {})) release_(slot);
    });
  }

  Calendar& calendar_;
  const PoolModel& model_;
  JobFate& fate_;
  std::function<void(Slot)> release_;
  std::set<Slot> held_;
  uint32_t tasks_done_ = 0;
  double done_ = 0;
  double since_ = 0;
  uint64_t forecasts_ = 0;
};

struct Agent;
struct Job;

struct World {
  void send(io::Callback arrival) { calendar.after(to_seconds(model.latency), std::move(arrival)); }

  const PoolModel& model;
  Calendar calendar;
  std::map<uint32_t, std::unique_ptr<Agent>> agents;
  std::map<Prober::Agent, uint32_t> directory;
  std::set<Job*> unfinished;
};

// A job's side of the protocol. A worker's time runs from its launch at the agent.
struct Job final : Prober::Actions {
  Job(World& in, JobFate& its_fate, uint32_t seed)
      : world(in), fate(its_fate), prober(*this, seed) {}

  void arrive() {
    world.unfinished.insert(this);
    prober.set_agents(world.directory);
    want(world.model.workers);
  }

  void want(uint32_t more) { prober.set_lacking(lacking = work.is_done() ? 0 : lacking + more); }

  // Nothing passes a link before its handshake has.
  void send_to(Prober::Agent agent, std::function<void(Agent&)> arrival) {
    const double now = world.calendar.now();
    const double dialling = world.model.dials ? kDialTrips * to_seconds(world.model.latency) : 0;
    const double up = links.try_emplace(agent, now + dialling).first->second;
    world.calendar.at(std::max(up, now) + to_seconds(world.model.latency),
                      [this, agent, arrival = std::move(arrival)] {
                        // A dead agent hears nothing.
                        if (world.agents.contains(agent)) arrival(*world.agents.at(agent));
                      });
  }

  void reserve(Prober::Agent agent, Prober::Id id, bool) override;
  void cancel(Prober::Agent agent, Prober::Id id) override;
  void request_preemption(Prober::Agent agent, Prober::Id id) override;
  void set_alarm(Duration delay) override {
    world.calendar.after(to_seconds(delay), [this, alarm = ++alarms] {
      if (alarm == alarms) prober.on_alarm();
    });
  }

  void on_asked(Prober::Id id);
  void on_done_with(Prober::Id id);
  void on_gone(Prober::Id id, bool is_replaced) {
    if (places.erase(id) == 0) return;
    const bool was_bound = bound.erase(id) > 0;
    if (work.is_done()) want(0);
    prober.on_gone(id);
    if (was_bound && is_replaced) want(1);
    if (work.is_done()) world.unfinished.erase(this);
  }

  World& world;
  JobFate& fate;
  Prober prober;
  Work work{world.calendar, world.model, fate, [this](Prober::Id id) { on_done_with(id); }};
  std::map<Prober::Id, Prober::Agent> places;
  std::set<Prober::Id> bound;
  std::map<Prober::Agent, double> links;  // When each is up.
  uint32_t lacking = 0;
  uint64_t alarms = 0;
};

struct Agent final : SlotQueue::Actions {
  using Key = std::pair<Job*, Prober::Id>;

  explicit Agent(World& in) : world(in) {}

  void enqueue(Key key) {
    keys[ids[key] = ++last_id] = key;
    const JobFate& fate = key.first->fate;
    if (!queue.enqueue(last_id, {std::to_string(fate.user), fate.priority}))
      world.send([key] { key.first->prober.on_queued(key.second); });
  }

  void launch(Key key) {
    require(queue.launch(ids.at(key)), "a worker is launched unasked");
    require(++running <= world.model.slots, "an agent runs more workers than it has slots");
    if (key.first->work.is_done()) return end(key, /*is_replaced=*/false);
    key.first->work.gain(key.second);
  }

  void end(Key key, bool is_replaced) {
    --running;
    remove(key);
    world.send([key, is_replaced] { key.first->on_gone(key.second, is_replaced); });
  }

  void remove(Key key) {
    const SlotQueue::Id id = ids.extract(key).mapped();
    keys.erase(id);
    queue.remove({&id, 1});
  }

  void ask(SlotQueue::Id id) override {
    world.send([key = keys.at(id)] { key.first->on_asked(key.second); });
  }

  void can_preempt(SlotQueue::Id id, bool does) override {
    world.send([key = keys.at(id), does] { key.first->prober.on_can_preempt(key.second, does); });
  }

  void evict(SlotQueue::Id victim, SlotQueue::Id successor) override {
    const Key key = keys.at(victim);
    require(key.first->fate.priority < keys.at(successor).first->fate.priority,
            "a worker is evicted for one that is no more urgent");
    ++key.first->fate.evictions;
    world.calendar.after(kHandOverSeconds, lifetime.guard([this, key] {
      if (!key.first->work.holds(key.second)) return;
      key.first->work.lose(key.second);
      end(key, /*is_replaced=*/true);
    }));
  }

  World& world;
  SlotQueue queue{*this, world.model.policy, world.model.slots};
  std::map<Key, SlotQueue::Id> ids;
  std::map<SlotQueue::Id, Key> keys;
  SlotQueue::Id last_id = 0;
  uint32_t running = 0;
  io::Lifetime lifetime;
};

void Job::reserve(Prober::Agent agent, Prober::Id id, bool) {
  ++fate.probes;
  places[id] = agent;
  send_to(agent, [this, id](Agent& there) { there.enqueue({this, id}); });
}

void Job::cancel(Prober::Agent agent, Prober::Id id) {
  places.erase(id);
  send_to(agent, [this, id](Agent& there) { there.remove({this, id}); });
}

void Job::request_preemption(Prober::Agent agent, Prober::Id id) {
  send_to(agent,
          [this, id](Agent& there) { there.queue.request_preemption(there.ids.at({this, id})); });
}

void Job::on_asked(Prober::Id id) {
  if (!prober.on_asked(id)) return;
  --lacking;
  bound.insert(id);
  send_to(places.at(id), [this, id](Agent& there) { there.launch({this, id}); });
}

void Job::on_done_with(Prober::Id id) { world.agents.at(places.at(id))->end({this, id}, false); }

void add_agent(World& world, uint32_t number) {
  world.agents[number] = std::make_unique<Agent>(world);
  world.directory[number] = world.model.slots;
}

void replace_agent(World& world, uint32_t dead, uint32_t successor) {
  for (const auto& [key, id] : world.agents.at(dead)->ids) {
    if (key.first->work.holds(key.second)) key.first->work.lose(key.second);
  }
  world.agents.erase(dead);
  world.directory.erase(dead);
  add_agent(world, successor);
  // After all that the agent has sent.
  world.send([&world, dead] {
    for (Job* job : std::set(world.unfinished)) {
      job->prober.set_agents(world.directory);
      for (const auto& [id, agent] : std::map(job->places)) {
        if (agent == dead) job->on_gone(id, /*is_replaced=*/true);
      }
    }
  });
}

}  // namespace

std::vector<JobFate> run_on_pool(const PoolModel& model) {
  std::vector<JobFate> fates = draw_jobs(model);
  std::mt19937 random(model.seed);
  // Their addresses order some of the maps, so they lie in one row.
  std::vector<Job> jobs;
  jobs.reserve(fates.size());
  World world{model};
  for (uint32_t agent = 0; agent < model.agents; ++agent) add_agent(world, agent);
  for (JobFate& fate : fates) {
    Job& job = jobs.emplace_back(world, fate, random());
    world.calendar.after(fate.arrived, [&job] { job.arrive(); });
  }
  std::uniform_real_distribution<double> moment(0, fates.back().arrived);
  for (uint32_t death = 0; death < model.agent_deaths; ++death) {
    world.calendar.after(moment(random), [&, death] {
      const uint32_t dead = std::next(world.agents.begin(), random() % model.agents)->first;
      replace_agent(world, dead, model.agents + death);
    });
  }
  world.calendar.run();
  for (const JobFate& fate : fates) require(fate.finished >= 0, "a job never ends");
  for (const auto& [number, agent] : world.agents)
    require(agent->ids.empty(), "a reservation is left behind");
  return fates;
}

std::vector<JobFate> run_centrally(const PoolModel& model) {
  std::vector<JobFate> fates = draw_jobs(model);
  Calendar calendar;
  std::deque<Work> jobs;
  std::deque<Work*> queue;  // One entry for each worker.
  uint32_t free = model.agents * model.slots;
  Work::Slot last_slot = 0;
  const auto dispatch = [&] {
    for (; free > 0 && !queue.empty(); queue.pop_front()) {
      if (queue.front()->is_done()) continue;
      --free;
      queue.front()->gain(++last_slot);
    }
  };
  for (JobFate& fate : fates) {
    Work& job = jobs.emplace_back(calendar, model, fate, [&](Work::Slot) {
      ++free;
      dispatch();
    });
    calendar.after(fate.arrived, [&] {
      queue.insert(queue.end(), model.workers, &job);
      dispatch();
    });
  }
  calendar.run();
  return fates;
}

double response_quantile(const std::vector<JobFate>& jobs, double quantile) {
  std::vector<double> times;
  for (size_t i = jobs.size() / 10; i < jobs.size() - jobs.size() / 10; ++i)
    times.push_back(jobs[i].response());
  std::ranges::sort(times);
  return times.at(static_cast<size_t>(quantile * static_cast<double>(times.size() - 1)));
}

}  // namespace bsp::sim
