#include "deploy/cli/job_commands.h"

#include <fmt/core.h>

#include "deploy/cli/named_job.h"
#include "deploy/job/run_commands.h"
#include "deploy/job/saved_checkpoint.h"

namespace bsp::deploy {

Outcome scale_job(const Arguments& arguments) {
  const Call call(arguments, "scale", 2, 2);
  const std::string& name = call.words[0];
  const auto workers = static_cast<uint32_t>(parse_count(call.words[1], 0, kMostWorkers));
  if (call.is_on_cluster()) {
    call.cluster_job().scale(workers);
  } else {
    const NamedJob job(name);
    if (!job.is_running()) refuse("job {} is not running", name);
    job.ask([workers](RunClient& client) { return scale_run(client, workers); });
  }
  return {Status::kDone, fmt::format("Job {} goes to {} workers.\n", name, workers)};
}

Outcome cancel_job(const Arguments& arguments) {
  const Call call(arguments, "cancel", 1, 1);
  const std::string& name = call.words[0];
  if (call.is_on_cluster()) {
    const bool is_cancelled = call.cluster_job().cancel();
    return {Status::kDone,
            fmt::format("Job {} is {}.\n", name, is_cancelled ? "cancelled" : "done already")};
  }
  const NamedJob job(name);
  if (job.is_running()) {
    job.ask([](RunClient& client) { return cancel_run(client); });
  } else if (job.folder.is_unfinished()) {
    const proto::Spec spec = job.folder.spec().value();
    discard_run(job.folder);
    job.folder.write(runtime::kSpecFile, spec.SerializeAsString());
    job.folder.set_outcome(Outcome{Status::kCancelled, "the job was cancelled"});
  } else {
    return {Status::kDone, fmt::format("Job {} is {} already.\n", name, job.state())};
  }
  return {Status::kDone, fmt::format("Job {} is cancelled.\n", name)};
}

Outcome checkpoint_job(const Arguments& arguments) {
  const Call call(arguments, "checkpoint", 2, 2);
  const std::string folder = parse_location(call.words[1]);
  std::string step;
  if (call.is_on_cluster()) {
    step = call.cluster_job().checkpoint(folder);
  } else {
    const NamedJob job(call.words[0]);
    if (!job.folder.is_unfinished()) refuse("job {} has no unfinished work", call.words[0]);
    uint64_t saved = 0;
    job.ask([&](RunClient& client) { return save_checkpoint(client, folder, &saved); });
    step = std::to_string(saved);
  }
  return {Status::kDone,
          fmt::format("Saved step {}. Add --from {} to the job's command to start from it.\n", step,
                      folder)};
}

}  // namespace bsp::deploy
