#include "runtime/process/process.h"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "coordinator/control/master_process.h"
#include "coordinator/control/publishing.h"
#include "coordinator/control/worker_process.h"
#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/zookeeper/native_client.h"
#include "io/base/disk_watch.h"
#include "io/base/resources.h"
#include "io/base/thread_pool.h"
#include "io/base/watchdog.h"
#include "io/net/secret.h"
#include "io/storage/remote_module.h"
#include "io/uv/tcp_network.h"
#include "runtime/master/master_app.h"
#include "runtime/plan/planning.h"
#include "runtime/process/crash_report.h"
#include "runtime/process/event_log.h"
#include "runtime/process/process_log.h"
#include "runtime/process/span_log.h"
#include "runtime/process/steward_link.h"
#include "runtime/store/make_store.h"
#include "runtime/telemetry/event_lines.h"
#include "runtime/watch/text.h"
#include "runtime/worker/worker_app.h"

namespace bsp::runtime {
namespace {

// Below the 30 s after which Kubernetes kills a pod that it has asked to stop.
constexpr Duration kHandOverLimit = 25s;
// A worker hears from one leader, and can keep a larger broadcast mapped.
constexpr uint64_t kMasterReceiveBytes = uint64_t{64} << 20;
constexpr uint64_t kWorkerReceiveBytes = uint64_t{96} << 20;

proto::Member new_member(proto::Member::Role role) {
  proto::Member member;
  member.set_role(role);
  member.set_id(fmt::format("{}-{}", role_name(role), io::to_hex(io::random_bytes(6))));
  member.set_host(host_name());
  member.set_pid(getpid());
  return member;
}

uint64_t resident_bytes() {
  size_t bytes = 0;
  uv_resident_set_memory(&bytes);
  return bytes;
}

struct RealLoop {
  RealLoop(size_t threads, io::TcpOptions options)
      : pool(loop, threads), network(loop, std::move(options)) {}
  coord::LoopContext view() { return {loop, pool, network}; }

  io::UvLoop loop;
  io::ThreadPool pool;
  io::TcpNetwork network;
};

// It is never destroyed: a process always ends by _exit(), so a clean exit is no different from a
// crash.
class Process {
 public:
  Process(const ProcessOptions& options, const io::Secret& secret, const Ensemble& ensemble)
      : options_(options),
        control_(/*threads=*/3, tcp_options(secret)),
        data_(options.threads, tcp_options(secret)),
        zk_(std::in_place, control_.loop, control_.pool,
            coord::NativeZooKeeperClient::Options{ensemble.servers, secret.zookeeper_credential()}),
        log_(options.launcher_socket),
        env_{new_member(options.role),
             ensemble.job_root(options.job) + "/" + options.run,
             secret,
             control_.view(),
             data_.view(),
             *zk_,
             io::any_storage(),
             log_,
             [this](const Error& error) { exit(error.status(), error.what(), error.kind()); },
             resident_bytes} {
    data_.loop.allow_spinning();
    log_.add_listener([this](const coord::Event& event, const std::string& line) {
      own_log_.add(event, line);
      if (event.is<event::Saving>())
        control_.loop.post([this] { hand_over_timer_->start(kHandOverLimit); });
    });
    own_log_.write(fmt::format("on {}, with {} threads and --memory {}", env_.member.host(),
                               options.threads, watch::size_text(options.memory)));
    if (options.has_steward) report_to_steward();
  }

  [[noreturn]] void run_master() {
    log_.await_segment();
    const auto make_app = [this](const coord::JobSpec& job_spec) {
      log_.open_segment(env_.storage,
                        segment_path(coord::work_folder(job_spec.spec), env_.member.id()));
      return make_master_app(load_plugin(job_spec.spec), job_spec, environment());
    };
    const auto age = [](const proto::Spec& spec) {
      return Duration(static_cast<int64_t>((unix_seconds() - spec.started_at()) * 1e6));
    };
    coord::MasterProcess node(env_, make_app, age);
    run(node);
  }

