#pragma once

#include <memory>
#include <string>

#include "coordinator/control/env.h"
#include "coordinator/control/znodes.h"

namespace bsp::runtime {

// The znode of a run that holds its steward's address.
inline constexpr char kStewardNode[] = "steward";

// Carries a process's events to the steward of a job on a cluster, and keeps them while there is
// none. It runs on the control loop.
//
// The process sends HELLO and then HEARTBEATs, whose payloads are lines of events. The steward
// sends WELCOME, a HEARTBEAT to stop a master, and hangs up once it has read `exiting`.
class StewardLink {
 public:
  StewardLink(coord::Env& env, io::Callback on_stop);

  void send(const std::string& line, bool can_wait);
  // Calls back once the steward has heard everything, or has had its chance.
  void finish(io::Callback done);

 private:
  coord::Task<> follow_address();
  void dial();
  void flush();

  coord::Env& env_;
  io::Callback on_stop_;
  coord::Znodes znodes_;
  proto::Address address_;
  std::unique_ptr<io::Link> link_;
  bool welcomed_ = false;
  std::string unsent_;
  std::unique_ptr<io::Timer> redial_;
  std::unique_ptr<io::Timer> finished_;
  coord::Fiber fiber_;
};

}  // namespace bsp::runtime
