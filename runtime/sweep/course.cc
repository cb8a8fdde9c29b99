#include "runtime/sweep/course.h"

#include <algorithm>

namespace bsp::runtime::sweep {

Course::Course(const Plan& plan)
    : records(plan.trials().size()), lanes(plan.lanes()), app_(plan.any_app()) {}

bool Course::is_lost() const {
  return std::ranges::none_of(records, [](const Record& record) {
    return record.is_open() || record.trial.state() == proto::Trial::DONE;
  });
}

void Course::save(detail::Writer& out) const {
  detail::save(out, std::tie(records, tickets));
  detail::save<uint64_t>(out, lanes.size());
  for (const Lane& lane : lanes) {
    detail::save(out, lane.standing);
    if (!lane.is_empty()) save_sized(out, *lane.state);
  }
}

void Course::load(std::string_view bytes) {
  detail::Reader in(bytes);
  auto fields = std::tie(records, tickets);
  detail::load(in, fields);
  for (Lane& lane : lanes) lane = {};
  const auto stored = detail::load_new<uint64_t>(in);
  for (size_t number = 0; number < stored; ++number) {
    Lane lane{detail::load_new<Lane::Standing>(in)};
    if (lane.is_empty()) continue;
    lane.state = app_.make(Kind::kState);
    lane.state->load(take_sized(in));
    if (number < lanes.size()) {
      lanes[number] = std::move(lane);
    } else {
      records[lane.standing.task.trial] = {};  // The job has been resumed with fewer lanes.
    }
  }
  // To resume a failed job is to try again.
  if (is_lost()) std::ranges::fill(records, Record());
  // A resumed job has new onlookers.
  for (uint32_t trial = 0; trial < records.size(); ++trial) {
    if (records[trial].trial.state() != proto::Trial::WAITING) changed.insert(trial);
  }
}

}  // namespace bsp::runtime::sweep
