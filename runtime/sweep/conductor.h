#pragma once

#include "coordinator/protocol/suspects.h"
#include "runtime/sweep/answers.h"
#include "runtime/sweep/course.h"
#include "runtime/sweep/ranking.h"
#include "runtime/sweep/trial_files.h"

namespace bsp::runtime::sweep {

// The master's side of a sweep, for one call: which trials start, step, wait and end.
class Conductor {
 public:
  Conductor(const Plan& plan, const TrialFiles& files, Course& course, Context& context)
      : plan_(plan), files_(files), course_(course), context_(context) {}

  void begin();
  Next conclude_step(Answers& total, detail::ResultSource& results);
  // Empties the open step, which keeps killing workers. The trials in it then move one at a time,
  // and one in whose code they still crash fails. False if they die of anything else even then.
  bool evade(coord::Failure& failure);

 private:
  const std::string& name_of(const Lane& lane) const;
  void conclude(size_t number, Answers::Answer& answer, detail::ResultSource& results);
  void finish(Lane& lane, const Envelope& envelope);
  void retry_or_fail(Lane& lane, const Trouble& trouble);
  void fail(Lane& lane, const Trouble& trouble);
  void renew_ticket(Lane& lane);
  void start(Lane& lane, uint32_t trial);

  // True once every trial has ended.
  bool settle();
  void pass_verdicts();
  void close(uint32_t trial, proto::Trial::State state);
  // False if a trial has failed on the way, which leaves its lane empty.
  bool fill_lanes();
  void choose_movers();

  const Plan& plan_;
  const TrialFiles& files_;
  Course& course_;
  Context& context_;
};

void give_orders(const Plan& plan, const Course& course, Orders& orders);
// Enters the trials that have started or ended since the last call.
void tell_news(const Plan& plan, Course& course, proto::StepNote& note);

}  // namespace bsp::runtime::sweep
