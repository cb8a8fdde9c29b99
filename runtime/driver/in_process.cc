#include "runtime/driver/in_process.h"

#include <nlohmann/json.hpp>

#include "coordinator/control/publishing.h"
#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/protocol/worker/worker.h"
#include "io/base/temporary_folder.h"
#include "io/base/thread_pool.h"
#include "runtime/master/master_app.h"
#include "runtime/telemetry/telemetry.h"
#include "runtime/worker/worker_app.h"

namespace bsp::runtime {
namespace {

constexpr uint64_t kUnlimitedMemory = UINT64_MAX / 4;
constexpr coord::WorkerId kTheWorker(1);
constexpr coord::Epoch kTheEpoch(1);
// Messages come with commits, so a job commits this often if somebody listens, and otherwise not.
constexpr Duration kMessageInterval = 200ms;

Time steady_now() {
  return std::chrono::duration_cast<Time>(std::chrono::steady_clock::now().time_since_epoch());
}

// Callbacks for the calling thread, and the threads that compute for it.
class CallbackQueue {
 public:
  explicit CallbackQueue(uint32_t threads) {
    if (threads > 1) pool_.emplace(std::bind_front(&CallbackQueue::post, this), threads);
  }

  void post(io::Callback callback) {
    const std::lock_guard lock(mutex_);
    callbacks_.push_back(std::move(callback));
    has_callback_.notify_one();
  }

  // As io::Executor::run().
  void run(io::Callback work, io::Callback done) {
    if (!pool_) {
      post(std::move(work));
      return post(std::move(done));
    }
    ++running_;
    pool_->run(std::move(work), [this, done = std::move(done)] {
      --running_;
      done();
    });
  }

  // With several threads, the callback waits until nothing else is left to do. Those that have
  // waited then run in the order of `rank`.
  void post_last(uint32_t rank, io::Callback callback) {
    if (!pool_) return post(std::move(callback));
    waiting_.emplace(rank, std::move(callback));
  }

  io::Callback next() {
    std::unique_lock lock(mutex_);
    if (callbacks_.empty() && running_ == 0) {
      BSP_CHECK(!waiting_.empty());
      for (auto& [rank, callback] : std::exchange(waiting_, {})) callbacks_.push_back(callback);
    }
    has_callback_.wait(lock, [this] { return !callbacks_.empty(); });
    io::Callback first = std::move(callbacks_.front());
    callbacks_.pop_front();
    return first;
  }

  void join_threads() { pool_.reset(); }

 private:
  std::mutex mutex_;
  std::condition_variable has_callback_;
  std::deque<io::Callback> callbacks_;
  std::multimap<uint32_t, io::Callback> waiting_;
  size_t running_ = 0;
  std::optional<io::ThreadPool> pool_;
};

// The only worker has no peers, and so needs no timeouts. By the clock it sizes its tasks.
class LocalWorkerActions final : public coord::WorkerActions {
 public:
  LocalWorkerActions(CallbackQueue& queue, coord::Leader& leader)
      : queue_(queue), leader_(leader) {}

 private:
  void send(const proto::Message& message, const io::Payload& payload) override {
    const auto deliver = [=, this] { leader_.on_message(kTheWorker, message, payload); };
    if (!message.has_failure()) return queue_.post(deliver);
    // The lowest partition's error is the job's, whichever thread has met one first.
    queue_.post_last(message.failure().partition(), deliver);
  }
  void run(io::Callback work, io::Callback done) override {
    queue_.run(std::move(work), std::move(done));
  }
  void run_blocking(io::Callback work, io::Callback done) override {
    run(std::move(work), std::move(done));
  }
  Time now() override { return steady_now(); }
  void wake_by(Time) override {}
  bool congested() override { return false; }
  void send_to_peer(const proto::Address&, const proto::Message&, const io::Payload&) override {}
  void released() override {}

  CallbackQueue& queue_;
  coord::Leader& leader_;
};

InProcessJob with_output_in(const std::string& folder, InProcessJob job) {
  proto::Spec& spec = job.job_spec.spec;
  spec.set_job("driver");
  spec.set_run("driver");
  spec.set_output(folder);
  spec.set_checkpoints(coord::work_folder(spec));
  io::local_storage().make_folders(spec.checkpoints());
  return job;
}

class InProcess final : coord::LeaderActions {
 public:
  explicit InProcess(InProcessJob job) : job_(with_output_in(folder_.path(), std::move(job))) {
    if (job_.start.newest) result_.steps = job_.start.newest->progress.step();
  }
  // After an error or a cancel, calls of the app may still be running.
  ~InProcess() {
    worker_.on_disconnected();
    queue_.join_threads();
  }

