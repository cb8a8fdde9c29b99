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

// Completes the parameters, cuts the input and takes the fingerprint. Where the job runs and what
// it is called are left to the caller.
coord::JobSpec plan_job(io::Storage& storage, Plugin& plugin, proto::JobParameters parameters,
                        proto::InputOptions input, const MemoryTables* tables = nullptr);

// Of its parameters and its input plan.
std::string fingerprint_of(const coord::JobSpec& job_spec);

// The best that this processor has.
int64_t best_instruction_set();
// Has every vector kernel of this process use that one. Throws Error if the processor lacks it.
void pin_instruction_set(int64_t target);

}  // namespace bsp::runtime
