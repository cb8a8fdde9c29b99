#include "deploy/job/run_commands.h"

#include "coordinator/control/run_admin.h"

namespace bsp::deploy {
namespace {

using coord::Task;

constexpr Duration kOpeningLimit = 10s;

}  // namespace

Task<> await_run(RunClient& client) {
  coord::Signal made(client.znodes().loop());
  const coord::Reply spec = co_await client.znodes().get("spec", &made);
  if (!spec.ok()) co_await made.wait_for(kOpeningLimit);
}

Task<> scale_run(RunClient& client, uint32_t workers) {
  co_await await_run(client);
  const bool set = co_await coord::set_wanted_workers(client.znodes(), workers);
  if (!set) throw Error(Status::kFailed, "the job has ended");
}

Task<> cancel_run(RunClient& client) {
  co_await await_run(client);
  const bool cancelled = co_await coord::cancel_run(client.znodes());
  if (!cancelled) throw Error(Status::kFailed, "it is too late to cancel: the job is ending");
}

}  // namespace bsp::deploy