  DriverResult run_to_end(bool calls_completed);
  DriverResult run_through(uint64_t step);
  Replay replay(uint64_t step, uint32_t partition);

 private:
  // False if the job has ended before that step.
  bool run_until(uint64_t step);
  void record_progress(const proto::Progress& progress);
  [[noreturn]] void refuse_step(uint64_t step) const;

  void send(coord::WorkerId, const proto::Message& message, const io::Payload& payload) override;
  void commit(coord::CommitData commit_data) override;
  void publish(proto::Ending ending, std::optional<proto::Progress> last_step) override;
  void emit(const coord::Event& event) override;
  void discard(coord::Step) override {
    throw Error(Status::kUnavailable, "a checkpoint is damaged");
  }
  void fail(const coord::Failure& failure) override {
    throw Error(failure.status, failure.message(), failure.kind);
  }
  // The leader's clock stands still, so a pause in a debugger makes nobody late.
  Time now() override { return {}; }
  void wake_by(Time) override {}

  const io::TemporaryFolder folder_;
  InProcessJob job_;
  const proto::Spec& spec_ = job_.job_spec.spec;
  const JobEnvironment environment_{.storage = io::any_storage(),
                                    .events = *this,
                                    .process_id = "driver",
                                    .memory = kUnlimitedMemory,
                                    .scratch = folder_.path(),
                                    .cores = job_.threads,
                                    .store = job_.store.backend().get(),
                                    .tables = job_.tables};
  const std::unique_ptr<coord::MasterApp> master_app_ =
      make_master_app(job_.plugin.clone(), job_.job_spec, environment_);
  const std::unique_ptr<coord::WorkerApp> worker_app_ =
      make_worker_app(job_.plugin.clone(), job_.job_spec, environment_);
  CallbackQueue queue_{job_.threads};
  coord::Leader leader_{spec_, kTheEpoch, proto::Member(), *master_app_, *this};
  LocalWorkerActions worker_actions_{queue_, leader_};
  coord::ActivityTimer activity_timer_{steady_now()};
  coord::Worker worker_{*worker_app_, worker_actions_, activity_timer_, job_.threads, spec_};

