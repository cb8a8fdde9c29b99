// What is behind an app's bsp::Model. Planning reads result.json once, and it travels in the plan.
// Part files stay where they are: the plan has their sizes and versions.
#pragma once

#include "bsp/output.h"
#include "io/storage/storage.h"
#include "proto/input.pb.h"
#include "runtime/plugin/plugin.h"

namespace bsp::runtime {

// Reads the model that the app's options name, if any, and returns the plan's fields for it. Where
// the input is to be scored, it also fills in the columns to read.
proto::InputPlan plan_model(io::Storage& storage, Plugin& plugin, proto::InputOptions& input);

// In a process of the job. It takes the model out of the plan.
void supply_model(Plugin& plugin, proto::InputPlan& plan, io::Storage& storage, uint64_t memory);

}  // namespace bsp::runtime
