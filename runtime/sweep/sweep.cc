#include "runtime/sweep/sweep.h"

#include "bsp/model.h"
#include "bsp/observers.h"
#include "runtime/app/app_output.h"
#include "runtime/sweep/report.h"
#include "runtime/sweep/sweep_shard.h"
#include "runtime/sweep/trial_scheduler.h"

namespace bsp::runtime {
namespace sweep {
namespace {

using detail::Value;

template <class T>
T& as(Value& value) {
  return static_cast<T&>(value);
}
template <class T>
const T& as(const Value& value) {
  return static_cast<const T&>(value);
}

class SweepApp final : public Sweep {
 public:
  SweepApp(Plugin& plugin, const LoadedApp& job)
      : plan_(plugin, job),
        files_(job.environment().storage, job.spec().checkpoints(), job.environment().process_id),
        arrays_per_slot_(SweepPartial(plan_).arrays().size() / plan_.slots()) {}

  void adopt_layout() override { plan_.adopt_layout(); }

  // A trial's last pass, and its observers, are within the sweep's steps.
  detail::Traits traits() const override {
    detail::Traits traits = plan_.traits();
    traits.has_broadcast = traits.needs_every_partition = true;
    traits.has_cache = !traits.is_stateful;
    traits.data_is_storable |= !plan_.has_one_load();
    traits.writes_parts = traits.observes_workers = traits.has_scorer = false;
    return traits;
  }
  void declare(Flags&) override {}
  std::unique_ptr<Scorer> scorer(const Json&) const override { return nullptr; }
  std::unique_ptr<detail::Observers> observers(detail::Side) const override { return nullptr; }
  void write(const Value&, const Value&, PartFile&, Context&) const override {}
  void write_at(detail::ShardAccess&, const Value&, PartFile&, Context&) const override {}

  ValuePtr make(Kind kind) const override {
    switch (kind) {
      case Kind::kState:
        return std::make_unique<SweepState>(plan_);
      case Kind::kBroadcast:
        return std::make_unique<SweepBroadcast>(plan_);
      case Kind::kPartial:
        return std::make_unique<SweepPartial>(plan_);
      case Kind::kData:
        return std::make_unique<SweepData>(plan_);
      case Kind::kCache:
        return std::make_unique<TrialRunner>(plan_);
      default:
        return std::make_unique<ValuesByAttempt>(plan_, kind);
    }
  }

  ValuePtr load(detail::PartitionInput input, Context& context) const override {
    return std::make_unique<SweepData>(plan_, std::move(input), context);
  }
  void restore(const Value&, const Value& state, Value& cache, Context&) const override {
    as<TrialRunner>(cache).restore_from(as<SweepState>(state));
  }
  bool needs_data(const Value& cache, const Value& sweep_broadcast) const override {
    return as<TrialRunner>(cache).needs_input(as<SweepBroadcast>(sweep_broadcast));
  }
  bool accumulates(const Value& sweep_broadcast) const override {
    return as<SweepBroadcast>(sweep_broadcast).accumulates;
  }

  void compute(const Value& data, Value* cache, const Value& sweep_broadcast, Value& partial,
               Context& context) const override {
    const auto source = [&data]() -> const SweepData& { return as<SweepData>(data); };
    as<TrialRunner>(*cache).step({as<SweepBroadcast>(sweep_broadcast), context, files_, source},
                                 as<SweepPartial>(partial));
  }
  void compute_at(detail::ShardAccess& access, const Value& sweep_broadcast, Value& partial,
                  Context& context) const override {
    const auto source = [&access]() -> const SweepData& { return as<SweepData>(access.input()); };
    SweepShard shared(access, as<SweepBroadcast>(sweep_broadcast));
    shared.runner().step({as<SweepBroadcast>(sweep_broadcast), context, files_, source, &shared},
                         as<SweepPartial>(partial));
  }

  void clear(Value& partial) const override { as<SweepPartial>(partial).clear(); }
  void combine(Value& into, const Value& next) const override {
    as<SweepPartial>(into).combine(as<SweepPartial>(next));
  }
  void combine_encoded(Value& into, std::string_view next, Value& scratch) const override {
    as<SweepPartial>(into).combine_encoded(next, as<SweepPartial>(scratch));
  }
  void load_head(Value& head, std::string_view encoded,
                 std::vector<std::string_view>& arrays) const override {
    as<SweepPartial>(head).load_head(encoded, arrays);
  }
  std::vector<std::string_view> arrays(const Value& partial) const override {
    return as<SweepPartial>(partial).arrays();
  }
  std::vector<char*> resize_arrays(Value& partial,
                                   const std::vector<uint64_t>& bytes) const override {
    return as<SweepPartial>(partial).resize_arrays(bytes);
  }
  void swap_arrays(Value& partial, Value& other) const override {
    as<SweepPartial>(partial).swap_arrays(as<SweepPartial>(other));
  }
  void reduce_slice(size_t array, std::string& into, std::string_view next) const override {
    plan_.any_app().reduce_slice(array % arrays_per_slot_, into, next);
  }

  void init(Value& state, Context& context) const override {
    TrialScheduler(plan_, files_, as<SweepState>(state), context).begin();
  }
  void broadcast(const Value& state, Value& out) const override {
    make_broadcast(plan_, as<SweepState>(state), as<SweepBroadcast>(out));
  }
  Next update(Value& state, Value& partial, detail::ResultSource& results,
              Context& context) const override {
    return TrialScheduler(plan_, files_, as<SweepState>(state), context)
        .update(as<SweepPartial>(partial), results);
  }
  void tell(Value& state, proto::StepNote& note) const override {
    report_changes(plan_, as<SweepState>(state), note);
  }
  bool skip_crashing_work(Value& state, coord::Failure& failure) const override {
    Context context = plan_.job().context(0);
    return TrialScheduler(plan_, files_, as<SweepState>(state), context)
        .skip_crashing_work(failure);
  }
  void finish(const Value& state, Output& output) const override {
    report(plan_, as<SweepState>(state), output);
  }

  std::vector<File> files(const Value& state) const override {
    std::vector<File> files;
    for (size_t trial = 0; trial < plan_.trials().size(); ++trial) {
      for (const auto& file : as<SweepState>(state).records[trial].trial.files())
        files.push_back({plan_.trials()[trial].name, file.name(), file.checksum()});
    }
    return files;
  }

  bool referenced_files_exist(const Value& state) const override {
    std::vector<uint64_t> checksums;
    for (const File& file : files(state)) checksums.push_back(file.checksum);
    // A resumed job may have lost the folder before any trial had finished.
    files_.make_folder();
    return files_.has_all(checksums);
  }

  void completed(const Completion& whole) const override {
    for (const size_t number : finished_trials(whole.read(kResultFile))) {
      const Trial& trial = plan_.trials().at(number);
      const auto read = [&](const std::string& name) {
        return whole.read(trial.name + "/" + name);
      };
      trial.app->completed({whole.job, whole.output + "/" + trial.name, whole.summary, read});
    }
  }

 private:
  Plan plan_;
  const TrialFiles files_;
  const size_t arrays_per_slot_;
};

}  // namespace
}  // namespace sweep

std::unique_ptr<Sweep> make_sweep(Plugin& plugin, const LoadedApp& job) {
  return std::make_unique<sweep::SweepApp>(plugin, job);
}

}  // namespace bsp::runtime
