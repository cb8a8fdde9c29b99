#include "tests/sim/scenario.h"

#include <fmt/core.h>

#include "coordinator/protocol/commit_pacing.h"
#include "coordinator/protocol/messages.h"
#include "tests/sim/cluster.h"
#include "tests/sim/promises.h"

namespace bsp::sim {
namespace {

using Role = Cluster::Role;

constexpr Duration kPeerTimeout = 200ms;
constexpr Duration kLongestFault = 1200ms;
constexpr Duration kHang = 15s;
// Five workers must die on one partition, with no progress between, before the leader blames it.
constexpr uint64_t kDeathsThatLookLikePoison = 5;
// More than the faults of one seed can cause.
constexpr int kMostResumptions = 60;

class Faults {
 public:
  Faults(World& world, Cluster& cluster, Promises& promises, const Workload& workload, int hosts,
         int masters, int workers)
      : world_(world),
        cluster_(cluster),
        promises_(promises),
        hosts_(hosts),
        masters_(masters),
        workers_(workers) {
    // Each seed has its own few kinds, so that they meet more often than they would among all.
    for (uint64_t count = 1 + world.below(5); count > 0; --count)
      kinds_.push_back(static_cast<Kind>(world.below(kKinds)));
    if (world.chance(0.3)) cluster.zk().write_loss = 0.08;
    world.after(2 * kLongestFault, [&cluster] { cluster.zk().write_loss = 0; });
    // These mean nothing to most workloads, so those that they do matter to get them often.
    if ((workload.array_bytes > 0 || workload.is_stateful) && world.chance(0.5))
      kinds_.push_back(kCutWorkers);
    if (workload.is_stateful && world.chance(0.3)) cluster.network().mail_loss = 0.03;
    world.after(2 * kLongestFault, [&cluster] { cluster.network().mail_loss = 0; });
    if (workload.is_stateful && world.chance(0.2)) kinds_.push_back(kDamageCheckpoint);
    if (workload.state_bytes > coord::kMaxBytesInZooKeeper) kinds_.push_back(kDamageCheckpoint);
    if (workload.is_sweep && world.chance(0.6)) kinds_.push_back(kOutOfMemory);
    if (workload.is_sweep && world.chance(0.3)) kinds_.push_back(kLoseTrialFiles);
    schedule(static_cast<int>(2 + world.below(9)));
  }

 private:
  enum Kind {
    kKillLeader,
    kKillAny,
    kKillAll,
    kFreezeLeader,
    kFreezeAny,
    kStallDataLoop,
    kSlowWorker,
    kTerminate,
    kAddWorker,
    kRemoveWorker,
    kCutHosts,
    kCutWorkers,
    kIsolateHost,
    kCutZooKeeper,
    kZooKeeperDown,
    kExpireSession,
    kResetLink,
    kKillOnDisk,
    kFreezeOnDisk,
    kDamageCheckpoint,
    kKinds,
    // Only for sweeps.
    kOutOfMemory,
    kLoseTrialFiles,
  };

  void schedule(int left) {
    if (left == 0) return;
    // Mostly in a burst, and now and then after the timeouts that the last fault has set going.
    const Duration delay =
        world_.chance(0.2) ? world_.between(100ms, 400ms) : Duration(world_.below(15000));
    world_.after(delay, [this, left] {
      const Kind kind = kinds_[world_.below(kinds_.size())];
      world_.trace(fmt::format("fault {}", static_cast<int>(kind)));
      if (!cluster_.outcome()) inject(kind);
      schedule(left - 1);
    });
  }

  Cluster::Process* any(std::optional<Role> role) {
    const auto all =
        cluster_.living(role.value_or(world_.chance(0.3) ? Role::kMaster : Role::kWorker));
    return all.empty() ? nullptr : all[world_.below(all.size())];
  }

  int any_host() { return static_cast<int>(world_.below(hosts_)); }

