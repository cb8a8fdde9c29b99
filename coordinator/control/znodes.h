#pragma once

#include <string>
#include <vector>

#include "coordinator/control/task.h"
#include "coordinator/control/zookeeper_client.h"

namespace bsp::coord {

// The version of everything that a run stores. See docs/formats.md.
inline constexpr uint32_t kStoredFormat = 1;

// Throws Error for what a later release has stored.
void check_format(uint32_t format, const std::string& what);

// The znodes under one root, awaitably. Reads are repeated until they are answered; writes never.
// A refusal of access throws Error.
class Znodes {
 public:
  Znodes(io::Loop& loop, ZooKeeperClient& zk, std::string root)
      : loop_(loop), zk_(zk), root_(std::move(root)) {}

  Task<Reply> get(std::string name, Signal* changed = nullptr);
  // Also true of a node that we may not read.
  Task<bool> exists(std::string name);
  // Empty if there is no such node.
  Task<std::vector<std::string>> list(std::string name);
  Task<Reply> write(std::vector<Op> ops);
  // For one write that may safely land twice. Repeats it until its fate is known.
  Task<Reply> write_with_retry(std::vector<Op> ops);

  io::Loop& loop() const { return loop_; }
  std::string path(const std::string& name) const {
    return name.empty() ? root_ : root_ + "/" + name;
  }

 private:
  Task<Reply> call(std::string path, std::function<void(ZooKeeperClient::Done)> begin);

  io::Loop& loop_;
  ZooKeeperClient& zk_;
  std::string root_;
};

// Moves its arguments into a list, which a braced list inside co_await cannot do in g++ 12.
template <class... Ops>
std::vector<Op> ops(Ops... each) {
  return {std::move(each)...};
}

template <class Message>
Message parse(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) message.Clear();
  return message;
}

}  // namespace bsp::coord
