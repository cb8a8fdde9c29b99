// Newton's method with a line search, turned inside out: it asks for one pass over the data at a
// time, and can be stored between any two.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "apps/common/linear_problem.h"
#include "apps/common/preconditioner.h"

namespace bsp::apps {

// With a full Hessian an iteration takes one pass. Without, conjugate gradients find its direction,
// at one more pass each. It starts without, unless the Hessian is free, and changes over once the
// products cost more.
class Newton {
 public:
  enum class Progress {
    kWorking,
    kMoved,      // There is a new point(), the first included.
    kConverged,  // There is a new point(), and it is the optimum.
    kStalled,    // No step improves on point(), though one should.
  };

  Newton() = default;
  explicit Newton(const LinearProblem& problem);

  void ask(Query& query) const;
  Progress tell(const LinearProblem& problem, const Answer& answer);

  // The best so far.
  const std::vector<double>& point() const { return point_; }
  double objective() const { return objective_; }
  uint32_t iterations() const { return points_ - 1; }
  // Whether the next query needs the curvature at point().
  bool wants_product() const { return kind_ == Query::Kind::kProduct; }

  auto fields() {
    return std::tie(full_hessian_, kind_, points_, products_, point_, objective_, gradient_,
                    preconditioner_, origin_, direction_, slope_, length_, inner_);
  }

 private:
  // Conjugate gradients on Hessian * direction = -gradient.
  struct Inner {
    uint32_t steps = 0;
    std::vector<double> residual;
    std::vector<double> search;
    double first_norm = 0;  // Of the residual: squared, and preconditioned.
    double norm = 0;
    double gain = 0;  // What the quadratic model promises for the direction so far.
  };

  Progress judge_trial(const LinearProblem& problem, const Answer& answer);
  Progress shorten_step(double trial_objective);
  void learn_curvature(const LinearProblem& problem, const Answer& answer);
  Progress start_direction(const LinearProblem& problem, double last_gain);
  void refine_direction(const LinearProblem& problem, const Answer& answer);
  void start_line_search();

  bool full_hessian_ = false;
  Query::Kind kind_ = Query::Kind::kGradient;
  uint32_t points_ = 0;
  uint64_t products_ = 0;
  std::vector<double> point_;
  double objective_ = 0;
  std::vector<double> gradient_;
  Preconditioner preconditioner_;
  std::vector<double> origin_;
  // The trial point is point_ + length_ * direction_.
  std::vector<double> direction_;
  double slope_ = 0;
  double length_ = 1;
  Inner inner_;
};

}  // namespace bsp::apps
