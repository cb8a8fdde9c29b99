#pragma once

#include <functional>
#include <vector>

#include "runtime/job/stored_cache.h"
#include "runtime/sweep/answers.h"
#include "runtime/sweep/course.h"
#include "runtime/sweep/loads.h"
#include "runtime/sweep/trial_files.h"

namespace bsp::runtime::sweep {

class SharedSite;

// A worker's side of a sweep: what one partition keeps for the running trials, and their turns on
// it. It is the sweep's Cache, and is never stored.
class Bench final : public detail::Value {
 public:
  struct Visit {
    const Orders& orders;
    const Context& outer;
    const TrialFiles& files;
    std::function<const Source&()> source;
    SharedSite* site = nullptr;  // If the partitions are stateful.
  };

  explicit Bench(const Plan& plan);
  void save(detail::Writer&) const override {}
  void load(std::string_view) override {}

  // It lasts until the end of the next step().
  void restore_from(const Course& course) { course_ = &course; }
  // Whether step() would ask for the Source.
  bool needs_source(const Orders& orders) const;
  void step(const Visit& visit, Answers& answers);

 private:
  struct Seat {
    uint64_t ticket = 0;
    std::unique_ptr<StoredCache> cache;
    bool is_observed = false;
    std::unique_ptr<detail::Observers> observers;
    bool has_dropped_input = false;
  };

  bool needs_data(const Orders::Order& order, const Seat& seat) const;
  const Loaded& loaded_for(const Trial& trial, const Visit& visit);
  void take_turn(const Visit& visit, size_t lane, Answers::Answer& answer);
  void restore(const Visit& visit, size_t lane);
  void observe(const Visit& visit, size_t lane, Remarks& remarks);
  void call_app(const Visit& visit, size_t lane, Answers::Answer& answer, Context& context);
  void free_input(const Visit& visit);

  const Plan& plan_;
  std::vector<Seat> seats_;
  Loads loads_;
  ValuePtr no_data_;
  const Course* course_ = nullptr;
};

}  // namespace bsp::runtime::sweep
