#include "runtime/plan/planning.h"

#include <hwy/targets.h>

#include <bit>
#include <cmath>

#include "bsp/detail/graph/subgraph.h"
#include "bsp/model.h"
#include "io/net/secret.h"
#include "io/table/input.h"
#include "io/table/plan/files.h"
#include "runtime/model/stored_model.h"

namespace bsp::runtime {
namespace {

// Each pair of stateful partitions may exchange a letter, so beyond a few their number grows only
// as the square root of the input's size.
uint32_t stateful_partitions(const proto::InputPlan& plan) {
  constexpr uint32_t kFew = 32;
  constexpr uint64_t kMaxBytes = 128 << 20;
  const uint32_t usual = plan.partitions();
  const uint64_t by_root = std::bit_floor(static_cast<uint64_t>(std::sqrt(kFew * usual)));
  return std::min<uint64_t>(usual, std::max(by_root, std::bit_ceil(plan.bytes() / kMaxBytes)));
}

// _SUCCESS names every file.
void check_part_files(const proto::JobParameters& parameters) {
  constexpr uint64_t kMaxFiles = 200'000;
  const proto::Sweep& sweep = parameters.sweep();
  const uint64_t files = uint64_t{parameters.partitions()} * sweep.settings_size() *
                         std::max(sweep.folds() + sweep.bags(), 1U);
  if (files <= kMaxFiles) return;
  refuse(
      "the trials would write {} part files, over the limit of {}; use fewer "
      "--partitions",
      files, kMaxFiles);
}

// A model and its scorer are covered by the input plan.
void describe_files(io::Storage& storage, Plugin& plugin, proto::JobParameters& parameters) {
  const Model* model = plugin.flags().model();
  for (const Flag& flag : plugin.flags()) {
    const std::string path = flag.get().value_or("");
    if (!flag.is_path() || flag.is_output_path() || path.empty()) continue;
    if (model != nullptr && (path == model->folder || path == model->plugin)) continue;
    set_name_and_value(*parameters.add_files(), flag.name(),
                       io::digest(io::describe_files(storage, path)));
  }
}

proto::EdgeOptions edge_options(const detail::graph::GraphOptions& graph,
                                const proto::Sweep& sweep) {
  const GraphTraits& traits = graph.traits;
  for (const auto& setting : sweep.settings()) {
    for (const auto& flag : setting.flags()) {
      const std::string& name = flag.name();
      if (name == "columns" || name == "header" || (name == "ids" && traits.text_ids))
        refuse("--sweep cannot vary --{}, since the input is read once for all trials", name);
    }
  }
  proto::EdgeOptions options;
  if (graph.columns) options.set_columns(*graph.columns);
  if (graph.header) options.set_header(*graph.header);
  options.set_allows_text(traits.text_ids && graph.ids != "numbers");
  options.set_says_text(graph.ids == "text");
  options.set_weighted(traits.weighted);
  options.set_weighted_if_named(traits.weighted_if_named);
  options.set_refuses_negative(traits.least_first || traits.weighted_if_named);
  options.set_leads_both_ways(graph.leads_both_ways());
  return options;
}

}  // namespace

std::optional<proto::InputOptions::Use> input_use(const detail::Traits& traits) {
  switch (traits.input) {
    case Input::kTable:
      return proto::InputOptions::TABLE;
    case Input::kWeighted:
      return proto::InputOptions::WEIGHTED;
    case Input::kLabelled:
      return proto::InputOptions::LABELLED;
    case Input::kScored:
      return proto::InputOptions::SCORED;
    case Input::kLines:
      return proto::InputOptions::LINES;
    case Input::kEdges:
      return proto::InputOptions::EDGES;
    case Input::kNone:
      break;
  }
  return std::nullopt;
}

coord::JobSpec plan_job(io::Storage& storage, Plugin& plugin, proto::JobParameters parameters,
                        proto::InputOptions input, const MemoryTables* tables) {
  coord::JobSpec job_spec;
  plugin.describe(parameters);
  describe_files(storage, plugin, parameters);
  if (plugin.app().traits().needs_every_partition || parameters.has_sweep()) {
    parameters.clear_min_ratio();
    parameters.clear_min_wait_us();
  }
  if (const auto use = input_use(plugin.app().traits())) {
    input.set_use(*use);
    if (const auto* graph = plugin.app().traits().graph)
      *input.mutable_edges() = edge_options(*graph, parameters.sweep());
    const proto::InputPlan model = plan_model(storage, plugin, input);
    proto::InputPlan plan = io::plan_input({storage, tables}, input, parameters.partitions());
    plan.MergeFrom(model);
    if (parameters.partitions() == 0 && plugin.app().traits().is_stateful) {
      plan.set_partitions(stateful_partitions(plan));
      if (plan.has_validation()) plan.mutable_validation()->set_partitions(plan.partitions());
    }
    parameters.set_partitions(plan.partitions());
    job_spec.input_plan = plan.SerializeAsString();
  } else if (parameters.partitions() == 0) {
    parameters.set_partitions(kPartitionsWithoutInput);
  }
  if (plugin.app().traits().writes_parts) check_part_files(parameters);
  proto::Spec& spec = job_spec.spec;
  spec.set_format(coord::kStoredFormat);
  spec.set_plugin(plugin.path());
  spec.set_instruction_set(best_instruction_set());
  *spec.mutable_parameters() = std::move(parameters);
  plugin.describe_build(spec);
  spec.set_fingerprint(fingerprint_of(job_spec));
  return job_spec;
}

std::string fingerprint_of(const coord::JobSpec& job_spec) {
  proto::JobParameters parameters = job_spec.spec.parameters();
  if (parameters.has_sweep()) parameters.mutable_sweep()->clear_at_once();
  return io::to_hex(io::digest(job_spec.input_plan, io::digest(parameters.SerializeAsString())));
}

// Highway gives better targets lower bits, and also reports those that we have no kernels for.
static int64_t best_with_kernels(int64_t targets) {
  targets &= HWY_TARGETS & ~(HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV);
  return targets & -targets;
}

int64_t best_instruction_set() { return best_with_kernels(hwy::SupportedTargets()); }

void pin_instruction_set(int64_t target) {
  target = best_with_kernels(~(target - 1));
  if ((hwy::SupportedTargets() & target) == 0) {
    refuse(
        "the job computes with {}, which this processor lacks; "
        "name one that all have with --instruction-set, and add --fresh",
        hwy::TargetName(target));
  }
  hwy::DisableTargets(target - 1);
}

}  // namespace bsp::runtime
