// What a cluster must do for a job. A ClusterBackend, which is the same for all, makes a back end
// of it; deploy/job/backend.h says where that is listed.
//
// A job is three groups of `bsp-run` processes. One *steward* does inside the cluster what the
// launcher does on one machine: it plans and admits the job, collects the events of the *masters*
// and *workers*, and carries out requests. A launcher only reads the steward's journal and posts
// files to its mailbox. Any process may be killed, or started twice or late; no step waits for the
// steward.
//
// A process that exits with 0 (done) or 1 to 4 (failed, bad input, cancelled, stopped) has seen the
// job end, and would say the same if it were started again. After any other exit it is to be
// replaced. The steward is the last to exit, so its status may stand for the job's.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deploy/job/backend.h"
#include "io/base/error.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {

inline constexpr char kSteward[] = "steward";
inline constexpr char kMaster[] = "master";
inline constexpr char kWorker[] = "worker";

// Processes that are alike. Each runs `bsp-run ROLE OWN... ARGUMENTS...`, where the scheduler's OWN
// words are --secret-file FILE and --scratch DIR, --host if it knows the address, and for the
// steward --mailbox DIR.
struct Group {
  std::string role;
  uint32_t count = 1;                  // May be 0.
  std::vector<std::string> arguments;  // Any text, but never the secret.
  uint32_t cores = 0;                  // 0: as little as can be asked for.
  uint64_t memory = 0;                 // For the whole container.
  uint64_t scratch_size = 0;           // 0: not stated.
};

// One command of the user's. To run the command again, once that has ended, makes another.
struct Submission {
  std::string job;
  std::string id;             // A few random hexadecimal digits.
  std::string record;         // Text to keep, for find().
  std::string scratch;        // Empty unless the user has named a folder.
  std::vector<Group> groups;  // The steward first, and alone if it has only to cancel the job.
};

// The newest submission of a job, as the cluster knows it.
struct SubmissionStatus {
  enum class State { kRunning, kSucceeded, kFailed };
  std::string record;
  State state = State::kRunning;  // Running includes waiting to start.
};

// Why a process of that role is not starting.
struct StartProblem {
  std::string role;
  Status status = Status::kUnavailable;  // Or kBadInput, if waiting is unlikely to help.
  std::string cause;
  bool affects_all = true;    // False if another process of the role is on its way.
  bool may_have_run = false;  // The process has crashed, or is only out of sight.
};

// Calls block, and throw Error with a message for the user.
class Scheduler {
 public:
  // Called on the loop, never from within follow(). They may call the scheduler.
  struct Handlers {
    // Whole lines of the journal, from its beginning. Lines may come twice, or be other text.
    std::function<void(std::string_view line)> line;
    // All that there are now, whenever that changes.
    std::function<void(std::vector<StartProblem>)> start_problems;
    // After the last line: the steward has ended for good, was removed, or is out of sight. `cause`
    // is shown if the journal has no outcome.
    std::function<void(std::string cause)> ended;
  };
  struct Subscription {
    virtual ~Subscription() = default;
    // False if the steward may have had an earlier process, whose lines are lost.
    virtual bool has_all_lines() const = 0;
  };

  virtual ~Scheduler() = default;

  // The given settings, and those that find this same cluster when the user's defaults have
  // changed.
  virtual BackendSettings settings() = 0;
  // A command that shows the logs of a failed job.
  virtual std::string log_advice(const std::string& job) = 0;

  virtual std::optional<SubmissionStatus> find(const std::string& job) = 0;
  virtual std::vector<SubmissionStatus> list() = 0;
  // Stores `fresh` as the job's secret unless it has one. Returns that earlier one.
  virtual std::optional<std::string> keep_secret(const std::string& job,
                                                 const std::string& fresh) = 0;
  // For --dry-run, so it must not need the cluster.
  virtual std::string render(const Submission& submission) = 0;
  // False if another launcher's submission has come first.
  virtual bool submit(const Submission& submission) = 0;

  virtual std::unique_ptr<Subscription> follow(io::UvLoop& loop, const std::string& job,
                                               const std::string& id, Handlers handlers) = 0;
  // Puts a file into the steward's mailbox. Throws if it cannot now; the caller tries again.
  virtual void post(const std::string& job, const std::string& id, const std::string& name,
                    std::string_view bytes) = 0;
  virtual void resize(const std::string& job, const std::string& id, uint32_t workers) = 0;

  // Ends that submission's processes, and removes all of it. Absence is no error.
  virtual void remove(const std::string& job, const std::string& id) = 0;
  virtual void remove_secret(const std::string& job) = 0;
};

}  // namespace bsp::deploy
