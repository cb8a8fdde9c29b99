#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/control/zookeeper_client.h"

namespace bsp::coord {

// A server answers a request over its jute.maxbuffer by closing the connection, which looks like
// any other loss. This tells the two apart: only such a write is lost on one connection after
// another, while none of its size gets through.
class DroppedWrites {
 public:
  static constexpr size_t kMaxConnections = 10;

  void answered(size_t bytes) {
    std::erase_if(largest_lost_, [bytes](const auto& lost) { return lost.second <= bytes; });
  }

  // Returns true if the write seems too large, so that sending it again would not help.
  bool lost(uint64_t connection, size_t bytes) {
    size_t& largest = largest_lost_[connection];
    largest = std::max(largest, bytes);
    return bytes == largest && largest_lost_.size() >= kMaxConnections;
  }

 private:
  std::map<uint64_t, size_t> largest_lost_;  // By connection.
};

// Built on ZooKeeper's C library. It connects in the background, from its first call on.
class NativeZooKeeperClient final : public ZooKeeperClient {
 public:
  struct Options {
    std::string servers;     // HOST:PORT,...
    std::string credential;  // USER:PASSWORD, for digest authentication.
    // Also sets the pause between attempts to connect, to a sixtieth.
    Duration session_timeout = 10s;
  };

  // The pool makes and closes handles, which resolves names and so may block.
  NativeZooKeeperClient(io::Loop& loop, io::Executor& pool, Options options);
  // Ends the session, so that its ephemeral nodes go at once.
  ~NativeZooKeeperClient() override;

  void get(const std::string& path, io::Callback changed, Done done) override;
  void list(const std::string& path, Done done) override;
  void write(std::vector<Op> ops, Done done) override;
  void on_connection_change(std::function<void(bool)> callback) override {
    on_change_ = std::move(callback);
  }
  std::string servers() const override { return options_.servers; }

 private:
  class Handle;

  void open();
  void check_state();
  void set_connected(bool connected);
  void fire(const std::string& path);
  void when_connected(io::Callback request);
  Done rejecting_if_too_large(const std::vector<Op>& ops, Done done);

  io::Loop& loop_;
  io::Executor& pool_;
  Options options_;
  bool started_ = false;
  bool connected_ = false;
  uint64_t connections_ = 0;
  std::shared_ptr<DroppedWrites> dropped_ = std::make_shared<DroppedWrites>();
  std::shared_ptr<Handle> handle_;
  std::unique_ptr<io::Timer> reopen_;
  std::vector<io::Callback> waiting_;
  std::map<std::string, std::vector<io::Callback>> watches_;
  std::function<void(bool)> on_change_;
  io::Lifetime lifetime_;
};

}  // namespace bsp::coord
