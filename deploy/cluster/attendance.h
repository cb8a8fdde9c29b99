#pragma once

#include <optional>
#include <string>

#include "deploy/cluster/follower.h"
#include "deploy/watch/terminal/reporter.h"

namespace bsp::deploy {

// A launcher's time with one running submission: it shows the events, minds the user's signals, and
// clears up after the end.
class Attendance {
 public:
  enum class As { kSubmitter, kVisitor };

  // `library` is sent if the steward asks for it.
  Attendance(As role, const JobRequest& request, Scheduler& scheduler, const Record& record,
             const std::string& library, Reporter& reporter);

  Outcome see_through();

  // After that: the job was done before this submission, which has had nothing to run.
  bool has_found_it_done() const { return is_done() && !follower_.is_admitted(); }
  // And for a visitor: it is done, but perhaps with input that has changed since.
  bool has_come_too_late() const { return is_done() && !follower_.answer(input_check_); }

 private:
  Outcome as_submitter();
  Outcome as_visitor();
  Outcome withdraw(const Outcome& why);
  Outcome conclude();
  Outcome lost();

  bool is_done() const;
  bool may_detach() const;
  Follower::Options following(const std::string& library);
  io::Callback noting(Outcome signalled);

  const As role_;
  const JobRequest& request_;
  Scheduler& scheduler_;
  const Record& record_;
  Reporter& reporter_;
  Follower follower_;
  std::string input_check_;
  std::optional<Outcome> signalled_;
  io::SignalWatch interrupt_;
  io::SignalWatch terminate_;
};

// What a command with --detach says.
Outcome detached(const std::string& job);

}  // namespace bsp::deploy
