#include "runtime/master/master_app.h"

#include <fmt/core.h>

#include "bsp/observers.h"
#include "coordinator/control/publishing.h"
#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/protocol/leader/leader.h"
#include "io/base/trace.h"
#include "io/table/input.h"
#include "runtime/app/app_output.h"
#include "runtime/master/result_collector.h"
#include "runtime/master/staging.h"
#include "runtime/sweep/sweep.h"
#include "runtime/telemetry/telemetry_collector.h"

namespace bsp::runtime {
namespace {

using detail::Moment;
using Kind = detail::App::Kind;

class LoadedMasterApp final : public coord::MasterApp {
 public:
  LoadedMasterApp(Plugin plugin, const coord::JobSpec& job_spec, JobEnvironment environment)
      : loaded_(std::move(plugin), job_spec, std::move(environment), make_sweep) {}

  coord::JobShape shape() const override { return loaded_.shape(); }

  void start(std::string_view layout, std::optional<std::string_view> state) override {
    loaded_.adopt_layout(layout);
    state_is_encoded_ = false;
    call_app([&] {
      state_ = app_.make(Kind::kState);
      telemetry_.reset();
      Context context = loaded_.context(0, 0, &telemetry_);
      state ? state_->load(*state) : app_.init(*state_, context);
      observers_ = app_.observers(detail::Side::kMaster);
    });
    notify(Moment::kBeforeJob, 0);
    // What the observers have just reported is in the commit already, from the first leader.
    if (state) telemetry_.reset();
    step_ = 0;
  }

  bool referenced_files_exist() override {
    return loaded_.sweep() == nullptr || loaded_.sweep()->referenced_files_exist(*state_);
  }

  io::Payload open(const proto::Round& round) override {
    results_.open(shape().combines_in(round.phase()), round.keeps_arrays());
    traced_round_.emplace(
        io::Span{io::Span::Kind::kRound, round.step(), static_cast<uint32_t>(round.phase())});
    telemetry_.open_round();
    if (round.phase() == proto::COMPUTE && std::exchange(step_, round.step()) != round.step())
      notify(Moment::kBeforeStep, step_);
    if (round.phase() == proto::SURVEY) {
      if (round.attempt() == 1) hints_.clear();
      return io::Payload::of(hints_);
    }
    if (round.phase() == proto::SAVE) return nullptr;
    if (round.phase() == proto::WRITE)
      loaded_.environment().storage.make_folder(
          coord::staging_folder(loaded_.spec(), coord::Epoch(round.epoch())));
    if (!loaded_.traits().has_broadcast) return state();
    call_app([&] {
      app_.broadcast(*state_, *broadcast_);
      encode(*broadcast_, broadcast_bytes_.start(), loaded_.environment().cores);
    });
    return broadcast_bytes_.payload();
  }

  void accept(coord::Range node, const io::Payload& result) override {
    call_app([&] { results_.accept(node, telemetry_.take(node, result)); });
  }

  std::vector<char*> make_arrays(const std::vector<uint64_t>& sizes) override {
    return call_app([&] { return results_.make_arrays(sizes); });
  }

  std::optional<std::string> merge_surveys() override {
    io::MergedSurveys merged =
        call_app([&] { return io::merge_surveys(loaded_.plan(), hints_, all_results()); });
    hints_ = std::move(merged.hints);
    if (!merged.layout) return std::nullopt;
    return merged.layout->SerializeAsString();
  }

  proto::Progress::Stage update(proto::StepNote& note, proto::TelemetryTotals& totals) override {
    const io::Traced traced({io::Span::Kind::kUpdate, step_});
    telemetry_.close_round(totals);
    Context context = loaded_.context(step_, 0, &telemetry_);
    state_is_encoded_ = false;
    const Next next =
        call_app([&] { return app_.update(*state_, results_.total(), results_, context); });
    wants_commit_ = context.wants_checkpoint;
    notify(Moment::kAfterStep, step_);
    telemetry_.enter(note, totals);
    if (const Sweep* sweep = loaded_.sweep()) sweep->tell(*state_, note);
    if (loaded_.sweep() == nullptr) history_.add(step_, note);
    loaded_.audit(*state_, step_, std::nullopt);
    return stage_after(next);
  }

