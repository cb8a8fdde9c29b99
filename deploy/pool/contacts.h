#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/pool/prober.h"
#include "deploy/pool/channel.h"
#include "deploy/pool/job_options.h"

namespace bsp::deploy::pool {

// The agents as one job knows them: which suit it, and its channels to those that it uses.
class Contacts {
 public:
  using Agent = coord::Prober::Agent;

  struct Hooks {
    // What places() gives has changed, or an agent has answered for the first time.
    io::Callback changed;
    std::function<void(Agent, const wire::Note&)> heard;
    // All that the job had there is gone. `fate` is like "hung up".
    std::function<void(Agent, const std::string& fate)> lost;
    std::function<bool(Agent)> is_in_use;
    std::function<void(const Error&)> failed;
  };

  Contacts(io::UvLoop& loop, const JobRequest& request, const JobOptions& options,
           const wire::Assignment& assignment, Hooks hooks);

  // For each agent that is worth asking, how many of the job's workers it has room for.
  std::map<Agent, uint32_t> places() const;
  // For when there is none, or none has answered.
  std::string why_none() const;
  const wire::Registration& facts(Agent agent) const { return contacts_.at(agent).facts; }
  bool has_answered(Agent agent) const { return contacts_.at(agent).has_answered; }

  // It is passed over for a while; and for good after bad input, or after a few other faults.
  void blame(Agent agent, const Outcome& fault);
  // The last such fault, once they have left the job no agent that suits it.
  std::optional<Outcome> final_fault() const;

  // Dials if need be, and puts the assignment before the first LAUNCH.
  void send(Agent agent, const wire::Note& note);

 private:
  struct Contact {
    wire::Registration facts;
    uint32_t slots = 1;  // For one worker.
    std::string misfit;  // Why it does not suit the job.
    bool is_listed = true;
    bool is_closing = false;
    std::unique_ptr<Channel> channel;
    bool has_answered = false;
    bool has_assignment = false;
    std::unique_ptr<io::Timer> hang_up;
    std::unique_ptr<io::Timer> shunned;
    Duration shunned_for{};
    Time shunned_at{};
    uint32_t faults = 0;
  };

  coord::Task<> follow_directory();
  void take_stock(const Directory::Agents& listed);
  Contact appraise(const wire::Registration& facts) const;
  void dial(Agent agent);
  void hear(Agent agent, const wire::Note& note);
  void lose(Agent agent, const std::string& fate);
  void shun(Contact& contact, const std::string& cause);
  static void disconnect(Contact& contact);

  io::UvLoop& loop_;
  const JobRequest& request_;
  const JobOptions& options_;
  const std::string job_;
  const std::string assignment_;
  Hooks hooks_;
  Directory directory_;
  std::map<Agent, Contact> contacts_;
  Agent last_agent_ = 0;
  bool has_read_ = false;
  std::string last_loss_;
  std::optional<Outcome> last_fault_;
  coord::Signal stale_{loop_};
  std::optional<coord::Fiber> follower_;
};

}  // namespace bsp::deploy::pool
