// A store's znodes, and how several calls to ZooKeeper are sent at once. See docs/formats.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "coordinator/control/znodes.h"
#include "io/base/error.h"
#include "proto/store.pb.h"

namespace bsp::coord::store {

std::string node_of_key(std::string_view key);
std::string key_of_child(const std::string& child);

[[noreturn]] void throw_store_is_gone();
proto::StoreAnswer refusal(const Error& error);

// Calls that go out together. ZooKeeper takes those of one session in order.
class CallBatch {
 public:
  explicit CallBatch(Znodes& run) : run_(run), done_(run.loop()) {}

  // Each returns the index of its reply.
  size_t get(const std::string& name);
  size_t list(const std::string& name);
  size_t write(std::vector<Op> ops);

  // False if any was lost. Throws Error if one is refused.
  Task<bool> await_replies();
  Reply& operator[](size_t index) { return state_->replies[index]; }

 private:
  struct State {
    std::vector<Reply> replies;
    size_t awaited = 0;
    io::Callback done;
  };

  ZooKeeperClient::Done expect();

  Znodes& run_;
  Signal done_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace bsp::coord::store
