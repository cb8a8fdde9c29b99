#include "coordinator/control/znodes.h"

#include "io/base/error.h"

namespace bsp::coord {

void check_format(uint32_t format, const std::string& what) {
  if (format <= kStoredFormat) return;
  refuse("{} has format {}, and this release reads up to {}; use a newer bsp-run", what, format,
         kStoredFormat);
}

Task<Reply> Znodes::call(std::string path, std::function<void(ZooKeeperClient::Done)> begin) {
  Reply reply = co_await await_callback<Reply>(loop_, std::move(begin));
  if (reply.code == Reply::Code::kNoAuth) {
    refuse(
        "ZooKeeper denies access to {}: it belongs to another secret; pass "
        "that with --secret-file, or choose another --job",
        path);
  }
  if (reply.code == Reply::Code::kRejected)
    throw Error(Status::kUnavailable, "ZooKeeper rejects {}: {}", path, reply.data);
  co_return reply;
}

Task<Reply> Znodes::get(std::string name, Signal* changed) {
  const std::string full = path(name);
  for (;;) {
    const io::Callback notify = changed != nullptr ? changed->notifier() : nullptr;
    auto request =
        call(full, [&](ZooKeeperClient::Done done) { zk_.get(full, notify, std::move(done)); });
    Reply reply = co_await request;
    if (reply.code != Reply::Code::kLost) co_return reply;
  }
}

Task<bool> Znodes::exists(std::string name) {
  const std::string full = path(name);
  for (;;) {
    auto request = await_callback<Reply>(
        loop_, [&](ZooKeeperClient::Done done) { zk_.get(full, nullptr, std::move(done)); });
    const Reply reply = co_await request;
    if (reply.code != Reply::Code::kLost) co_return reply.code != Reply::Code::kNoNode;
  }
}

Task<std::vector<std::string>> Znodes::list(std::string name) {
  const std::string full = path(name);
  for (;;) {
    auto request = call(full, [&](ZooKeeperClient::Done done) { zk_.list(full, std::move(done)); });
    Reply reply = co_await request;
    if (reply.code != Reply::Code::kLost) co_return std::move(reply.children);
  }
}

Task<Reply> Znodes::write(std::vector<Op> ops) {
  for (Op& op : ops) op.path = path(op.path);
  const std::string first = ops.front().path;
  return call(first, [this, ops = std::move(ops)](ZooKeeperClient::Done done) mutable {
    zk_.write(std::move(ops), std::move(done));
  });
}

Task<Reply> Znodes::write_with_retry(std::vector<Op> ops) {
  for (;;) {
    Reply reply = co_await write(ops);
    if (reply.code != Reply::Code::kLost) co_return reply;
  }
}

}  // namespace bsp::coord
