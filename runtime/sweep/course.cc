#include "runtime/sweep/course.h"

namespace bsp::runtime::sweep {

Course::Course(const Plan& plan)
    : records(plan.trials().size()),
      ranking(plan.sweep().ranking()),
      lanes(plan.lanes()),
      app_(plan.any_app()) {}

void Course::save(detail::Writer& out) const {
  detail::save(out, std::tie(records, ranking, tickets));
  for (const Lane& lane : lanes) {
    detail::save(out, lane.standing);
    if (!lane.is_empty()) save_sized(out, *lane.state);
  }
}

void Course::load(std::string_view bytes) {
  detail::Reader in(bytes);
  auto fields = std::tie(records, ranking, tickets);
  detail::load(in, fields);
  // A resumed job has new onlookers.
  for (uint32_t trial = 0; trial < records.size(); ++trial) {
    if (records[trial].trial.state() != proto::Trial::WAITING) changed.insert(trial);
  }
  for (Lane& lane : lanes) {
    lane = {detail::load_new<Lane::Standing>(in)};
    if (lane.is_empty()) continue;
    lane.state = app_.make(Kind::kState);
    lane.state->load(take_sized(in));
  }
}

}  // namespace bsp::runtime::sweep
