#include "deploy/job/run_client.h"

#include "coordinator/control/publishing.h"
#include "coordinator/control/run_admin.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

// The embedded server raises this to its minimum. Until then it makes the client try every 15 ms.
constexpr Duration kEagerTimeout = 900ms;

runtime::ProcessOptions access_to(const JobFolder& folder) {
  return {.zk = folder.read(JobFolder::kEnsemble).value_or(""),
          .job = folder.znode_name(),
          .secret_file = folder.path(JobFolder::kSecret)};
}

coord::Task<> then_stop(coord::Task<> task, io::UvLoop& loop) {
  co_await task;
  loop.stop();
}

}  // namespace

RunClient::RunClient(io::UvLoop& loop, const runtime::ProcessOptions& access,
                     Duration session_timeout)
    : loop_(loop),
      secret_(io::Secret::read(access.secret_file)),
      ensemble_(runtime::Ensemble::parse(access.zk)),
      job_name_(ensemble_.job_root(access.job).substr(1)),
      pool_(loop, /*max_threads=*/3),
      zk_(loop, pool_, {ensemble_.servers, secret_.zookeeper_credential(), session_timeout}),
      tree_(loop, zk_, "") {}

RunClient::RunClient(io::UvLoop& loop, const JobFolder& folder)
    : RunClient(loop, access_to(folder),
                folder.has(JobFolder::kEmbedded) ? kEagerTimeout : kSessionTimeout) {
  select_run(folder.spec().value());
}

void RunClient::select_run(proto::Spec spec) {
  spec_ = std::move(spec);
  run_ = std::make_unique<coord::Znodes>(loop_, zk_, "/" + run_name());
}

void RunClient::open_segment(runtime::EventLog& log, const std::string& role) const {
  const std::string writer = role + "-" + io::to_hex(io::random_bytes(6));
  log.open_segment(io::any_storage(), runtime::segment_path(coord::work_folder(spec_), writer));
}

void RunClient::run(coord::Task<> task) {
  const coord::Fiber fiber(then_stop(std::move(task), loop_),
                           [this](const std::exception_ptr& thrown) {
                             error_ = thrown;
                             loop_.stop();
                           });
  loop_.run();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void RunClient::run(coord::Task<> task, Duration limit) {
  const coord::ZooKeeperDeadline deadline(loop_, zk_, limit, [this](const Error& error) {
    error_ = std::make_exception_ptr(error);
    loop_.stop();
  });
  run(std::move(task));
}

coord::Task<> remove_run_znodes(RunClient& client, std::string run) {
  co_await coord::remove_tree(client.tree(), client.job_name() + "/" + run);
  const auto remove_job_if_empty = coord::ops(coord::Op::remove(client.job_name()));
  co_await client.tree().write_with_retry(remove_job_if_empty);
}

coord::Task<bool> is_name_taken(RunClient& client) {
  const std::string path = "/" + client.job_name();
  for (;;) {
    auto request = coord::await_callback<coord::Reply>(
        client.tree().loop(), [&](coord::ZooKeeperClient::Done done) {
          client.zk().get(path, nullptr, std::move(done));
        });
    const coord::Reply node = co_await request;
    if (node.ok()) co_return node.data != client.secret().seal(client.job_name());
    if (node.code != coord::Reply::Code::kLost) co_return node.code == coord::Reply::Code::kNoAuth;
  }
}

}  // namespace bsp::deploy
