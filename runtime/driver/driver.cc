#include "bsp/driver.h"

#include "io/base/resources.h"
#include "io/storage/location.h"
#include "io/table/input.h"
#include "runtime/driver/in_process.h"
#include "runtime/plan/checkpoint_folder.h"
#include "runtime/plan/planning.h"
#include "runtime/store/make_store.h"

namespace bsp::runtime {
namespace {

coord::JobSpec plan(const DriverJob& job, Plugin& plugin) {
  proto::InputOptions input;
  const auto locate = [&](const std::string& name) {
    return job.tables.contains(name) ? name : io::absolute_location(name);
  };
  for (const std::string& name : job.inputs) input.add_paths(locate(name));
  for (const std::string& name : job.validation) input.add_validation_paths(locate(name));
  auto flags = job.flags;
  if (const auto use = input_use(plugin.app().traits())) {
    for (const io::InputFlag& known : io::input_flags(*use)) {
      if (const auto given = flags.extract(std::string(known.name)))
        set_name_and_value(*input.add_flags(), given.key(), given.mapped());
    }
  }
  for (const auto& [name, value] : flags) plugin.set_flag(name, value);
  proto::JobParameters parameters;
  parameters.set_partitions(job.partitions);
  parameters.set_step_limit(job.steps);
  parameters.set_seed(job.seed);
  return plan_job(io::any_storage(), plugin, parameters, input, &job.tables);
}

InProcessJob prepare(const DriverJob& job) {
  Plugin plugin = Plugin::load(job.plugin);
  coord::JobSpec job_spec = plan(job, plugin);
  coord::NewestCommits start;
  if (!job.from.empty())
    start = recover_checkpoint(io::absolute_location(job.from), plugin, job_spec);
  return {.plugin = std::move(plugin),
          .job_spec = std::move(job_spec),
          .start = std::move(start),
          .store = job.store ? *job.store : make_memory_store(),
          .tables = &job.tables,
          .threads = job.threads > 0 ? job.threads : io::usable_cores(),
          .stop = job.stop};
}

}  // namespace

DriverResult run_in_process(const DriverJob& job) {
  return run_to_end(prepare(job), /*calls_completed=*/true);
}

Replay replay(const DriverJob& job, uint64_t step, uint32_t partition) {
  return replay(prepare(job), step, partition);
}

Store make_memory_store() { return Store(make_memory_backend()); }

}  // namespace bsp::runtime