  [[noreturn]] void run_worker() {
    const auto make_app = [this](const coord::JobSpec& job_spec) {
      return make_worker_app(load_plugin(job_spec.spec), job_spec, environment());
    };
    coord::WorkerProcess node(env_, make_app, options_.threads, /*listens=*/!options_.host.empty());
    const CrashReport crash_report(control_.loop,
                                   std::bind_front(&coord::WorkerProcess::report_crash, &node));
    if (options_.shares > 0) {
      const auto read = [this](const char* name) {
        return env_.storage.read_all(options_.job_folder + "/" + name).value_or("");
      };
      const coord::JobSpec job_spec{coord::parse<proto::Spec>(read(kSpecFile)),
                                    read(kInputPlanFile)};
      const auto first_of_share = [&](uint64_t share) {
        return static_cast<uint32_t>(job_spec.spec.parameters().partitions() * share /
                                     options_.shares);
      };
      node.start_parsing(job_spec,
                         {first_of_share(options_.share), first_of_share(options_.share + 1)});
    }
    run(node);
  }

 private:
  io::TcpOptions tcp_options(const io::Secret& secret) const {
    return {secret.link_key(options_.run), options_.host.empty() ? "127.0.0.1" : options_.host,
            options_.first_port, options_.last_port,
            std::min(options_.memory / 4, options_.role == proto::Member::MASTER
                                              ? kMasterReceiveBytes
                                              : kWorkerReceiveBytes)};
  }

  JobEnvironment environment() {
    return {env_.storage,       log_,         env_.member.id(),  options_.memory, options_.scratch,
            io::usable_cores(), store_.get(), options_.make_page};
  }

  Plugin load_plugin(proto::Spec spec) {
    if (spec.settings().trace()) io::span_sink = &spans_;
    io::set_storage_timeout(Duration(spec.settings().give_up_us()));
    watch_disks(Duration(spec.settings().give_up_us()));
    peer_timeout_us_ = spec.settings().peer_timeout_us();
    pin_instruction_set(spec.instruction_set());
    if (options_.fetch_plugin) spec.set_plugin(options_.fetch_plugin(spec));
    return Plugin::load(spec);
  }

  void watch_disks(Duration limit) {
    control_.loop.post([this, limit] {
      disk_watch_.emplace(control_.loop, limit,
                          [this](const std::string& cause) { exit(Status::kUnavailable, cause); });
    });
  }

  template <class Node>
  [[noreturn]] void run(Node& node) {
    stop_ = [&] {
      hand_over_timer_->start(kHandOverLimit);
      node.stop();
    };
    const io::SignalWatch on_terminate(control_.loop, SIGTERM, stop_);
    const io::SignalWatch on_interrupt(control_.loop, SIGINT, stop_);
    start_ = [&node] { node.start(); };
    if (options_.launcher_socket >= 0) {
      connect_to_launcher();
    } else {
      control_.loop.post(start_);
    }
    std::thread([this] { control_.loop.run(); }).detach();
    for (;;) data_.loop.run();
  }

  void report_to_steward() {
    steward_.emplace(env_, [this] {
      is_over_ = true;
      stop_();
    });
    log_.add_listener([this](const coord::Event& event, const std::string& line) {
      if (event.is<event::Over>()) is_over_ = true;
      const bool can_wait = !event.is<event::Progress, event::Audit>();
      control_.loop.post([this, line, can_wait] { steward_->send(line, can_wait); });
    });
    log_.emit(
        event::Started{role_name(options_.role), coord::process_of(env_.member), options_.host});
  }

  int exit_status(Status status, bool has_cause) const {
    if (!steward_) return static_cast<int>(status);
    if (is_over_) return final_exit_status(status);
    return has_cause ? kExitToBeReplaced : static_cast<int>(Status::kUnavailable);
  }

  void connect_to_launcher() {
    heartbeat_timer_ = control_.loop.timer([this] {
      log_.beat();
      heartbeat_timer_->start(kLauncherHeartbeatInterval);
    });
    heartbeat_timer_->start({});
    launcher_.data = this;
    uv_poll_init(control_.loop.uv(), &launcher_, options_.launcher_socket);
    uv_poll_start(&launcher_, UV_READABLE, [](uv_poll_t* poll, int, int) {
      auto& self = *static_cast<Process*>(poll->data);
      char byte = 0;
      if (::read(self.options_.launcher_socket, &byte, 1) != 1)
        _exit(static_cast<int>(Status::kUnavailable));
      self.start_ ? std::exchange(self.start_, nullptr)() : self.on_agent_heartbeat();
    });
  }