  void inject(Kind kind) {
    const Duration length = world_.between(20ms, kLongestFault);
    const int host = any_host();
    switch (kind) {
      case kKillAll:
        return cluster_.launch(masters_, workers_);
      case kAddWorker:
        if (any(Role::kMaster) != nullptr) cluster_.start(Role::kWorker);
        return;
      case kCutHosts:
        for (int other = 0; other < hosts_; ++other) {
          if (other == host || world_.chance(0.5)) continue;
          world_.cut(host, other, length);
          if (world_.chance(0.5)) world_.cut(other, host, length);
        }
        return;
      case kCutWorkers:
        if (Cluster::Process* one = any(Role::kWorker); one != nullptr) {
          const int other = any(Role::kWorker)->life->host;
          if (other != one->life->host) world_.cut(one->life->host, other, kLongestFault);
        }
        return;
      case kIsolateHost:
        for (int other = world_.chance(0.5) ? 0 : ZooKeeperModel::kHost; other < hosts_; ++other) {
          if (other == host) continue;
          world_.cut(host, other, length);
          world_.cut(other, host, length);
        }
        return;
      case kCutZooKeeper:
        return world_.cut(host, ZooKeeperModel::kHost, length);
      case kZooKeeperDown:
        for (int each = 0; each < hosts_; ++each) world_.cut(each, ZooKeeperModel::kHost, length);
        for (Cluster::Process* process : cluster_.living()) process->zk->disconnect();
        return;
      case kResetLink:
        return cluster_.network().reset_one();
      case kKillOnDisk:
        return cluster_.ambush_on_disk(static_cast<int>(1 + world_.below(45)), std::nullopt);
      case kFreezeOnDisk:
        return cluster_.ambush_on_disk(static_cast<int>(1 + world_.below(45)),
                                       length + kPeerTimeout);
      case kDamageCheckpoint:
        promises_.damage_checkpoint();
        return strike(kKillLeader, length);
      case kOutOfMemory: {
        const int calls = static_cast<int>(1 + world_.below(14));
        return cluster_.run_out_of_memory(calls, /*kills=*/world_.chance(0.6));
      }
      case kLoseTrialFiles:
        cluster_.launch(masters_, workers_);
        return promises_.lose_trial_files();
      default:
        return strike(kind, length);
    }
  }

  void strike(Kind kind, Duration length) {
    Cluster::Process* victim = kind == kKillLeader || kind == kFreezeLeader   ? cluster_.leader()
                               : kind == kSlowWorker || kind == kRemoveWorker ? any(Role::kWorker)
                                                                              : any(std::nullopt);
    if (victim == nullptr) return;
    switch (kind) {
      case kFreezeLeader:
      case kFreezeAny:
        return cluster_.freeze(*victim, length);
      case kStallDataLoop:
        victim->data->pause();
        return world_.after(length, [loop = victim->data] { loop->resume(); });
      case kSlowWorker:
        return victim->compute_pool.slow_down_for(kLongestFault);
      case kTerminate:
        return cluster_.terminate(*victim, /*replace=*/true);
      case kRemoveWorker:
        cluster_.terminate(*victim, /*replace=*/false);
        return world_.after(length, [this] { cluster_.start(Role::kWorker); });
      case kExpireSession:
        return victim->zk->expire();
      default:
        return cluster_.kill(*victim);
    }
  }