  bool wants_commit() const override { return wants_commit_; }

  bool skip_crashing_work(coord::Failure& failure) override {
    state_is_encoded_ = false;
    return loaded_.sweep() != nullptr && loaded_.sweep()->skip_crashing_work(*state_, failure);
  }

  io::Payload state() override {
    if (!std::exchange(state_is_encoded_, true))
      call_app([&] { encode(*state_, state_bytes_.start(), loaded_.environment().cores); });
    return state_bytes_.payload();
  }

  proto::Ending stage_output(const proto::Progress& progress, coord::Epoch epoch) override {
    traced_round_.reset();
    const io::Traced traced({io::Span::Kind::kStage, step_});
    const auto parts = loaded_.traits().writes_parts ? all_results() : std::vector<std::string>();
    proto::Progress last = progress;
    proto::StepNote closing;
    telemetry_.close_round(progress.totals());
    notify(Moment::kAfterJob, progress.step());
    telemetry_.enter(closing, *last.mutable_totals());
    // No commit follows that would carry these messages. Every master gives them the same numbers,
    // after those of the last step.
    for (const proto::StepNote& note : progress.notes()) announce_messages(note, note.step());
    announce_messages(closing, progress.step());
    return call_app(
        [&] { return runtime::stage_output(loaded_, *state_, last, epoch, parts, history_); });
  }

  void complete(const proto::Ending& ending) override {
    const std::string& output = loaded_.spec().output();
    const auto read = [&](const std::string& name) {
      auto bytes = loaded_.environment().storage.read_all(output + "/" + name);
      if (!bytes) throw Error(Status::kFailed, "{} has no file {}", output, name);
      return std::move(*bytes);
    };
    call_app([&] { app_.completed({loaded_.spec().job(), output, ending.summary(), read}); });
  }

  std::string describe(uint32_t partition) const override {
    if (!shape().has_input) return fmt::format("partition {}", partition);
    return fmt::format("partition {} ({})", partition,
                       io::describe_partition(loaded_.plan(), partition));
  }

  proto::Usage take_usage() override { return usage_with(results_.take_bytes_spilled()); }

 private:
  void notify(Moment moment, uint64_t step) {
    if (!observers_) return;
    Context context = loaded_.context(step, 0, &telemetry_);
    call_app([&] { observers_->notify(moment, state_.get(), context); });
  }

  void announce_messages(const proto::StepNote& note, uint64_t step) {
    for (const auto& message : note.messages())
      loaded_.environment().events.emit(coord::message_of(step, message));
  }

  std::vector<std::string> all_results() {
    std::vector<std::string> results(results_.partitions());
    for (uint32_t partition = 0; partition < results.size(); ++partition) {
      results[partition] = results_.read(partition).value();
    }
    return results;
  }

  LoadedApp loaded_;
  const detail::App& app_ = loaded_.app();
  ResultCollector results_{loaded_};
  TelemetryCollector telemetry_{loaded_.shape().partitions};
  MetricHistory history_;
  std::unique_ptr<detail::Observers> observers_;
  uint64_t step_ = 0;
  std::optional<io::Traced> traced_round_;
  bool wants_commit_ = false;
  std::string hints_;
  detail::ValuePtr state_;
  io::PayloadMaker state_bytes_;
  bool state_is_encoded_ = false;
  detail::ValuePtr broadcast_ = app_.make(Kind::kBroadcast);
  io::PayloadMaker broadcast_bytes_;
};

}  // namespace

std::unique_ptr<coord::MasterApp> make_master_app(Plugin plugin, const coord::JobSpec& job_spec,
                                                  JobEnvironment environment) {
  return std::make_unique<LoadedMasterApp>(std::move(plugin), job_spec, std::move(environment));
}

}  // namespace bsp::runtime
