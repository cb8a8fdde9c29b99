#include "tests/sim/cluster.h"

#include <fmt/core.h>

#include <cstdio>

#include "coordinator/control/publishing.h"
#include "coordinator/control/run_admin.h"
#include "runtime/master/master_app.h"
#include "runtime/plan/planning.h"
#include "runtime/sweep/trial_error.h"
#include "runtime/worker/worker_app.h"

namespace bsp::sim {
namespace {

constexpr uint64_t kPlentyOfMemory = uint64_t{1} << 40;
const io::Secret kSecret("secret");
constexpr char kInput[] = "/input.csv";

proto::Member member_of(Cluster::Role role, const Life& life, int32_t pid) {
  proto::Member member;
  member.set_role(role == Cluster::Role::kMaster ? proto::Member::MASTER : proto::Member::WORKER);
  member.set_id(life.name);
  member.set_host(std::to_string(life.host));
  member.set_pid(pid);
  return member;
}

}  // namespace

Cluster::Process::Process(Cluster& owner, Role own_role, LifePtr own_life)
    : cluster(owner),
      role(own_role),
      life(std::move(own_life)),
      control(std::make_shared<SimLoop>(cluster.world_, life)),
      data(std::make_shared<SimLoop>(cluster.world_, life)),
      file_pool(control, 4ms),
      compute_pool(data, 4ms),
      control_network(cluster.network_.attach(control)),
      data_network(cluster.network_.attach(data)),
      zk(cluster.zk_.connect(control, "secret")),
      storage(cluster.disk_.attach(life, [this] { cluster.before_disk_change(*this); })),
      env{member_of(role, *life, static_cast<int32_t>(cluster.started_)),
          cluster.root(),
          kSecret,
          {*control, file_pool, *control_network},
          {*data, compute_pool, *data_network},
          *zk,
          *storage,
          *this,
          [this](const Error& error) { cluster.on_exit(*this, error.status(), error.what()); }} {}

void Cluster::Process::emit(const coord::Event& event) {
  if (!life->alive || event.as_sample() != nullptr) return;
  ++cluster.sightings_[std::string(event.name())];
  if (!cluster.world_.traces()) return;
  const std::string line = event.to_line(0);
  cluster.world_.trace(life->name + " " + line.substr(0, line.size() - 1));
}

Cluster::Cluster(World& world, const Workload& workload, const proto::Settings& settings, int hosts)
    : world_(world), workload_(workload), hosts_(hosts), zk_(world), network_(world) {
  disk_.is_bucket = world.chance(0.4);
  const auto storage = disk_.attach(std::make_shared<Life>());
  if (disk_.is_bucket) storage->make_folders("");
  storage->write_all(kInput, workload.input());
  proto::JobParameters parameters;
  parameters.set_partitions(workload.partitions);
  for (int seed = 0; workload.is_sweep && seed < 3; ++seed) {
    proto::JobParameters::Flag& flag = *parameters.mutable_sweep()->add_settings()->add_flags();
    flag.set_name("seed");
    flag.set_value(std::to_string(seed));
    parameters.mutable_sweep()->set_at_once(2);
  }
  proto::InputOptions input;
  input.add_paths(kInput);
  runtime::Plugin plugin = workload.plugin(nullptr, nullptr);
  job_spec_ = runtime::plan_job(*storage, plugin, parameters, input);
  proto::Spec& spec = job_spec_.spec;
  spec.set_job("job");
  spec.set_run("run");
  spec.set_output("/output");
  spec.set_checkpoints(coord::work_folder(spec));
  *spec.mutable_settings() = settings;
  storage->make_folders(spec.checkpoints());
  if (workload.has_input)
    *spec.mutable_input_plan() =
        coord::store_blob(*storage, spec.checkpoints(), "plan", "", job_spec_.input_plan);
}

Cluster::~Cluster() {
  for (Process& process : processes_) process.life->alive = false;
  bury();
}

Cluster::Process& Cluster::add(Role role) {
  ++started_;
  const std::string name =
      role == Role::kLauncher
          ? "launcher"
          : fmt::format("{}-{}", role == Role::kMaster ? "master" : "worker", started_);
  const auto life = std::make_shared<Life>(name, static_cast<int>(world_.below(hosts_)));
  world_.trace(fmt::format("start {} on host {}", name, life->host));
  return processes_.emplace_back(*this, role, life);
}

void Cluster::launch(int masters, int workers) {
  ++launches_;
  for (Process* process : living()) {
    process->retiring = true;
    kill(*process);
  }
  Process& launcher = add(Role::kLauncher);
  launcher.retiring = true;
  launcher.tree.emplace(*launcher.control, *launcher.zk, "");
  launcher.errand.emplace(
      open_run(launcher, masters, workers),
      [this](const std::exception_ptr& thrown) { world_.violate(to_error(thrown).what()); });
}

coord::Task<> Cluster::open_run(Process& launcher, int masters, int workers) {
  const std::vector<coord::InitialCommit> none;
  co_await coord::open_run(*launcher.tree, root().substr(1), spec(), kSecret, workers, none);
  for (int i = 0; i < masters; ++i) start(Role::kMaster);
  for (int i = 0; i < workers; ++i) start(Role::kWorker);
  kill(launcher);
}

void Cluster::start(Role role) {
  Process& process = add(role);
  // With little, stateful partitions spill, and their mail goes in many batches.
  const bool has_little = workload_.is_stateful && role == Role::kWorker && world_.chance(0.4);
  const runtime::JobEnvironment environment{*process.storage, process, process.life->name,
                                            has_little ? 100 << world_.below(6) : kPlentyOfMemory,
                                            P_tmpdir};
  const auto load = [this, &process] {
    return workload_.plugin([this, &process] { crash(process); },
                            [this, &process] { before_compute(process); });
  };
  if (role == Role::kMaster) {
    const auto make_app = [=](const coord::JobSpec& job_spec) {
      return runtime::make_master_app(load(), job_spec, environment);
    };
    process.master.emplace(process.env, make_app, [](const proto::Spec&) { return Duration(); });
    return process.control->post([&process] { process.master->start(); });
  }
  const auto make_app = [=](const coord::JobSpec& job_spec) {
    return runtime::make_worker_app(load(), job_spec, environment);
  };
  process.worker.emplace(process.env, make_app, 1 + world_.below(3),
                         /*listens=*/!world_.chance(0.03));
  if (world_.chance(0.3)) {
    const auto begin = static_cast<uint32_t>(world_.below(workload_.partitions));
    process.worker->start_parsing(job_spec_, {begin, std::min(begin + 3, workload_.partitions)});
  }
  process.control->post([&process] { process.worker->start(); });
}

void Cluster::kill(Process& process) {
  if (!std::exchange(process.life->alive, false)) return;
  world_.trace("end " + process.life->name);
  network_.close_all_of(*process.life);
  world_.after({}, [this] { bury(); });
  if (process.retiring) return;
  world_.after(world_.between(1ms, 300ms), [this, role = process.role, launch = launches_] {
    if (launch == launches_) start(role);
  });
}

// As the handler of a real process does.
void Cluster::crash(Process& process) {
  const std::string trial(runtime::sweep::running_trial);
  if (trial.empty()) return kill(process);
  if (process.data->is_halted()) return;
  ++sightings_["crashed"];
  process.data->halt();
  process.control->post([this, &process, trial] {
    process.worker->report_crash(trial, [this, &process] { kill(process); });
  });
}

void Cluster::run_out_of_memory(int calls, bool kills) {
  calls_without_memory_ = calls;
  lack_of_memory_kills_ = kills;
}

void Cluster::before_compute(Process& process) {
  if (calls_without_memory_ == 0 || !process.life->alive) return;
  --calls_without_memory_;
  ++sightings_["out_of_memory"];
  if (!lack_of_memory_kills_) throw std::bad_alloc();
  kill(process);
}

void Cluster::bury() {
  processes_.remove_if(
      [](const Process& process) { return !process.life->alive && process.in_mid_call == 0; });
}

void Cluster::freeze(Process& process, Duration length) {
  world_.trace(fmt::format("freeze {} for {} s", process.life->name, to_seconds(length)));
  for (const auto& loop : {process.control, process.data}) {
    loop->pause();
    world_.after(length, [loop] { loop->resume(); });
  }
}

void Cluster::terminate(Process& process, bool replace) {
  world_.trace("terminate " + process.life->name);
  process.retiring |= !replace;
  process.control->post(
      [&process] { process.master ? process.master->stop() : process.worker->stop(); });
}

void Cluster::ambush_on_disk(int changes_from_now, std::optional<Duration> freeze_length) {
  changes_until_ambush_ = changes_from_now;
  ambush_freeze_ = freeze_length;
}

// To freeze a process between two file operations, the rest of the world runs inside its call.
void Cluster::before_disk_change(Process& process) {
  if (in_ambush_ || changes_until_ambush_ == 0) return;
  if (--changes_until_ambush_ > 0) return;
  ++sightings_["ambushed"];
  if (!ambush_freeze_) return kill(process);
  const Time until = world_.now() + *ambush_freeze_;
  freeze(process, *ambush_freeze_ + 1us);
  world_.after(*ambush_freeze_, [] {});
  in_ambush_ = true;
  ++process.in_mid_call;
  while (world_.now() < until && world_.step()) {
  }
  --process.in_mid_call;
  in_ambush_ = false;
}

// Promise 5 has two sides: a process may leave only when the job is over or it was told to.
void Cluster::on_exit(Process& process, Status status, const std::string& cause) {
  if (!process.life->alive) return;
  const auto ending = outcome();
  if (ending && ending->status() == static_cast<int>(status)) {
    process.retiring = true;
  } else if (!cause.empty()) {
    world_.violate(fmt::format("{} gives up: {}", process.life->name, cause));
  }
  kill(process);
}

std::vector<Cluster::Process*> Cluster::living(std::optional<Role> role) {
  std::vector<Process*> found;
  for (Process& process : processes_) {
    if (process.life->alive && process.role == role.value_or(process.role))
      found.push_back(&process);
  }
  return found;
}

Cluster::Process* Cluster::leader() {
  const ZooKeeperModel::Node* node = zk_.find(root() + "/leader");
  const std::string id =
      node != nullptr ? coord::parse<proto::LeaderRecord>(node->data).holder().id() : "";
  for (Process* master : living(Role::kMaster)) {
    if (master->life->name == id) return master;
  }
  return nullptr;
}

std::optional<proto::Outcome> Cluster::outcome() const {
  const ZooKeeperModel::Node* node = zk_.find(root() + "/outcome");
  return node != nullptr ? std::optional(coord::parse<proto::Outcome>(node->data)) : std::nullopt;
}

}  // namespace bsp::sim
