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

// Awaitable calls on the znodes under one root. A read whose reply is lost is repeated, but write()
// is not. A refusal of access throws Error.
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
  // Repeats the write until a reply comes, so it must be safe to apply twice.
  Task<Reply> write_with_retry(std::vector<Op> ops);

  io::Loop& loop() const { return loop_; }
  ZooKeeperClient& zk() const { return zk_; }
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

// The znodes of a run's key-value store, which are made and removed with the run.
namespace store {

// Its children are the keys. Its version is the generation, which every deletion raises: a key that
// is made again starts from version 0, so a version says something only within one generation.
inline constexpr char kKeysNode[] = "store";
// Its children are the writers' receipts.
inline constexpr char kWritersNode[] = "store-writers";
// Their versions count the units by which the store has grown and shrunk: see SizeEstimate.
inline constexpr char kGrownNode[] = "store-grown";
inline constexpr char kShrunkNode[] = "store-shrunk";

}  // namespace store

}  // namespace bsp::coord
