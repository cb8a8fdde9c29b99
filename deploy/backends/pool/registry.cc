#include "deploy/backends/pool/registry.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <random>
#include <set>

#include "coordinator/control/run_admin.h"
#include "io/base/crypto.h"

namespace bsp::deploy::pool {

using coord::Op;
using coord::Reply;
using coord::Task;

// No job's name starts with a dot.
Registry::Registry(io::UvLoop& loop, const Access& access)
    : name_(access.name),
      client_(loop,
              {.zk = access.zk, .job = ".pools/" + name_, .secret_file = access.secret_file}) {}

std::string Registry::link_key(const std::string& agent) const {
  return client_.secret().link_key(fmt::format("pool {} {}", name_, agent));
}

std::string Registry::setup_key(const std::string& agent) const {
  return client_.secret().seal(fmt::format("assignment {} {}", name_, agent));
}

Task<bool> Registry::exists(coord::Signal* changed) {
  Reply node;
  try {
    node = co_await client_.tree().get(root_, changed);
  } catch (const Error& error) {
    if (error.status() != Status::kBadInput) throw;
    node.code = Reply::Code::kNoAuth;
  }
  if (node.code == Reply::Code::kNoNode) co_return false;
  // Whoever made the node has set its ACL, so that must have been a holder of the secret.
  if (node.ok() && node.data == client_.secret().seal(root_)) co_return true;
  refuse("pool {} has another secret; give that one, or name another --pool", name_);
}

Task<> Registry::stay_registered(wire::Registration agent, io::Callback on_registered) {
  coord::Znodes& tree = client_.tree();
  const std::string own = root_ + "/" + agent.id();
  const std::string seal = client_.secret().seal(root_);
  const std::string record = io::encrypt(agent.SerializeAsString(), registration_key());
  for (;;) {
    const bool has_pool = co_await exists(nullptr);
    // Setting the pool's node wakes the jobs that watch it.
    const auto changes = coord::ops(has_pool ? Op::set(root_, seal) : Op::create(root_, seal),
                                    Op::create(own, record, Op::Kind::kCreateEphemeral));
    const Reply reply = co_await tree.write_with_retry(changes);
    if (reply.code == Reply::Code::kNoNode)
      co_await coord::make_shared_parents(tree, root_.substr(0, root_.rfind('/')));
    if (!reply.ok() && reply.failed_op == 0) continue;
    on_registered();
    for (bool is_registered = true; is_registered;) {
      coord::Signal changed(tree.loop());
      const Reply node = co_await tree.get(own, &changed);
      is_registered = node.ok();
      if (is_registered) co_await changed.wait();
    }
  }
}

Task<bool> Registry::read(Agents* agents, coord::Signal* changed, size_t most) {
  const bool has_pool = co_await exists(changed);
  std::vector<std::string> ids;
  if (has_pool) ids = co_await client_.tree().list(root_);
  const std::set<std::string> live(ids.begin(), ids.end());
  std::erase_if(*agents, [&live](const auto& each) { return !live.contains(each.first); });
  // A registration never changes.
  std::erase_if(ids, [agents](const std::string& id) { return agents->contains(id); });
  std::ranges::shuffle(ids, std::minstd_rand(std::random_device()()));
  ids.resize(std::min(ids.size(), most));
  co_await read_each(std::move(ids), agents);
  co_return has_pool;
}

// All at once, since a job's start waits for it.
Task<> Registry::read_each(std::vector<std::string> ids, Agents* agents) {
  coord::Signal done(client_.tree().loop());
  size_t left = ids.size();
  std::exception_ptr error;
  const auto read_one = [&](std::string id) -> Task<> {
    const Reply node = co_await client_.tree().get(root_ + "/" + id);
    if (const auto bytes = io::decrypt(node.data, registration_key()))
      (*agents)[id] = coord::parse<wire::Registration>(*bytes);
    if (--left == 0) done.notify();
  };
  const auto on_error = [&](const std::exception_ptr& thrown) {
    error = thrown;
    done.notify();
  };
  std::list<coord::Fiber> readers;
  for (const std::string& id : ids) readers.emplace_back(read_one(id), on_error);
  if (!ids.empty()) co_await done.wait();
  if (error) std::rethrow_exception(error);
}

std::string name_of(const wire::Registration& agent) {
  return fmt::format("{}:{}", agent.host(), agent.port());
}

}  // namespace bsp::deploy::pool