  uint64_t pause_before_ = 0;
  std::optional<std::pair<proto::Round, io::Payload>> paused_;  // The round and its broadcast.
  std::optional<proto::Ending> ending_;
  DriverResult result_;
  uint64_t newest_message_ = 0;
};

bool InProcess::run_until(uint64_t step) {
  const std::stop_callback on_stop(job_.stop, [this] {
    queue_.post([] { throw Error(Status::kCancelled, "the job was cancelled"); });
  });
  pause_before_ = step;
  if (job_.start.layout) worker_.on_layout(job_.start.layout);
  leader_.on_start(job_.start);
  proto::Join join;
  join.set_epoch(kTheEpoch.value());
  join.set_session(kTheWorker.value());  // By which it finds its partitions in the partition map.
  worker_.on_connected(join);
  for (Time commit_due{}; !ending_ && !paused_;) {
    queue_.next()();
    if (!job_.on_message || steady_now() < commit_due) continue;
    leader_.on_commit_log_ready();
    commit_due = steady_now() + kMessageInterval;
  }
  queue_.join_threads();
  return paused_.has_value();
}

DriverResult InProcess::run_to_end(bool calls_completed) {
  run_until(UINT64_MAX);
  io::Storage& storage = io::local_storage();
  BSP_CHECK(coord::publish(storage, folder_.path(), *ending_, kTheEpoch));
  if (calls_completed) master_app_->complete(*ending_);
  result_.summary = ending_->summary();
  for (const auto& file : ending_->files()) {
    std::string bytes = storage.read_all(folder_.path() + "/" + file.name()).value();
    if (file.name() == "report.json") {
      nlohmann::json::parse(bytes).at("counters").get_to(result_.counters);
    } else if (file.name() != "events.jsonl") {
      result_.files[file.name()] = std::move(bytes);
    }
  }
  return std::move(result_);
}

DriverResult InProcess::run_through(uint64_t step) {
  if (run_until(step + 1)) leader_.on_stop([] {});
  // Partitions that keep state are committed only now and then.
  if (!ending_ && result_.steps != step) return {};
  const bool has_last_pass = ending_ && master_app_->shape().writes_parts;
  if (ending_ && step > result_.steps + (has_last_pass ? 1 : 0)) refuse_step(step);
  return std::move(result_);
}

Replay InProcess::replay(uint64_t step, uint32_t partition) {
  const coord::JobShape shape = worker_app_->shape();
  if (partition >= shape.partitions) {
    refuse("there is no partition {}: the job has 0 to {}", partition, shape.partitions - 1);
  }
  if (shape.is_stateful) {
    refuse("a partition that keeps state is replayed only with the others, as a whole step");
  }
  if (!run_until(step)) refuse_step(step);
  const auto& [round, broadcast] = *paused_;
  worker_app_->open(round, *broadcast);
  worker_app_->prepare(partition);
  if (worker_app_->needs_state(partition)) worker_app_->adopt_state(*master_app_->state());
  const std::atomic<bool> cancelled = false;
  io::Buffer answer;
  worker_app_->encode(*worker_app_->answer(partition, cancelled, nullptr), answer,
                      /*with_arrays=*/true);

  const auto [size, encoded] = Telemetry::split(answer.bytes());
  Replay replay;
  replay.bytes = answer.bytes().substr(0, size);
  if (round.phase() == proto::WRITE && size > 0) {
    replay.bytes = io::local_storage()
                       .read_all(coord::staging_folder(spec_, kTheEpoch) + "/" + replay.bytes)
                       .value();
  }
  Telemetry telemetry;
  if (!encoded.empty()) telemetry.load(encoded);
  for (const auto& counter : telemetry.counters()) replay.counters[counter.name] = counter.value;
  for (const auto& metric : telemetry.metrics()) replay.metrics[metric.name] = metric.value;
  for (const auto& said : telemetry.messages())
    replay.messages.push_back({step, partition, said.text});
  return replay;
}

void InProcess::refuse_step(uint64_t step) const {
  refuse("there is no step {}: the job ends with step {}", step, result_.steps);
}

void InProcess::send(coord::WorkerId, const proto::Message& message, const io::Payload& payload) {
  if (message.has_open() && message.round().phase() != proto::SAVE &&
      message.round().step() == pause_before_)
    paused_.emplace(message.round(), payload);
  queue_.post([=, this] { worker_.on_message(message, *payload); });
}

void InProcess::commit(coord::CommitData commit_data) {
  record_progress(commit_data.progress);
  if (result_.steps == 0)
    queue_.post([this, layout = commit_data.body] { worker_.on_layout(layout); });
  queue_.post([this, step = result_.steps] { leader_.on_committed(coord::Step(step), {}); });
}

void InProcess::publish(proto::Ending ending, std::optional<proto::Progress> last_step) {
  ending_ = std::move(ending);
  if (last_step) record_progress(*last_step);
}

void InProcess::record_progress(const proto::Progress& progress) {
  result_.steps = progress.step();
  for (const auto& counter : progress.totals().counters())
    result_.counters[counter.name()] = counter.value();
  for (const proto::StepNote& note : progress.notes()) {
    for (const auto& metric : note.metrics()) result_.metrics[metric.name()] = metric.value();
    for (const auto& message : note.messages()) emit(coord::message_of(note.step(), message));
  }
}

void InProcess::emit(const coord::Event& event) {
  const auto* said = event.as<event::Message>();
  if (said == nullptr || said->number <= newest_message_) return;
  newest_message_ = said->number;
  auto& message = result_.messages.emplace_back();
  message.step = said->step;
  message.partition = said->partition;
  message.text = said->text;
  if (job_.on_message) job_.on_message(message);
}

void check_reachable(const InProcessJob& job, uint64_t step) {
  const uint64_t first = job.start.newest ? job.start.newest->progress.step() + 1 : 1;
  if (step >= first) return;
  refuse("from here the job goes on with step {}, not {}", first, step);
}

}  // namespace

DriverResult run_to_end(InProcessJob job, bool calls_completed) {
  return InProcess(std::move(job)).run_to_end(calls_completed);
}

DriverResult run_through(InProcessJob job, uint64_t step) {
  check_reachable(job, step);
  return InProcess(std::move(job)).run_through(step);
}

Replay replay(InProcessJob job, uint64_t step, uint32_t partition) {
  check_reachable(job, step);
  return InProcess(std::move(job)).replay(step, partition);
}

}  // namespace bsp::runtime
