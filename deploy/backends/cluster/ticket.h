#pragma once

#include <optional>
#include <string>

#include "deploy/job/run_client.h"

namespace bsp::deploy {

// What ZooKeeper remembers of one submission: the run that it was admitted to, and how it has
// ended. A submission is admitted once, so a process that starts
// late can neither start the job over nor reopen it.
//
// A ticket lies outside the job's znodes, under a name that only the secret gives. So a
// job that is over can remove all of those and lose its secret, and its name is free again.
class Ticket {
 public:
  struct Contents {
    std::optional<proto::Spec> spec;
    std::optional<Outcome> outcome;
  };

  Ticket(RunClient& client, const std::string& submission);

  // The name of a new run, which is the same for every steward of this submission.
  std::string new_run() const { return name_.substr(0, 16); }

  coord::Task<Contents> read(coord::Signal* changed = nullptr);
  // In both, the first to write wins.
  coord::Task<> admit(const proto::Spec& spec);
  coord::Task<> close(Outcome outcome);
  // Removes a few tickets, of any job, that were closed long ago.
  coord::Task<> remove_old();

 private:
  coord::Task<> create(std::vector<coord::Op> nodes);

  coord::Znodes& tree_;
  std::string folder_;
  std::string name_;
};

}  // namespace bsp::deploy
