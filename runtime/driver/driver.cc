#include "bsp/driver.h"

#include "io/storage/location.h"
#include "io/table/input.h"
#include "runtime/driver/in_process.h"
#include "runtime/plan/checkpoint_folder.h"
#include "runtime/plan/planning.h"
#include "runtime/store/backends.h"

namespace bsp::runtime {
namespace {

coord::JobSpec plan(const DriverJob& job, Plugin& plugin) {
  proto::InputOptions input;
  for (const std::string& path : job.inputs) input.add_paths(io::absolute_location(path));
  for (const std::string& path : job.validation) {
    input.add_validation_paths(io::absolute_location(path));
  }
  auto flags = job.flags;
  if (const auto use = input_use(plugin.app().traits())) {
    for (const io::InputFlag& known : io::input_flags(*use)) {
      const auto given = flags.extract(std::string(known.name));
      if (!given) continue;
      proto::InputOptions::Flag& flag = *input.add_flags();
      flag.set_name(given.key());
      flag.set_value(given.mapped());
    }
  }
  for (const auto& [name, value] : flags) plugin.set_flag(name, value);
  proto::JobParameters parameters;
  parameters.set_partitions(job.partitions);
  parameters.set_step_limit(job.steps);
  parameters.set_seed(job.seed);
  return plan_job(io::any_storage(), plugin, parameters, input);
}

InProcess prepare(const DriverJob& job) {
  Plugin plugin = Plugin::load(job.plugin);
  coord::JobSpec job_spec = plan(job, plugin);
  coord::Recovered start;
  if (!job.from.empty())
    start = recover_checkpoint(io::absolute_location(job.from), plugin, job_spec);
  return {job_spec, start, job.store ? *job.store : make_memory_store()};
}

}  // namespace

DriverResult run_in_process(const DriverJob& job) {
  return prepare(job).run_to_end(/*calls_completed=*/true);
}

Replay replay(const DriverJob& job, uint64_t step, uint32_t partition) {
  return prepare(job).replay(step, partition);
}

Store make_memory_store() { return Store(make_memory_backend()); }

}  // namespace bsp::runtime
