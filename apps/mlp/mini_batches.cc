#include "apps/mlp/mini_batches.h"

#include <array>
#include <bit>
#include <cmath>

namespace bsp::apps {
namespace {

// In sorted input, fewer partitions than this would make a lopsided batch.
constexpr uint64_t kLeastGiving = 16;
// Every partition has had its turn before momentum forgets the first.
constexpr uint64_t kMostTurns = 8;

uint64_t most_turns(uint32_t partitions) {
  return std::bit_floor(std::clamp<uint64_t>(partitions / kLeastGiving, 1, kMostTurns));
}

// A random order of the numbers below `count`, which takes no memory.
class Shuffle {
 public:
  Shuffle(uint64_t count, Random random)
      : count_(count), mask_(std::bit_ceil(count) - 1), shift_(std::bit_width(mask_) / 2 + 1) {
    for (uint64_t& key : keys_) key = random.bits();
  }

  // Each round permutes the numbers up to the mask. Those past the count are walked through.
  uint64_t operator()(uint64_t place) const {
    do {
      for (const uint64_t key : keys_) {
        place = (place * (key | 1) + (key >> 32)) & mask_;
        place ^= place >> shift_;
      }
    } while (place >= count_);
    return place;
  }

 private:
  uint64_t count_;
  uint64_t mask_;
  uint64_t shift_;
  std::array<uint64_t, 3> keys_;
};

// The result is valid until this thread asks for the next. `weight` is what the rows of an epoch
// are to count as: dividing by what a batch happens to weigh would favour rows in light batches.
MiniBatch pick_batch(const MlpRows& examples, const BatchRange& range, uint64_t batch,
                     double weight, const Context& context) {
  thread_local std::vector<uint32_t> rows;
  rows.clear();
  range.batches.pick(batch, examples.rows, context, rows);
  return {rows, range.batches.per_epoch() / weight, range.dropout,
          Random(context.seed, batch, ~uint64_t{context.partition}).bits(), range.huber};
}

}  // namespace

BatchPlan BatchPlan::plan(uint64_t rows, uint64_t size, uint32_t partitions, uint64_t least_slice) {
  const uint64_t count = std::max<uint64_t>(1, (rows + size / 2) / size);
  const uint64_t wanted = 2 * partitions * least_slice / size;
  const uint64_t turns =
      std::bit_floor(std::clamp<uint64_t>(wanted, 1, std::min(count, most_turns(partitions))));
  return {(count + turns / 2) / turns, turns};
}

uint64_t BatchPlan::least_size(uint32_t partitions, uint64_t least_slice) {
  return partitions * least_slice / most_turns(partitions);
}

void BatchPlan::pick(uint64_t number, uint64_t rows, const Context& context,
                     std::vector<uint32_t>& picked) const {
  if (per_epoch() == 1) {
    for (uint32_t row = 0; row < rows; ++row) picked.push_back(row);
    return;
  }
  // The start is random, so that files which alternate between classes do not line up with the
  // turns.
  const uint64_t round = number / turns;
  const uint64_t start = Random(~context.seed, round, context.partition / turns).below(turns);
  if ((start + number) % turns != context.partition % turns) return;

  Random random(context.seed, ~(round / slices), context.partition);
  const uint64_t rotation = random.below(rows);
  const uint64_t slice = Shuffle(slices, random)(round % slices);
  const uint64_t end = rotation + rows * (slice + 1) / slices;
  for (uint64_t row = rotation + rows * slice / slices; row < end; ++row) {
    picked.push_back(row < rows ? row : row - rows);
  }
}

double measure_gradient(const MlpRows& examples, const MlpSpec& spec, const BatchRange& range,
                        const float* parameters, const Context& context,
                        SumArray<float>& gradient) {
  double loss = 0;
  for (uint64_t batch = range.first; batch < range.first + range.count; ++batch) {
    const MiniBatch mini_batch =
        pick_batch(examples, range, batch, range.weight * range.count, context);
    if (mini_batch.rows.empty() || context.cancelled()) continue;
    gradient.resize(spec.network.parameter_count());
    loss += add_gradient(examples, spec, parameters, mini_batch, gradient.data());
  }
  return loss;
}

void train_locally(const MlpRows& examples, const MlpSpec& spec, const BatchRange& range,
                   const Optimizer& start, std::span<const float> overall,
                   std::span<const float> own, const Context& context, LocalResult& out) {
  const auto share = static_cast<float>(examples.weight / range.weight);
  if (!std::isnormal(share)) return;  // Its rows weigh nothing.
  const size_t size = start.parameters.size();
  std::vector<float> correction(size);
  std::ranges::copy(overall, correction.begin());
  for (size_t i = 0; i < own.size(); ++i) correction[i] -= own[i] / share;

  Optimizer local = start;
  std::vector<float> gradient;
  for (uint64_t batch = range.first; batch < range.first + range.count; ++batch) {
    if (context.cancelled()) return;
    gradient = correction;
    add_gradient(examples, spec, local.parameters.data(),
                 pick_batch(examples, range, batch, examples.weight, context), gradient.data());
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

void LocalResult::apply_to(Optimizer& optimizer, const BatchRange& range, double weight) const {
  const auto gain = static_cast<float>(range.weight / weight);
  for (size_t i = 0; i < moves.size(); ++i) {
    optimizer.parameters[i] += gain * moves[i];
    optimizer.first[i] = gain * first[i];
    optimizer.second[i] = gain * second[i];
  }
  optimizer.updates += range.count;
}

}  // namespace bsp::apps
