#include "runtime/app/row_sampler.h"

#include <algorithm>
#include <array>

#include "bsp/random.h"
#include "io/base/error.h"

namespace bsp::runtime {
namespace {

// No step has such a number, so the draws are unrelated to any of the app's.
constexpr uint64_t kFirstStream = uint64_t{1} << 63;
// Close to a bootstrap, which leaves out 37% of the rows and takes 37% once.
constexpr std::array<uint8_t, 8> kBag{0, 0, 0, 1, 1, 1, 2, 3};

}  // namespace

RowSampler::RowSampler(const proto::RowSample& sample, uint64_t seed, const Schema& whole,
                       bool takes_validation)
    : sample_(sample),
      seed_(seed),
      rows_(whole.rows),
      given_validation_rows_(whole.validation_rows),
      validates_(takes_validation && whole.validation_rows == 0) {
  if (rows_ >= block_size()) return;
  refuse("{} need at least {} rows, and the input has {}",
         sample.has_folds() ? "these folds" : "bags", block_size(), rows_);
}

uint32_t RowSampler::block_size() const {
  return sample_.has_folds() ? sample_.folds() : kBag.size();
}

void RowSampler::sample_block(uint64_t block, std::span<uint8_t> copies) const {
  if (sample_.has_folds()) {
    std::ranges::fill(copies, 1);
    const uint64_t turn = Random(seed_, kFirstStream, block).below(copies.size());
    copies[(turn + sample_.number()) % copies.size()] = 0;
    return;
  }
  Random random(seed_, kFirstStream + 1 + sample_.number(), block);
  std::ranges::copy(kBag, copies.begin());
  for (size_t left = copies.size(); left > 1; --left)
    std::swap(copies[left - 1], copies[random.below(left)]);
}

RowSampler::Counts RowSampler::before(uint64_t row) const {
  std::vector<uint8_t> copies(block_size());
  const uint64_t blocks = row / copies.size();
  sample_block(blocks, copies);
  Counts counts;
  for (size_t place = 0; place < copies.size(); ++place) {
    const uint64_t times = blocks + (place < row % copies.size() ? 1 : 0);
    counts.taken += times * copies[place];
    counts.left_out += copies[place] == 0 ? times : 0;
  }
  return counts;
}

std::pair<uint64_t, uint64_t> RowSampler::rows() const {
  const Counts all = before(rows_);
  return {all.taken, validates_ ? all.left_out : given_validation_rows_};
}

void RowSampler::describe(Schema& schema) const {
  std::tie(schema.rows, schema.validation_rows) = rows();
  schema.is_sample = true;
}

std::pair<Table, Table> RowSampler::take(const Table& table, const Table& validation) const {
  std::vector<uint8_t> copies(block_size());
  std::vector<uint32_t> taken;
  std::vector<uint32_t> left_out;
  for (uint32_t row = 0; row < table.rows; ++row) {
    const uint64_t place = (table.first_row + row) % copies.size();
    if (row == 0 || place == 0) sample_block((table.first_row + row) / copies.size(), copies);
    taken.insert(taken.end(), copies[place], row);
    if (copies[place] == 0) left_out.push_back(row);
  }
  const Counts start = before(table.first_row);
  std::pair tables{select_rows(table, taken),
                   validates_ ? select_rows(table, left_out) : validation};
  tables.first.first_row = start.taken;
  if (validates_) tables.second.first_row = start.left_out;
  return tables;
}

}  // namespace bsp::runtime
