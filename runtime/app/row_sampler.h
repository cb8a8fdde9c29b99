#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "bsp/table.h"
#include "proto/stored.pb.h"

namespace bsp::runtime {

// Takes one fold or one bag of a table. Each block of a few rows is sampled from the seed alone, so
// a partition finds its rows, and their numbers in the sample, without hearing from the others.
class RowSampler {
 public:
  // Throws Error if the input has too few rows.
  RowSampler(const proto::RowSample& sample, uint64_t seed, const Schema& whole,
             bool takes_validation);

  // The numbers of rows to train and to validate on.
  std::pair<uint64_t, uint64_t> rows() const;
  void describe(Schema& schema) const;
  // A partition's training and validation tables. Without --validation, the rows that are left out
  // of the sample validate.
  std::pair<Table, Table> take(const Table& table, const Table& validation) const;

 private:
  struct Counts {
    uint64_t taken = 0;
    uint64_t left_out = 0;
  };

  uint32_t block_size() const;
  // How often each row of the block is taken.
  void sample_block(uint64_t block, std::span<uint8_t> copies) const;
  Counts before(uint64_t row) const;

  proto::RowSample sample_;
  uint64_t seed_;
  uint64_t rows_;
  uint64_t given_validation_rows_;
  bool validates_;
};

}  // namespace bsp::runtime
