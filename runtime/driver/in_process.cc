#include "runtime/driver/in_process.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "coordinator/control/publishing.h"
#include "coordinator/protocol/events_from_proto.h"
#include "runtime/master/app_master.h"
#include "runtime/telemetry/telemetry.h"
#include "runtime/worker/app_worker.h"

namespace bsp::runtime {
namespace {

constexpr uint64_t kUnlimited = UINT64_MAX / 4;
constexpr coord::WorkerId kTheWorker = 1;
constexpr int32_t kTheEpoch = 1;
// Messages come with commits, which are only worth their cost to a listener.
constexpr Duration kListenerInterval = 200ms;

coord::JobSpec placed_in(const std::string& folder, coord::JobSpec job_spec) {
  job_spec.spec.set_job("driver");
  job_spec.spec.set_run("driver");
  job_spec.spec.set_output(folder);
  job_spec.spec.set_checkpoints(coord::work_folder(job_spec.spec));
  io::local_storage().make_folders(job_spec.spec.checkpoints());
  return job_spec;
}

uint64_t step_of(const coord::Recovered& start) {
  return start.newest ? start.newest->progress.step() : 0;
}

}  // namespace

InProcess::InProcess(coord::JobSpec job_spec, const coord::Recovered& start, Store store,
                     Listener listener)
    : job_spec_(placed_in(folder_.path(), std::move(job_spec))),
      start_(start),
      store_(std::move(store)),
      listener_(std::move(listener)),
      environment_{io::any_storage(), *this,
                   "driver",          kUnlimited,
                   folder_.path(),
                   /*cores=*/1,       store_.backend().get()},
      master_job_(make_master_job(Plugin::load(job_spec_.spec), job_spec_, environment_)),
      worker_job_(make_worker_job(Plugin::load(job_spec_.spec), job_spec_, environment_)),
      leader_(job_spec_.spec, kTheEpoch, proto::Member(), *master_job_, *this),
      worker_(*worker_job_, *this, activity_timer_, /*threads=*/1, job_spec_.spec) {
  result_.steps = step_of(start);
}

bool InProcess::run_until(uint64_t step) {
  pause_before_ = step;
  if (start_.layout) worker_.on_layout(start_.layout);
  leader_.on_start(start_);
  proto::Join join;
  join.set_epoch(kTheEpoch);
  join.set_session(kTheWorker);  // By which it finds its partitions in the directory.
  worker_.on_connected(join);
  auto commit_due = std::chrono::steady_clock::now();
  for (; !ending_ && !paused_; queue_.pop_front()) {
    BSP_CHECK(!queue_.empty());
    queue_.front()();
    if (!listener_ || std::chrono::steady_clock::now() < commit_due) continue;
    leader_.on_commit_log_ready();
    commit_due = std::chrono::steady_clock::now() + kListenerInterval;
  }
  return paused_.has_value();
}

DriverResult InProcess::run_to_end(bool calls_completed) {
  run_until(UINT64_MAX);
  io::Storage& storage = io::local_storage();
  BSP_CHECK(coord::publish(storage, folder_.path(), *ending_, kTheEpoch));
  if (calls_completed) master_job_->complete(*ending_);
  result_.summary = ending_->summary();
  for (const auto& file : ending_->files()) {
    std::string bytes = storage.read_all(folder_.path() + "/" + file.name()).value();
    if (file.name() == "report.json") {
      nlohmann::json::parse(bytes).at("counters").get_to(result_.counters);
    } else if (file.name() != "events.jsonl" && file.name() != "report.html") {
      result_.files[file.name()] = std::move(bytes);
    }
  }
  return std::move(result_);
}

DriverResult InProcess::run_through(uint64_t step) {
  check_reachable(step);
  if (run_until(step + 1)) leader_.on_stop([] {});
  // Partitions that keep state are committed only now and then.
  if (!ending_ && result_.steps != step) return {};
  const bool has_last_pass = ending_ && master_job_->shape().writes_parts;
  if (ending_ && step > result_.steps + (has_last_pass ? 1 : 0)) refuse_step(step);
  return std::move(result_);
}

Replay InProcess::replay(uint64_t step, uint32_t partition) {
  check_reachable(step);
  if (const uint32_t partitions = worker_job_->shape().partitions; partition >= partitions) {
    refuse("there is no partition {}: the job has 0 to {}", partition, partitions - 1);
  }
  const LoadedApp app(Plugin::load(job_spec_.spec), job_spec_, environment_);
  if (app.traits().is_stateful) {
    refuse("a partition that keeps state is replayed only with the others, as a whole step");
  }
  if (!run_until(step)) refuse_step(step);
  const auto& [round, broadcast] = *paused_;
  worker_job_->open(round, *broadcast);
  worker_job_->prepare(partition);
  if (worker_job_->needs_state(partition)) worker_job_->adopt_state(*master_job_->state());
  const std::atomic<bool> cancelled = false;
  io::Buffer answer;
  worker_job_->encode(*worker_job_->answer(partition, cancelled, nullptr), answer,
                      /*with_arrays=*/true);

  const auto [size, encoded] = Telemetry::split(answer.bytes());
  Replay replay;
  replay.bytes = answer.bytes().substr(0, size);
  if (round.phase() == proto::WRITE && size > 0) {
    replay.bytes =
        io::local_storage().read_all(app.staging_folder(kTheEpoch) + "/" + replay.bytes).value();
  }
  Telemetry telemetry;
  if (!encoded.empty()) telemetry.load(encoded);
  for (const auto& counter : telemetry.counters()) replay.counters[counter.name] = counter.value;
  for (const auto& metric : telemetry.metrics()) replay.metrics[metric.name] = metric.value;
  for (const auto& said : telemetry.messages())
    replay.messages.push_back({step, partition, said.text});
  return replay;
}

void InProcess::check_reachable(uint64_t step) const {
  if (step > step_of(start_)) return;
  refuse("from here the job goes on with step {}, not {}", step_of(start_) + 1, step);
}

void InProcess::refuse_step(uint64_t step) const {
  refuse("there is no step {}: the job ends with step {}", step, result_.steps);
}

void InProcess::send(coord::WorkerId, const proto::Message& message, const io::Payload& payload) {
  if (message.kind() == proto::Message::OPEN && message.round().phase() != proto::SAVE &&
      message.round().step() == pause_before_)
    paused_.emplace(message.round(), payload);
  queue_.emplace_back([=, this] { worker_.on_message(message, *payload); });
}

void InProcess::send(const proto::Message& message, const io::Payload& payload) {
  queue_.emplace_back([=, this] { leader_.on_message(kTheWorker, message, payload); });
}

void InProcess::run(io::Callback work, io::Callback done) {
  queue_.push_back(std::move(work));
  queue_.push_back(std::move(done));
}

void InProcess::commit(coord::Snapshot snapshot) {
  take_note(snapshot.progress);
  if (result_.steps == 0)
    queue_.emplace_back([this, layout = snapshot.body] { worker_.on_layout(layout); });
  queue_.emplace_back([this, step = result_.steps] { leader_.on_committed(step, {}); });
}

void InProcess::publish(proto::Ending ending, std::optional<proto::Progress> last_step) {
  ending_ = std::move(ending);
  if (last_step) take_note(*last_step);
}

void InProcess::take_note(const proto::Progress& progress) {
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
  if (said == nullptr || said->number <= messages_heard_) return;
  messages_heard_ = said->number;
  auto& message = result_.messages.emplace_back();
  message.step = said->step;
  message.partition = said->partition;
  message.text = said->text;
  if (listener_) listener_(message);
}

}  // namespace bsp::runtime
