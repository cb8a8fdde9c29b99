#include "runtime/worker/worker_app.h"

#include <fmt/core.h>

#include "bsp/output.h"
#include "coordinator/control/publishing.h"
#include "io/base/checksum.h"
#include "io/base/trace.h"
#include "runtime/app/free_list.h"
#include "runtime/app/spillable_cache.h"
#include "runtime/sweep/sweep.h"
#include "runtime/worker/loaded_partitions.h"
#include "runtime/worker/loaded_shards.h"

namespace bsp::runtime {
namespace {

using coord::AnswerPtr;
using detail::Moment;
using Kind = detail::App::Kind;

// A Partial in a step; otherwise a survey's report, or the name of a staged part file.
struct AppAnswer final : coord::Answer {
  bool is_partial = false;
  detail::ValuePtr partial;
  std::string bytes;
  Telemetry telemetry;
};

std::unique_ptr<AppAnswer> as_app_answer(AnswerPtr answer) {
  return std::unique_ptr<AppAnswer>(static_cast<AppAnswer*>(answer.release()));
}

io::Span::Kind span_of(proto::Phase phase) {
  if (phase == proto::SURVEY) return io::Span::Kind::kSurvey;
  if (phase == proto::SAVE) return io::Span::Kind::kSave;
  return phase == proto::WRITE ? io::Span::Kind::kWrite : io::Span::Kind::kCompute;
}

class LoadedWorkerApp final : public coord::WorkerApp {
 public:
  LoadedWorkerApp(Plugin plugin, const coord::JobSpec& job_spec, JobEnvironment environment)
      : loaded_(std::move(plugin), job_spec, std::move(environment), make_sweep),
        has_layout_(!shape().has_input),
        caches_(shape().partitions) {
    if (shape().is_stateful) shards_.emplace(loaded_, partitions_);
  }

  coord::JobShape shape() const override { return loaded_.shape(); }
  coord::StatefulApp* stateful() override { return shards_ ? &*shards_ : nullptr; }

  void adopt_layout(std::string_view layout) override {
    loaded_.adopt_layout(layout);
    has_layout_ = true;
  }

  void open(const proto::Round& round, std::string_view broadcast) override {
    round_ = round;
    accumulates_ = false;
    if (round.phase() == proto::SURVEY) {
      BSP_CHECK(hints_.ParseFromArray(broadcast.data(), static_cast<int>(broadcast.size())));
    } else if (round.phase() != proto::SAVE) {
      call_app([&] {
        broadcast_->load(broadcast);
        accumulates_ = round.phase() == proto::COMPUTE && app_.accumulates(*broadcast_);
      });
    }
  }

  bool accumulates() const override { return accumulates_; }

  bool needs_state(uint32_t partition) const override {
    return loaded_.traits().has_broadcast && is_stale(caches_[partition]);
  }

  void adopt_state(std::string_view state) override {
    call_app([&] { state_->load(state); });
  }

  void drop(uint32_t partition) override {
    partitions_.drop(partition);
    caches_[partition] = {};
  }

  void encode(coord::Answer& answer, io::Buffer& bytes, bool with_arrays) override {
    const auto& app_answer = static_cast<AppAnswer&>(answer);
    call_app([&] {
      if (!app_answer.is_partial) return bytes.append(app_answer.bytes);
      if (with_arrays) return runtime::encode(*app_answer.partial, bytes);
      const detail::ValuePtr arrays = app_.make(Kind::kPartial);
      app_.swap_arrays(*app_answer.partial, *arrays);
      runtime::encode(*app_answer.partial, bytes);
      app_.swap_arrays(*app_answer.partial, *arrays);
    });
    app_answer.telemetry.append_to(bytes);
  }

  void recycle(AnswerPtr answer) override { answers_.put(as_app_answer(std::move(answer))); }

  std::vector<std::string_view> arrays(const coord::Answer& answer) const override {
    return app_.arrays(*static_cast<const AppAnswer&>(answer).partial);
  }

  void reduce(size_t array, std::string& into, std::string_view next) const override {
    app_.reduce_slice(array, into, next);
  }

  proto::Usage take_usage() override {
    const uint64_t spilled =
        partitions_.take_bytes_spilled() + loaded_.spilled_caches().take_bytes_written();
    if (!shards_) return usage_with(spilled);
    proto::Usage usage = usage_with(spilled + shards_->spill_store().take_bytes_spilled());
    usage.set_unsaved_bytes(shards_->unsaved_bytes());
    return usage;
  }

  void prepare(uint32_t partition) override {
    const io::Traced traced({io::Span::Kind::kLoad, 0, partition});
    call_app([&] {
      // A stateful partition may never need its input again.
      if (has_layout_)
        return shards_ ? partitions_.observe(partition) : partitions_.load(partition);
      partitions_.survey(partition, {});
    });
  }

  AnswerPtr answer(uint32_t partition, const std::atomic<bool>& cancelled,
                   AnswerPtr so_far) override {
    const io::Traced traced({span_of(round_.phase()), round_.step(), partition});
    return call_app([&] {
      auto answer = so_far ? as_app_answer(std::move(so_far)) : blank_answer();
      answer->is_partial = round_.phase() == proto::COMPUTE;
      if (round_.phase() == proto::SURVEY) {
        answer->bytes = partitions_.survey(partition, hints_);
      } else if (round_.phase() == proto::SAVE) {
        shards_->copy(partition);
        answer->bytes.clear();
      } else {
        answer->telemetry.set_partition(partition);
        Context context = loaded_.context(round_.step(), partition, &answer->telemetry);
        context.cancel_flag = &cancelled;
        shards_ ? run_on_shard(context, *answer) : run_on_data(context, *answer);
      }
      return answer;
    });
  }