  // A launcher sends one byte. A pool's agent goes on sending them, as heartbeats.
  void on_agent_heartbeat() {
    agent_silence_.emplace(control_.loop, Duration(peer_timeout_us_.load()),
                           [this] { exit(Status::kUnavailable, "its agent has fallen silent"); });
  }

  void exit(Status status, const std::string& cause, ErrorKind kind = ErrorKind::kOther) {
    if (exiting_.exchange(true)) return;
    // The steward merges the logs as soon as it has heard this.
    if (steward_) log_.flush();
    log_.close_segment();
    log_.emit(event::Exiting{cause, status, kind});
    if (options_.launcher_socket < 0 && !cause.empty()) {
      fmt::print(stderr, "bsp-run {}: {}\n", role_name(options_.role), cause);
    }
    const auto leave = [this, code = exit_status(status, !cause.empty())] {
      zk_.reset();
      log_.flush();
      io::end_remote_writes();
      std::fflush(nullptr);
      _exit(code);
    };
    control_.loop.post([this, leave] { steward_ ? steward_->finish(leave) : leave(); });
  }

  ProcessOptions options_;
  RealLoop control_;
  RealLoop data_;
  std::optional<coord::NativeZooKeeperClient> zk_;
  EventLog log_;
  coord::Env env_;
  std::shared_ptr<detail::StoreBackend> store_ =
      make_zookeeper_backend(control_.loop, *zk_, env_.root, env_.member.id());
  ProcessLog own_log_{options_.job_folder.empty() ? "" : options_.job_folder + "/" + kLogFolder,
                      options_.log_descriptor, options_.job, role_name(options_.role), env_.step};
  SpanLog spans_{log_, env_.member};
  std::optional<StewardLink> steward_;
  std::atomic<bool> is_over_ = false;
  io::Callback start_;
  io::Callback stop_;
  uv_poll_t launcher_{};
  std::unique_ptr<io::Timer> heartbeat_timer_;
  std::atomic<int64_t> peer_timeout_us_ =
      proto::Settings().give_up_us();  // Until the spec is read.
  std::optional<io::Watchdog> agent_silence_;
  std::unique_ptr<io::Timer> hand_over_timer_ =
      control_.loop.timer([this] { exit(Status::kUnavailable, ""); });
  std::optional<io::DiskWatch> disk_watch_;
  std::atomic<bool> exiting_ = false;
};

}  // namespace

int final_exit_status(Status outcome) {
  constexpr int kStopped = 4;
  return outcome <= Status::kCancelled ? static_cast<int>(outcome) : kStopped;
}

const char* role_name(proto::Member::Role role) {
  return role == proto::Member::MASTER ? "master" : "worker";
}

void run_process(const ProcessOptions& options) {
  ProcessOptions resolved = options;
  if (resolved.threads == 0) resolved.threads = io::usable_cores();
  if (resolved.memory == 0) resolved.memory = io::usable_memory() / 4 * 3;
  if (options.launcher_socket < 0) {
    resolved.host = choose_address(options.host, Ensemble::parse(options.zk));
    fmt::print(stderr, "bsp-run {}: listening on {}\n", role_name(options.role), resolved.host);
  }
  // Or `top` would call it "exe", after the link that it was started by.
  prctl(PR_SET_NAME, fmt::format("bsp-run-{}", role_name(options.role)).c_str());
  // What an app prints is seen at once, and is not lost when its process is killed.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  // Freed memory is used again by the next partition or step, without new page faults.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  io::set_storage_timeout(Duration(proto::Settings().give_up_us()));
  Process process(resolved, io::Secret::read(options.secret_file), Ensemble::parse(options.zk));
  if (options.role == proto::Member::MASTER) process.run_master();
  process.run_worker();
}

}  // namespace bsp::runtime
