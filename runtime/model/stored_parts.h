// The part files of the model that --model names.
#pragma once

#include <string>
#include <vector>

#include "bsp/model.h"
#include "io/storage/storage.h"
#include "proto/input.pb.h"

namespace bsp::runtime {

// Notes the first `count` in the plan, and so in the job's fingerprint. Refuses a missing one.
void plan_parts(io::Storage& storage, const std::string& folder, uint64_t count,
                proto::InputPlan::Model& plan);

class StoredParts final : public ModelParts {
 public:
  StoredParts(io::Storage& storage, std::string folder, const proto::InputPlan::Model& plan,
              uint64_t memory);

  uint32_t size() const override { return files_.size(); }
  // Refuses a file that has changed since it was planned.
  std::string read(uint32_t part) const override;
  bool fit_in_memory() const override { return fit_in_memory_; }

 private:
  io::Storage& storage_;
  std::string folder_;
  std::vector<io::FileInfo> files_;
  bool fit_in_memory_;
};

}  // namespace bsp::runtime
