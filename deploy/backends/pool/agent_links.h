#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/pool/prober.h"
#include "deploy/backends/pool/backend.h"
#include "deploy/backends/pool/channel.h"

namespace bsp::deploy::pool {

// The agents as one job knows them: which suit it, and its channels to those that it uses.
class AgentLinks {
 public:
  using Agent = coord::Prober::Agent;

  struct Hooks {
    // What capacities() gives has changed, or an agent has answered for the first time.
    io::Callback changed;
    std::function<void(Agent, const wire::PoolMessage&)> message;
    // All that the job had there is gone. `cause` is like "hung up".
    std::function<void(Agent, const std::string& cause)> lost;
    std::function<bool(Agent)> is_in_use;
    std::function<void(const Error&)> failed;
  };

  AgentLinks(io::UvLoop& loop, const JobRequest& request, const JobOptions& options,
             const wire::WorkerSetup& setup, Hooks hooks);

  // For each agent that is worth asking, how many of the job's workers it has room for.
  std::map<Agent, uint32_t> capacities() const;
  // For when there is none, or none has answered.
  std::string why_no_agent() const;
  const wire::Registration& registration(Agent agent) const {
    return links_.at(agent).registration;
  }
  bool has_answered(Agent agent) const { return links_.at(agent).has_answered; }

  // It is passed over for a while; and for good after bad input, or after a few other faults.
  void record_fault(Agent agent, const Outcome& fault);
  // The last such fault, once they have left the job no agent that suits it.
  std::optional<Outcome> final_fault() const;

  // Dials if need be, and puts the setup before the first LAUNCH.
  void send(Agent agent, const wire::PoolMessage& message);

 private:
  struct Link {
    wire::Registration registration;
    uint32_t slots = 1;  // For one worker.
    std::string why_unsuitable;
    bool is_listed = true;
    bool is_closing = false;
    std::unique_ptr<Channel> channel;
    bool has_answered = false;
    bool has_assignment = false;
    std::unique_ptr<io::Timer> hang_up;
    std::unique_ptr<io::Timer> backoff;
    Duration backoff_delay{};
    Time backoff_began{};
    uint32_t faults = 0;
  };

  coord::Task<> follow_registry();
  void update_agents(const Registry::Agents& listed);
  Link link_to(const wire::Registration& registration) const;
  void dial(Agent agent);
  void on_message(Agent agent, const wire::PoolMessage& message);
  void lose(Agent agent, const std::string& cause);
  void back_off(Link& link, const std::string& cause);
  static void disconnect(Link& link);

  io::UvLoop& loop_;
  const JobRequest& request_;
  const JobOptions& options_;
  const std::string job_;
  const std::string setup_;
  Hooks hooks_;
  Registry registry_;
  std::map<Agent, Link> links_;
  Agent last_agent_ = 0;
  bool has_read_ = false;
  std::string last_loss_;
  std::optional<Outcome> last_fault_;
  coord::Signal stale_{loop_};
  std::optional<coord::Fiber> registry_watch_;
};

}  // namespace bsp::deploy::pool
