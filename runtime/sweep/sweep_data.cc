#include "runtime/sweep/sweep_data.h"

#include "runtime/sweep/sweep_broadcast.h"

namespace bsp::runtime::sweep {
namespace {

LoadedData call_load(const Plan& plan, const Trial& trial, Table table, Table validation,
                     Lines lines, const Context& outer) {
  LoadedData loaded;
  loaded.telemetry.set_partition(outer.partition);
  Context context = plan.context(trial, 0, outer, &loaded.telemetry);
  context.cancel_flag = nullptr;
  loaded.data = trial.app->load(std::move(table), std::move(validation), std::move(lines), context);
  return loaded;
}

}  // namespace

SweepData::SweepData(const Plan& plan) : plan_(plan) {
  if (plan.has_one_load()) shared_.data = plan.any_app().make(Kind::kData);
}

SweepData::SweepData(const Plan& plan, Table table, Table validation, Lines lines,
                     const Context& outer)
    : plan_(plan),
      table_(std::move(table)),
      validation_(std::move(validation)),
      lines_(std::move(lines)) {
  if (!plan.has_one_load()) return;
  shared_ = call_load(plan, plan.trials().front(), std::exchange(table_, {}),
                      std::exchange(validation_, {}), std::exchange(lines_, {}), outer);
}

void SweepData::save(detail::Writer& out) const {
  if (!plan_.has_one_load()) return detail::save(out, std::tie(table_, validation_, lines_));
  shared_.telemetry.save(out);
  save_sized(out, *shared_.data);
}

void SweepData::load(std::string_view bytes) {
  detail::Reader in(bytes);
  if (plan_.has_one_load()) {
    shared_.telemetry.load(in);
    return shared_.data->load(take_sized(in));
  }
  auto fields = std::tie(table_, validation_, lines_);
  detail::load(in, fields);
}

LoadedData SweepData::load_for(const Trial& trial, const Context& outer) const {
  if (!trial.sampler) return call_load(plan_, trial, table_, validation_, lines_, outer);
  auto [training, validation] = trial.sampler->take(table_, validation_);
  return call_load(plan_, trial, std::move(training), std::move(validation), {}, outer);
}

const LoadedData* LoadCache::find(const Trial& trial) const {
  const auto held = held_.find(trial.load);
  return held == held_.end() ? nullptr : &held->second.loaded;
}

const LoadedData& LoadCache::add(const Trial& trial, const SweepData& source,
                                 const Context& outer) {
  Held fresh{source.load_for(trial, outer)};
  const bool is_storable = plan_.traits().data_is_storable;
  const uint64_t checksum = is_storable ? checksum_of(*fresh.loaded.data) : 0;
  for (const auto& [load, held] : held_) {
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
  return (held_[trial.load] = std::move(fresh)).loaded;
}

void LoadCache::keep_only(const std::set<uint32_t>& wanted) {
  std::erase_if(held_, [&wanted](const auto& entry) {
    return !wanted.contains(entry.first) || !entry.second.charge->fits;
  });
}

}  // namespace bsp::runtime::sweep
