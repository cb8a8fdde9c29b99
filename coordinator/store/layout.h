// A store's znodes, and how several calls to ZooKeeper are sent at once. See docs/formats.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "coordinator/control/znodes.h"
#include "coordinator/store/nodes.h"
#include "io/base/error.h"
#include "proto/store.pb.h"

namespace bsp::coord::store {

std::string node_of_key(std::string_view key);
std::string key_of_child(const std::string& child);

[[noreturn]] void throw_store_is_gone();
proto::StoreAnswer refusal(const Error& error);

// The run that a store belongs to.
class Run : public Znodes {
 public:
  Run(io::Loop& loop, Keeper& keeper, std::string root)
      : Znodes(loop, keeper, std::move(root)), keeper_(keeper) {}

  Keeper& keeper() const { return keeper_; }

 private:
  Keeper& keeper_;
};

// Calls that go out together. ZooKeeper takes those of one session in order.
class Burst {
 public:
  explicit Burst(Run& run) : run_(run), done_(run.loop()) {}

  // Each returns the place of its reply.
  size_t get(const std::string& name);
  size_t list(const std::string& name);
  size_t write(std::vector<Op> ops);

  // False if any was lost. Throws Error if one is refused.
  Task<bool> await_replies();
  Reply& operator[](size_t place) { return state_->replies[place]; }

 private:
  struct State {
    std::vector<Reply> replies;
    size_t awaited = 0;
    io::Callback done;
  };

  Keeper::Done expect();

  Run& run_;
  Signal done_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace bsp::coord::store
