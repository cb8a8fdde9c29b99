// Newton's method with a line search, as a state machine: it asks for one pass over the data at a
// time, and can be stored between any two.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "apps/linear/problem.h"
#include "apps/linear/solvers.h"

namespace bsp::apps {

// With the whole Hessian an iteration takes one pass. Without, conjugate gradients find its
// direction, at one more pass each. It starts with the diagonal, unless the Hessian is cheap, and
// takes more of the Hessian once the products have cost more than that would.
class Newton {
 public:
  enum class Status {
    kWorking,
    kRestarted,  // The guess was worse than the start, which is tried next.
    kMoved,      // There is a new point(), the first included.
    kConverged,  // There is a new point(), and it is the optimum.
    kExhausted,  // Only rounding is left to gain at point().
    kStalled,    // No step improves on point(), though one should.
  };

  Newton() = default;
  Newton(const LinearProblem& problem, std::vector<double> start);
  // Before the first query: tries `guess` in the place of the start, whose objective is given. From
  // a worse point than that, the curvature may be too flat to lead back.
  void try_first(std::span<const double> guess, double start_objective);

  void ask(const LinearProblem& problem, LossQuery& query) const;
  Status tell(const LinearProblem& problem, const LossSums& loss_sums);

  // The best so far.
  const std::vector<double>& point() const { return point_; }
  double loss() const { return loss_; }
  double objective() const { return objective_; }
  uint32_t iterations() const { return points_ - 1; }
  // Whether the next query needs the curvature at point().
  bool wants_product() const { return kind_ == LossQuery::Kind::kProduct; }

  auto fields() {
    return std::tie(curvature_, kind_, sample_every_, points_, products_, products_at_block_,
                    point_, loss_, objective_, negligible_, gradient_, preconditioner_, direction_,
                    slope_, length_, inner_, overshot_);
  }

 private:
  bool has_hessian() const { return curvature_ == LossQuery::Kind::kHessian; }
  // Tolerances are relative to this.
  double scale() const { return objective_ + negligible_; }

  void make_trial(const LinearProblem& problem, std::span<double> trial) const;
  Status judge_trial(const LinearProblem& problem, const LossSums& loss_sums);
  Status shorten_step(double trial_objective);
  Status solve_with_hessian(const LinearProblem& problem, const LossSums& loss_sums);
  Status start_products(const LinearProblem& problem);
  void take_product(const LinearProblem& problem, const LossSums& loss_sums);
  LossQuery::Kind next_kind(const LinearProblem& problem, double last_slope) const;

  LossQuery::Kind curvature_ = LossQuery::Kind::kDiagonal;  // How much of the Hessian is in use.
  LossQuery::Kind kind_ = LossQuery::Kind::kGradient;
  uint32_t sample_every_ = 1;
  uint32_t points_ = 0;
  double products_ = 0;
  double products_at_block_ = 0;
  std::vector<double> point_;
  double loss_ = 0;
  double objective_ = 0;
  double negligible_ = 0;  // Lets a perfect fit converge, although its objective keeps falling.
  std::vector<double> gradient_;
  Preconditioner preconditioner_;
  // The trial point is point_ + length_ * direction_.
  std::vector<double> direction_;
  double slope_ = 0;
  double length_ = 1;
  ConjugateGradients inner_;
  // The products were cut short, so their gain says little of what is left.
  bool overshot_ = false;
};

}  // namespace bsp::apps
