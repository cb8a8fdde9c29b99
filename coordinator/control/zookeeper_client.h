// ZooKeeper as the coordinator sees it. The native client and the simulator's model implement this
// interface, and one contract test checks both.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "io/base/loop.h"

namespace bsp::coord {

struct Op {
  enum class Kind { kCheck, kCreate, kCreateEphemeral, kCreateShared, kSet, kRemove };
  static constexpr int32_t kAnyVersion = -1;

  static Op check(std::string path, int32_t version) {
    return {Kind::kCheck, std::move(path), {}, version};
  }
  // Only holders of the job's secret can use the node, unless it is kCreateShared.
  static Op create(std::string path, std::string data = {}, Kind kind = Kind::kCreate) {
    return {kind, std::move(path), std::move(data)};
  }
  static Op set(std::string path, std::string data, int32_t version = kAnyVersion) {
    return {Kind::kSet, std::move(path), std::move(data), version};
  }
  static Op remove(std::string path) { return {Kind::kRemove, std::move(path)}; }

  Kind kind;
  std::string path;
  std::string data;
  int32_t version = kAnyVersion;
};

struct Reply {
  enum class Code {
    kOk,
    kLost,  // A write may or may not have been applied, and may even be applied later.
    kNoNode,
    kNodeExists,
    kBadVersion,
    kNotEmpty,
    kNoAuth,
    kRejected,  // For another reason, which `data` gives.
  };

  bool ok() const { return code == Code::kOk; }

  Code code = Code::kOk;
  std::string data;
  int32_t version = 0;
  std::vector<std::string> children;
  size_t failed_op = 0;
};

// Calls wait while there is no connection, and an expired session is replaced. All callbacks run on
// the client's loop, and never from within a call.
class ZooKeeperClient {
 public:
  using Done = std::function<void(Reply)>;

  virtual ~ZooKeeperClient() = default;

  // `changed` is optional. It is called once: when the node is made, changed or removed, or when
  // the connection is lost.
  virtual void get(const std::string& path, io::Callback changed, Done done) = 0;
  virtual void list(const std::string& path, Done done) = 0;
  // One transaction: either all operations are applied, or none.
  virtual void write(std::vector<Op> ops, Done done) = 0;

  virtual void on_connection_change(std::function<void(bool connected)> callback) = 0;
  virtual std::string servers() const = 0;
};

}  // namespace bsp::coord