  World& world_;
  Cluster& cluster_;
  Promises& promises_;
  int hosts_;
  int masters_;
  int workers_;
  std::vector<Kind> kinds_;
};

proto::Settings settings_with(bool commit_each) {
  proto::Settings settings;
  settings.set_peer_timeout_us(kPeerTimeout.count());
  settings.set_commit_each(commit_each);
  return settings;
}

// Promise 5: the job gets an outcome, and then every process leaves.
std::optional<proto::Outcome> run_to_end(World& world, Cluster& cluster) {
  const Time limit = world.now() + kHang;
  for (uint64_t events = 0; world.now() < limit && world.step(); ++events) {
    if (events % 32 == 0 && cluster.outcome() && cluster.living().empty()) break;
  }
  if (!cluster.outcome()) world.violate("the job hangs");
  if (!cluster.living().empty())
    world.violate(cluster.living().front()->life->name + " stays on after the end");
  return cluster.outcome();
}

Reference& reference_for(uint32_t index) {
  static std::map<uint32_t, Reference> references;
  const auto [entry, is_new] = references.try_emplace(index);
  if (!is_new) return entry->second;
  Workload healthy = Workload::numbered(index);
  // A trial's own failure is part of a sweep's result.
  if (!healthy.is_sweep) healthy.poisoned.reset();
  World world(index, /*traces=*/false);
  Cluster cluster(world, healthy, settings_with(/*commit_each=*/true), /*hosts=*/1);
  const Promises promises(world, cluster.zk(), cluster.disk(), cluster.spec(), entry->second,
                          /*learns=*/true);
  cluster.launch(1, 1);
  run_to_end(world, cluster);
  if (entry->second.files.empty())
    throw std::runtime_error("a calm run fails: " + world.violation() +
                             cluster.outcome().value_or(proto::Outcome()).message());
  return entry->second;
}

bool blames_a_partition(const proto::Outcome& outcome) {
  return outcome.status() != 0 && outcome.message().find("keeps failing") != std::string::npos;
}

// So many faults have met one partition that the job may take it for the cause.
bool is_bad_luck(Cluster& cluster, const proto::Outcome& outcome) {
  return blames_a_partition(outcome) &&
         (outcome.first_lost_pid() != 0
              ? cluster.sightings()["dropped"] >= kDeathsThatLookLikePoison
              : cluster.sightings()["out_of_memory"] > 0);
}

void judge(World& world, Cluster& cluster, Promises& promises, const Workload& workload,
           const proto::Outcome& outcome) {
  if (workload.poisoned && !workload.is_sweep) {
    const bool names_it =
        outcome.message().starts_with(fmt::format("partition {} ", *workload.poisoned));
    if (!blames_a_partition(outcome) || !names_it)
      world.violate("the poison is not named: " + outcome.message());
    ++cluster.sightings()["blamed"];
  } else if (outcome.status() == 0) {
    promises.check_end_of_done_job();
  } else if (workload.is_sweep || !is_bad_luck(cluster, outcome)) {
    world.violate("the job fails: " + outcome.message());
  }
}

}  // namespace

Report run_scenario(uint64_t seed, bool traces) {
  World world(seed, traces);
  const auto index = static_cast<uint32_t>(world.below(Workload::kCount));
  const Workload workload = Workload::numbered(index);
  proto::Settings settings = settings_with(/*commit_each=*/world.chance(0.5));
  if (world.chance(0.4)) settings.set_fan_out_from(2);
  settings.set_keep(1 + world.below(3));
  settings.set_replicas(world.chance(0.2) ? 2 : 1);
  const int hosts = static_cast<int>(workload.array_bytes > 0 ? 6 : 1 + world.below(5));
  const int masters = static_cast<int>(1 + world.below(3));
  const int workers = static_cast<int>((workload.array_bytes > 0 ? 3 : 1) + world.below(4));
  world.trace(fmt::format("workload {}: {} partitions, {} steps", index, workload.partitions,
                          workload.steps));

  world.turbulent = world.chance(0.4);
  Cluster cluster(world, workload, settings, hosts);
  Promises promises(world, cluster.zk(), cluster.disk(), cluster.spec(), reference_for(index),
                    /*learns=*/false);
  promises.may_step_otherwise = [&] {
    return workload.is_sweep && ((workload.poisoned && workload.poison_kills) ||
                                 cluster.sightings()["dropped"] >= kDeathsThatLookLikePoison);
  };
  if (world.chance(0.3)) promises.plant_old_output();
  cluster.launch(masters, workers);
  Faults faults(world, cluster, promises, workload, hosts, masters, workers);
  auto outcome = run_to_end(world, cluster);
  // No such failure may leave a trace in what the sweep gives when it is resumed.
  for (int left = kMostResumptions;
       left > 0 && workload.is_sweep && outcome && is_bad_luck(cluster, *outcome); --left) {
    ++cluster.sightings()["resumed"];
    cluster.launch(masters, workers);
    outcome = run_to_end(world, cluster);
  }
  if (outcome && world.violation().empty()) judge(world, cluster, promises, workload, *outcome);
  for (const auto& [kind, count] : cluster.network().traffic())
    cluster.sightings()[std::string(coord::message_name(kind))] = count;
  return {world.violation(), world.history(), cluster.sightings()};
}

}  // namespace bsp::sim
