#include "coordinator/control/run_admin.h"

#include <algorithm>

#include "coordinator/control/znodes.h"

namespace bsp::coord {
namespace {

using Code = Reply::Code;

constexpr size_t kRemovedAtOnce = 128;

std::vector<Op> ops_to_create_run(const std::string& root, const std::string& spec,
                                  uint32_t workers,
                                  const std::vector<InitialCommit>& initial_commits) {
  std::vector<Op> changes = ops(Op::create(root), Op::create(root + "/spec", spec),
                                Op::create(root + "/workers", std::to_string(workers)));
  for (const char* name :
       {"leader", "pulse", "status", "members", "steps", "chunks", store::kKeysNode,
        store::kWritersNode, store::kGrownNode, store::kShrunkNode}) {
    changes.push_back(Op::create(root + "/" + name));
  }
  for (const InitialCommit& commit : initial_commits)
    changes.push_back(Op::create(root + "/" + commit.name, commit.blob.SerializeAsString()));
  return changes;
}

Task<> reopen(Znodes& tree, std::string root, std::string spec, uint32_t workers) {
  for (;;) {
    const Reply old_spec = co_await tree.get(root + "/spec");
    check_format(parse<proto::Spec>(old_spec.data).format(), tree.path(root));
    const Reply leader = co_await tree.get(root + "/leader");
    if (!leader.ok())
      throw Error(Status::kFailed, "the run {} is damaged; use --fresh", tree.path(root));
    const Reply outcome = co_await tree.get(root + "/outcome");
    const auto status = static_cast<Status>(parse<proto::Outcome>(outcome.data).status());
    if (outcome.ok() && (status == Status::kDone || status == Status::kCancelled)) co_return;
    proto::LeaderRecord vacant;
    vacant.set_failovers(parse<proto::LeaderRecord>(leader.data).failovers());
    std::vector<Op> changes =
        ops(Op::set(root + "/leader", vacant.SerializeAsString(), leader.version),
            Op::set(root + "/spec", spec), Op::set(root + "/workers", std::to_string(workers)));
    if (outcome.ok()) changes.push_back(Op::remove(root + "/outcome"));
    const Reply reply = co_await tree.write(std::move(changes));
    if (reply.ok()) co_return;
  }
}

}  // namespace

Task<> make_shared_parents(Znodes& tree, std::string path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string name = path.substr(0, end);
    // A chroot may be one that we can use but not make.
    const auto create = ops(Op::create(name, "", Op::Kind::kCreateShared));
    const bool there = co_await tree.exists(name);
    if (!there) co_await tree.write_with_retry(create);
  }
}

Task<> open_run(Znodes& tree, std::string root, proto::Spec spec, io::Secret secret,
                uint32_t workers, std::vector<InitialCommit> initial_commits) {
  const std::string job = root.substr(0, root.rfind('/'));
  const std::string shared = job.substr(0, job.rfind('/'));
  const std::string record = sealed(spec.SerializeAsString(), secret);
  for (;;) {
    const Reply found = co_await tree.get(job);
    // Whoever made the job's node sets its ACL, so it must have been a holder of the secret.
    if (found.ok() && found.data != secret.seal(job)) {
      refuse("{} belongs to somebody else; choose another --job", tree.path(job));
    }
    std::vector<Op> changes = ops_to_create_run(root, record, workers, initial_commits);
    // It is made with its first run: anybody could remove it while it is empty.
    if (!found.ok()) changes.insert(changes.begin(), Op::create(job, secret.seal(job)));
    const Reply reply = co_await tree.write(std::move(changes));
    if (reply.ok()) co_return;
    if (reply.code == Code::kNoNode) co_await make_shared_parents(tree, shared);
    if (reply.code == Code::kNodeExists && found.ok())
      co_return co_await reopen(tree, root, record, workers);
  }
}

std::vector<Op> ops_to_close_run(const Leadership& current, const Failure& outcome) {
  proto::LeaderRecord closed = current.record;
  closed.set_state(proto::LeaderRecord::CLOSED);
  proto::Outcome record;
  record.set_status(static_cast<int32_t>(outcome.status));
  record.set_message(outcome.message().substr(0, kChunkBytes));
  if (outcome.status != Status::kDone) record.set_failure(to_json(outcome));
  if (outcome.lost) record.set_first_lost_pid(outcome.process.pid);
  if (outcome.partition && (outcome.phase == "stepping" || outcome.phase == "writing")) {
    proto::Culprit& culprit = *record.mutable_culprit();
    culprit.set_step(outcome.step);
    culprit.set_partition(*outcome.partition);
    culprit.set_threw(!outcome.lost);
  }
  return ops(Op::set("leader", closed.SerializeAsString(), current.epoch.value()),
             Op::create("outcome", record.SerializeAsString()));
}

