#pragma once

#include <list>
#include <memory>
#include <optional>

#include "coordinator/control/master_process.h"
#include "coordinator/control/worker_process.h"
#include "tests/sim/disk_model.h"
#include "tests/sim/network_model.h"
#include "tests/sim/workload.h"
#include "tests/sim/zookeeper_model.h"

namespace bsp::sim {

// The real masters and workers of one job on the models, under a supervisor that replaces them.
class Cluster {
 public:
  enum class Role { kLauncher, kMaster, kWorker };

  struct Process final : coord::EventSink {
    Process(Cluster& owner, Role own_role, LifePtr own_life);
    ~Process() {
      control->abandon();
      data->abandon();
    }
    void emit(const coord::Event& event) override;

    Cluster& cluster;
    const Role role;
    const LifePtr life;
    bool retiring = false;
    int in_mid_call = 0;  // It is frozen inside a call, so it cannot be destroyed yet.
    std::shared_ptr<SimLoop> control;
    std::shared_ptr<SimLoop> data;
    SimPool file_pool;
    SimPool compute_pool;
    std::unique_ptr<io::Network> control_network;
    std::unique_ptr<io::Network> data_network;
    std::shared_ptr<ZooKeeperModel::Client> zk;
    std::unique_ptr<io::Storage> storage;
    coord::Env env;
    std::optional<coord::MasterProcess> master;
    std::optional<coord::WorkerProcess> worker;
    std::optional<coord::Znodes> tree;
    std::optional<coord::Fiber> errand;
  };

  Cluster(World& world, const Workload& workload, const proto::Settings& settings, int hosts);
  ~Cluster();

  // Kills all that runs, and does what a launcher does.
  void launch(int masters, int workers);
  void start(Role role);
  void kill(Process& process);
  void freeze(Process& process, Duration length);
  // As SIGTERM does.
  void terminate(Process& process, bool replace);
  // The next process to change a file is killed or frozen at that moment.
  void ambush_on_disk(int changes_from_now, std::optional<Duration> freeze_length);
  // The next calls of compute() run out of memory: their processes are killed, or else they throw.
  void run_out_of_memory(int calls, bool kills);

  std::vector<Process*> living(std::optional<Role> role = std::nullopt);
  Process* leader();
  std::optional<proto::Outcome> outcome() const;
  // How often each event has been seen, to show that rare paths are reached.
  std::map<std::string, uint64_t>& sightings() { return sightings_; }

  const proto::Spec& spec() const { return job_spec_.spec; }
  ZooKeeperModel& zk() { return zk_; }
  DiskModel& disk() { return disk_; }
  NetworkModel& network() { return network_; }

 private:
  std::string root() const { return "/bsp/" + spec().job() + "/" + spec().run(); }
  Process& add(Role role);
  coord::Task<> open_run(Process& launcher, int masters, int workers);
  void on_exit(Process& process, Status status, const std::string& cause);
  void before_disk_change(Process& process);
  void crash(Process& process);
  void before_compute(Process& process);
  void bury();

  World& world_;
  const Workload workload_;
  const int hosts_;
  ZooKeeperModel zk_;
  DiskModel disk_;
  NetworkModel network_;
  coord::JobSpec job_spec_;
  std::list<Process> processes_;
  uint64_t started_ = 0;
  uint64_t launches_ = 0;
  int changes_until_ambush_ = 0;
  std::optional<Duration> ambush_freeze_;
  bool in_ambush_ = false;
  int calls_without_memory_ = 0;
  bool lack_of_memory_kills_ = false;
  std::map<std::string, uint64_t> sightings_;
};

}  // namespace bsp::sim
