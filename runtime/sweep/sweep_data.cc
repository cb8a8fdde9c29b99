#include "runtime/sweep/sweep_data.h"

#include "runtime/sweep/sweep_broadcast.h"

namespace bsp::runtime::sweep {
namespace {

LoadedData call_load(const Plan& plan, const Trial& trial, detail::PartitionInput input,
                     const Context& job_context) {
  LoadedData loaded;
  loaded.telemetry.set_partition(job_context.partition);
  Context context = plan.context(trial, 0, job_context, &loaded.telemetry);
  context.cancel_flag = nullptr;
  loaded.data = trial.app->load(std::move(input), context);
  return loaded;
}

}  // namespace

SweepData::SweepData(const Plan& plan) : plan_(plan) {
  if (plan.has_one_load()) shared_.data = plan.any_app().make(Kind::kData);
}

SweepData::SweepData(const Plan& plan, detail::PartitionInput input, const Context& job_context)
    : plan_(plan), input_(std::move(input)) {
  if (plan.has_one_load())
    shared_ = call_load(plan, plan.trials().front(), std::exchange(input_, {}), job_context);
}

void SweepData::save(detail::Writer& out) const {
  if (!plan_.has_one_load()) return detail::save(out, input_);
  shared_.telemetry.save(out);
  save_sized(out, *shared_.data);
}

void SweepData::load(std::string_view bytes) {
  detail::Reader in(bytes);
  if (plan_.has_one_load()) {
    shared_.telemetry.load(in);
    return shared_.data->load(take_sized(in));
  }
  detail::load(in, input_);
}

LoadedData SweepData::load_for(const Trial& trial, const Context& job_context) const {
  if (!trial.sampler) return call_load(plan_, trial, input_, job_context);
  auto [training, validation] = trial.sampler->take(input_.table, input_.validation);
  return call_load(plan_, trial, {std::move(training), std::move(validation)}, job_context);
}

const LoadedData* LoadCache::find(const Trial& trial) const {
  const auto held = entries_.find(trial.load);
  return held == entries_.end() ? nullptr : &held->second.loaded;
}

const LoadedData& LoadCache::add(const Trial& trial, const SweepData& source,
                                 const Context& job_context) {
  Entry fresh{source.load_for(trial, job_context)};
  const bool is_storable = plan_.traits().data_is_storable;
  const uint64_t checksum = is_storable ? checksum_of(*fresh.loaded.data) : 0;
  for (const auto& [load, held] : entries_) {
    if (!is_storable || held.charge->checksum != checksum) continue;
    fresh.loaded.data = held.loaded.data;
    fresh.charge = held.charge;
  }
  if (!fresh.charge) {
    fresh.charge = std::make_shared<Reservation>(plan_.job().budget());
    Reservation& charge = *fresh.charge;
    charge.checksum = checksum;
    // Data that cannot be stored cannot be measured either: its rows stand in for it.
    const uint64_t bytes = is_storable ? encoded_size(*fresh.loaded.data) : encoded_size(source);
    charge.fits = charge.budget.charge(charge.bytes, bytes);
  }
  return (entries_[trial.load] = std::move(fresh)).loaded;
}

void LoadCache::keep_only(const std::set<uint32_t>& wanted) {
  std::erase_if(entries_, [&wanted](const auto& entry) {
    return !wanted.contains(entry.first) || !entry.second.charge->fits;
  });
}

}  // namespace bsp::runtime::sweep