Task<bool> cancel_run(Znodes& run) {
  const Failure cancelled{Status::kCancelled, "the job was cancelled"};
  for (;;) {
    const Reply leader = co_await run.get("leader");
    const Reply outcome = co_await run.get("outcome");
    if (outcome.ok())
      co_return parse<proto::Outcome>(outcome.data).status() ==
          static_cast<int>(Status::kCancelled);
    const Reply ending = co_await run.get("ending");
    if (!leader.ok() || ending.ok()) co_return false;
    const Leadership current{Epoch(leader.version), parse<proto::LeaderRecord>(leader.data)};
    std::vector<Op> changes = ops_to_close_run(current, cancelled);
    // A multi cannot check that a node is absent, but it can make it and remove it again.
    changes.push_back(Op::create("ending"));
    changes.push_back(Op::remove("ending"));
    const Reply reply = co_await run.write(std::move(changes));
    if (reply.ok()) co_return true;
  }
}

Task<> remove_tree(Znodes& znodes, std::string name) {
  const auto remove = ops(Op::remove(name));
  for (;;) {
    const Reply reply = co_await znodes.write_with_retry(remove);
    if (reply.code != Code::kNotEmpty) co_return;
    std::vector<std::string> children = co_await znodes.list(name);
    // First, so that the leader is fenced before anything else goes.
    std::ranges::partition(children, [](const std::string& child) { return child == "leader"; });
    for (size_t first = 0; first < children.size(); first += kRemovedAtOnce) {
      std::vector<Op> some;
      for (size_t i = first; i < std::min(first + kRemovedAtOnce, children.size()); ++i)
        some.push_back(Op::remove(name + "/" + children[i]));
      // Mostly they are leaves.
      const Reply together = co_await znodes.write(some);
      for (size_t i = 0; i < some.size() && !together.ok(); ++i)
        co_await remove_tree(znodes, some[i].path);
    }
  }
}

Task<> remove_store(Znodes& run) {
  const auto remove_if_unused = ops(Op::remove(store::kWritersNode), Op::remove(store::kKeysNode),
                                    Op::remove(store::kGrownNode), Op::remove(store::kShrunkNode));
  const Reply reply = co_await run.write(remove_if_unused);
  if (reply.ok()) co_return;
  // Without its receipt, no writer can add another key.
  co_await remove_tree(run, store::kWritersNode);
  co_await remove_tree(run, store::kKeysNode);
  co_await remove_tree(run, store::kGrownNode);
  co_await remove_tree(run, store::kShrunkNode);
}

Task<> remove_state(Znodes& run) {
  co_await remove_store(run);
  co_await remove_tree(run, "steps");
  co_await remove_tree(run, "chunks");
  co_await remove_tree(run, "layout");
}

Task<std::optional<uint32_t>> read_wanted_workers(Znodes& run, Signal* changed) {
  const Reply node = co_await run.get("workers", changed);
  if (!node.ok()) co_return std::nullopt;
  co_return std::stoul(node.data);
}

Task<> request_commit(Znodes& run, proto::Settings settings) {
  const Time deadline = run.loop().now() + Duration(settings.give_up_us());
  const auto request = ops(Op::create(kCommitRequest, ""));
  const std::vector<std::string> members = co_await run.list("members");
  if (std::ranges::none_of(members, [](const std::string& id) { return id.starts_with("master"); }))
    co_return;
  co_await run.write_with_retry(request);
  // A dead master's member znode stays for a while, but its pulse stops.
  for (std::optional<int32_t> last_beat; run.loop().now() < deadline;) {
    Signal changed(run.loop());
    const Reply open = co_await run.get(kCommitRequest, &changed);
    const Reply outcome = co_await run.get("outcome", &changed);
    const Reply pulse = co_await run.get("pulse");
    if (!open.ok() || outcome.ok() || std::exchange(last_beat, pulse.version) == pulse.version)
      co_return;
    const bool has_changed = co_await changed.wait_for(Duration(settings.peer_timeout_us()));
    if (has_changed) last_beat.reset();
  }
}

Task<bool> set_wanted_workers(Znodes& run, uint32_t workers) {
  const auto set = ops(Op::set("workers", std::to_string(workers)));
  const Reply reply = co_await run.write_with_retry(set);
  co_return reply.ok();
}

}  // namespace bsp::coord
