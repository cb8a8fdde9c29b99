#pragma once

#include <optional>

#include "bsp/memory_table.h"
#include "coordinator/control/stored.h"
#include "proto/input.pb.h"
#include "runtime/plugin/plugin.h"

namespace bsp::runtime {

inline constexpr uint32_t kPartitionsWithoutInput = 64;

// None for an app that reads no input.
std::optional<proto::InputOptions::Use> input_use(const detail::Traits& traits);

// Completes the parameters, cuts the input into partitions and takes the fingerprint. The caller
// fills in the job's name and folders.
coord::JobSpec plan_job(io::Storage& storage, Plugin& plugin, proto::JobParameters parameters,
                        proto::InputOptions input, const MemoryTables* tables = nullptr);

// A digest of the parameters and the input plan.
std::string fingerprint_of(const coord::JobSpec& job_spec);

// The best that this processor has.
int64_t best_instruction_set();
// Has every vector kernel of this process use that one. Throws Error if the processor lacks it.
void pin_instruction_set(int64_t target);

}  // namespace bsp::runtime