  void combine(coord::Answer& into, AnswerPtr next) override {
    auto app_answer = as_app_answer(std::move(next));
    auto& total = static_cast<AppAnswer&>(into);
    call_app([&] { app_.combine(*total.partial, *app_answer->partial); });
    total.telemetry.add(app_answer->telemetry);
    answers_.put(std::move(app_answer));
  }

 private:
  struct Cache {
    std::unique_ptr<SpillableCache> stored;
    // The last step that it has been through. A new leader may go back, so the epoch counts.
    int32_t epoch = 0;
    uint64_t step = 0;
  };

  bool is_stale(const Cache& cache) const {
    return loaded_.traits().has_cache && round_.phase() == proto::COMPUTE &&
           (cache.epoch != round_.epoch() || cache.step + 1 != round_.step());
  }

  bool needs_data(uint32_t partition) const {
    const Cache& cache = caches_[partition];
    return round_.phase() != proto::COMPUTE || !cache.stored || is_stale(cache) ||
           cache.stored->needs_data(*broadcast_);
  }

  std::unique_ptr<AppAnswer> blank_answer() {
    auto answer = answers_.take(std::make_unique<AppAnswer>);
    if (!answer->partial) answer->partial = app_.make(Kind::kPartial);
    app_.clear(*answer->partial);
    answer->telemetry.clear();
    return answer;
  }

  void notify(Moment moment, Context& context) {
    if (detail::Observers* observers = partitions_.observers(context.partition))
      observers->notify(moment, nullptr, context);
  }

  // A step or the last pass, with the observers around it.
  template <class Compute, class Write>
  void run_pass(Context& context, AppAnswer& answer, Compute compute, Write write) {
    if (round_.phase() == proto::WRITE) {
      PartFile file;
      write(file);
      answer.bytes = loaded_.traits().writes_parts ? stage_part(file, context.partition) : "";
      return notify(Moment::kAfterJob, context);
    }
    // What load() has said counts with the first step, in which a stateful partition calls it.
    const bool is_first = round_.step() == 1;
    if (is_first && !shards_) answer.telemetry.add(partitions_.telemetry(context.partition));
    notify(Moment::kBeforeStep, context);
    compute();
    if (is_first && shards_) answer.telemetry.add(partitions_.telemetry(context.partition));
    if (!accumulates_ && !context.cancelled())
      loaded_.audit(*answer.partial, round_.step(), context.partition);
    notify(Moment::kAfterStep, context);
  }

  void run_on_data(Context& context, AppAnswer& answer) {
    auto read_buffer = read_buffers_.take(std::make_unique<LoadedPartitions::ReadBuffer>);
    const detail::Value& data = needs_data(context.partition)
                                    ? partitions_.data(context.partition, *read_buffer)
                                    : partitions_.no_data();
    run_pass(
        context, answer, [&] { compute(data, context, answer); },
        [&](PartFile& file) { app_.write(data, *broadcast_, file, context); });
    partitions_.end_use(context.partition);
    read_buffers_.put(std::move(read_buffer));
  }

  void run_on_shard(Context& context, AppAnswer& answer) {
    LoadedShards::Access shard_access(*shards_, context.partition, round_);
    run_pass(
        context, answer,
        [&] { app_.compute_at(shard_access, *broadcast_, *answer.partial, context); },
        [&](PartFile& file) { app_.write_at(shard_access, *broadcast_, file, context); });
    shard_access.end();
  }

  void compute(const detail::Value& data, Context& context, AppAnswer& answer) {
    Cache& cache = caches_[context.partition];
    const bool stale = is_stale(cache);
    cache.epoch = 0;
    if (stale) {
      cache.stored = std::make_unique<SpillableCache>(app_, loaded_);
      Context silent = context;
      silent.telemetry = nullptr;
      app_.restore(data, loaded_.traits().has_broadcast ? *state_ : *broadcast_,
                   cache.stored->value(), silent);
    }
    app_.compute(data, cache.stored ? &cache.stored->value() : nullptr, *broadcast_,
                 *answer.partial, context);
    if (context.cancelled()) return;
    cache.epoch = round_.epoch();
    cache.step = round_.step();
    if (!cache.stored || cache.stored->needs_data(*broadcast_)) return;
    partitions_.spill_if_large(context.partition);
    cache.stored->end_use();
  }

  // Under a name of its own, since a backup may be writing the same partition.
  std::string stage_part(const PartFile& file, uint32_t partition) {
    std::string name =
        fmt::format("part-{}-{}-{}-{:016x}", partition, loaded_.environment().process_id,
                    ++parts_written_, io::checksum(file.bytes()));
    loaded_.environment().storage.write_all(
        coord::staging_folder(loaded_.spec(), coord::Epoch(round_.epoch())) + "/" + name,
        file.bytes());
    return name;
  }

  LoadedApp loaded_;
  const detail::App& app_ = loaded_.app();
  LoadedPartitions partitions_{loaded_};
  std::optional<LoadedShards> shards_;
  bool has_layout_;
  std::vector<Cache> caches_;
  proto::Round round_;
  bool accumulates_ = false;
  proto::SurveyHints hints_;
  detail::ValuePtr broadcast_ = app_.make(Kind::kBroadcast);
  detail::ValuePtr state_ = app_.make(Kind::kState);
  FreeList<AppAnswer> answers_;
  FreeList<LoadedPartitions::ReadBuffer> read_buffers_;
  std::atomic<uint64_t> parts_written_ = 0;
};

}  // namespace

std::unique_ptr<coord::WorkerApp> make_worker_app(Plugin plugin, const coord::JobSpec& job_spec,
                                                  JobEnvironment environment) {
  return std::make_unique<LoadedWorkerApp>(std::move(plugin), job_spec, std::move(environment));
}

}  // namespace bsp::runtime
