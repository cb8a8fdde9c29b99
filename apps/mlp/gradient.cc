#include "apps/mlp/gradient.h"

#include <cmath>

namespace bsp::apps {
namespace {

// The lesson lasts until this thread asks for the next. `weight` is what the rows of an epoch are
// to count as: dividing by what a batch happens to weigh would favour rows in light batches.
MiniBatch lesson_of(const MlpRows& examples, const BatchRange& course, uint64_t batch,
                    double weight, const Context& context) {
  thread_local std::vector<uint32_t> rows;
  rows.clear();
  course.batches.pick(batch, examples.rows, context, rows);
  return {rows, course.batches.per_epoch() / weight, course.dropout,
          Random(context.seed, batch, ~uint64_t{context.partition}).bits(), course.huber};
}

}  // namespace

double measure_gradient(const MlpRows& examples, const MlpSpec& design, const BatchRange& course,
                        const float* parameters, const Context& context,
                        SumArray<float>& gradient) {
  double loss = 0;
  for (uint64_t batch = course.first; batch < course.first + course.count; ++batch) {
    const MiniBatch lesson =
        lesson_of(examples, course, batch, course.weight * course.count, context);
    if (lesson.rows.empty() || context.cancelled()) continue;
    gradient.resize(design.network.parameter_count());
    loss += add_gradient(examples, design, parameters, lesson, gradient.data());
  }
  return loss;
}

void train_locally(const MlpRows& examples, const MlpSpec& design, const BatchRange& course,
                   const Optimizer& start, std::span<const float> overall,
                   std::span<const float> own, const Context& context, LocalResult& out) {
  const auto share = static_cast<float>(examples.weight / course.weight);
  if (!std::isnormal(share)) return;  // Its rows weigh nothing.
  const size_t size = start.parameters.size();
  std::vector<float> correction(size);
  std::ranges::copy(overall, correction.begin());
  for (size_t i = 0; i < own.size(); ++i) correction[i] -= own[i] / share;

  Optimizer local = start;
  std::vector<float> gradient;
  for (uint64_t batch = course.first; batch < course.first + course.count; ++batch) {
    if (context.cancelled()) return;
    gradient = correction;
    add_gradient(examples, design, local.parameters.data(),
                 lesson_of(examples, course, batch, examples.weight, context), gradient.data());
    local.step(gradient.data());
  }
  for (SumArray<float>* array : {&out.moves, &out.first, &out.second}) {
    array->resize_for_overwrite(size);
  }
  for (size_t i = 0; i < size; ++i) {
    out.moves[i] = share * (local.parameters[i] - start.parameters[i]);
    out.first[i] = share * local.first[i];
    out.second[i] = share * local.second[i];
  }
}

void LocalResult::apply_to(Optimizer& optimizer, const BatchRange& course, double weight) const {
  const auto gain = static_cast<float>(course.weight / weight);
  for (size_t i = 0; i < moves.size(); ++i) {
    optimizer.parameters[i] += gain * moves[i];
    optimizer.first[i] = gain * first[i];
    optimizer.second[i] = gain * second[i];
  }
  optimizer.updates += course.count;
}

}  // namespace bsp::apps
