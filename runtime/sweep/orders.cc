#include "runtime/sweep/orders.h"

namespace bsp::runtime::sweep {
namespace {

void save_optional(detail::Writer& out, const detail::Value* value) {
  detail::save(out, value != nullptr);
  if (value != nullptr) save_sized(out, *value);
}

const detail::Value* load_optional(detail::Reader& in, detail::Value& into) {
  if (!detail::load_new<bool>(in)) return nullptr;
  into.load(take_sized(in));
  return &into;
}

}  // namespace

void save_sized(detail::Writer& out, const detail::Value& value) {
  detail::save(out, encoded_size(value));
  value.save(out);
}

std::string_view take_sized(detail::Reader& in) { return in.take(detail::load_new<uint64_t>(in)); }

Orders::Orders(const Plan& plan) : lanes(plan.lanes()) {
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    broadcasts_.push_back(plan.any_app().make(Kind::kBroadcast));
    states_.push_back(plan.any_app().make(Kind::kState));
  }
}

void Orders::save(detail::Writer& out) const {
  detail::save(out, std::tie(accumulates, has_trials_to_start));
  for (const Order& order : lanes) {
    detail::save(out, order.task);
    save_optional(out, order.broadcast);
    save_optional(out, order.state);
  }
}

void Orders::load(std::string_view bytes) {
  detail::Reader in(bytes);
  detail::load(in, accumulates);
  detail::load(in, has_trials_to_start);
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    detail::load(in, lanes[lane].task);
    lanes[lane].broadcast = load_optional(in, *broadcasts_[lane]);
    lanes[lane].state = load_optional(in, *states_[lane]);
  }
}

}  // namespace bsp::runtime::sweep
