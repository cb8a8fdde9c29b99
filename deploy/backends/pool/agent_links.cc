#include "deploy/backends/pool/agent_links.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "io/base/crypto.h"
#include "runtime/watch/text.h"

namespace bsp::deploy::pool {
namespace {

using wire::PoolMessage;

constexpr size_t kSampleForEachWorker = 8;  // As many as the prober asks before its first alarm.
constexpr Duration kSampleServesFor = 40ms;
constexpr Duration kIdleLimit = 2s;
constexpr Duration kFirstBackoff = 500ms;
constexpr Duration kLongestBackoff = 8s;
constexpr Duration kFaultsExpireAfter = 10min;
constexpr uint32_t kMostFaults = 3;
// Each shows the agent that the launcher is alive, however slow the link.
constexpr size_t kPieceBytes = size_t{256} << 10;

uint64_t divide_up(uint64_t wanted, uint64_t each) {
  return wanted == 0 ? 1 : (wanted - 1) / std::max<uint64_t>(each, 1) + 1;
}

}  // namespace

AgentLinks::AgentLinks(io::UvLoop& loop, const JobRequest& request, const JobOptions& options,
                       const wire::WorkerSetup& setup, Hooks hooks)
    : loop_(loop),
      request_(request),
      options_(options),
      job_(setup.job()),
      setup_(setup.SerializeAsString()),
      hooks_(std::move(hooks)),
      registry_(loop, options.access) {
  registry_watch_.emplace(follow_registry(), [this](const std::exception_ptr& thrown) {
    hooks_.failed(to_error(thrown));
  });
}

coord::Task<> AgentLinks::follow_registry() {
  // To read a whole large pool would take as long as the rest of a job's start.
  const size_t sample = kSampleForEachWorker * std::max(request_.workers, 1U);
  Registry::Agents listed;
  co_await registry_.read(&listed, nullptr, sample);
  update_agents(listed);
  if (!capacities().empty()) co_await coord::sleep(loop_, kSampleServesFor);
  for (;;) {
    co_await registry_.read(&listed, &stale_);
    has_read_ = true;
    update_agents(listed);
    co_await stale_.wait();
  }
}

void AgentLinks::update_agents(const Registry::Agents& listed) {
  std::set<std::string> known;
  for (auto& [agent, link] : links_) {
    link.is_listed = listed.contains(link.registration.id());
    known.insert(link.registration.id());
  }
  // One whose session has expired may still have our workers.
  std::erase_if(links_,
                [](const auto& each) { return !each.second.is_listed && !each.second.channel; });
  for (const auto& [id, registration] : listed) {
    if (!known.contains(id)) links_.emplace(++last_agent_, link_to(registration));
  }
  hooks_.changed();
}

AgentLinks::Link AgentLinks::link_to(const wire::Registration& registration) const {
  const runtime::ProcessOptions& worker = request_.process;
  const uint64_t for_threads = divide_up(worker.threads, registration.slot_threads());
  const uint64_t for_memory = divide_up(worker.memory, registration.slot_memory());
  Link link{registration, static_cast<uint32_t>(std::max(for_threads, for_memory))};
  if (for_threads > registration.slots())
    link.why_unsuitable = fmt::format("has no room for --threads {}", worker.threads);
  if (for_memory > registration.slots())
    link.why_unsuitable = "has no room for --memory " + watch::size_text(worker.memory);
  for (const std::string& label : options_.labels) {
    if (std::ranges::count(registration.labels(), label) == 0)
      link.why_unsuitable = "lacks the label " + label;
  }
  if (registration.protocol() != kProtocol) {
    link.why_unsuitable =
        fmt::format("speaks protocol {}, and this bsp-run {}", registration.protocol(), kProtocol);
  }
  return link;
}

std::map<AgentLinks::Agent, uint32_t> AgentLinks::capacities() const {
  std::map<Agent, uint32_t> capacities;
  for (const auto& [agent, link] : links_) {
    if (link.is_listed && link.why_unsuitable.empty() && !link.is_closing && !link.backoff)
      capacities[agent] = link.registration.slots() / link.slots;
  }
  return capacities;
}

std::string AgentLinks::why_no_agent() const {
  const Access& pool = options_.access;
  if (!has_read_) return fmt::format("ZooKeeper at {} does not answer", pool.zk);
  if (links_.empty())
    return fmt::format("pool {} has no agents at {}; `bsp-run pool` starts one", pool.name,
                       pool.zk);
  const auto suits = [](const auto& each) { return each.second.why_unsuitable.empty(); };
  if (std::ranges::any_of(links_, suits)) {
    return fmt::format("no agent of pool {} answers{}{}", pool.name, last_loss_.empty() ? "" : ": ",
                       last_loss_);
  }
  const Link& first = links_.begin()->second;
  return fmt::format("no agent of pool {} suits the job: {} {}", pool.name,
                     name_of(first.registration), first.why_unsuitable);
}

void AgentLinks::record_fault(Agent agent, const Outcome& fault) {
  Link& link = links_.at(agent);
  // Several workers may meet the same fault at once.
  const bool is_news = !link.backoff;
  if (is_news) back_off(link, "has failed: " + fault.message);
  if (fault.status != Status::kBadInput && (!is_news || ++link.faults < kMostFaults)) return;
  link.why_unsuitable = "has failed: " + fault.message;
  last_fault_ = {fault.status, fmt::format("no agent can run the job; {} {}",
                                           name_of(link.registration), link.why_unsuitable)};
}

std::optional<Outcome> AgentLinks::final_fault() const {
  if (!last_fault_ || !has_read_ || links_.empty()) return std::nullopt;
  const auto suits = [](const auto& each) { return each.second.why_unsuitable.empty(); };
  return std::ranges::any_of(links_, suits) ? std::nullopt : last_fault_;
}

void AgentLinks::send(Agent agent, const PoolMessage& message) {
  Link& link = links_.at(agent);
  if (!link.channel && message.kind() != PoolMessage::RESERVE) return;
  if (!link.channel) dial(agent);
  if (message.kind() == PoolMessage::LAUNCH && !std::exchange(link.has_assignment, true)) {
    const std::string sealed = io::encrypt(setup_, registry_.setup_key(link.registration.id()));
    for (size_t at = 0; at < sealed.size(); at += kPieceBytes)
      link.channel->send(
          message_of(PoolMessage::ASSIGN, 0, 0, std::string_view(sealed).substr(at, kPieceBytes)));
  }
  link.channel->send(message);
  if (message.kind() == PoolMessage::CANCEL) link.hang_up->start(kIdleLimit);
}

void AgentLinks::dial(Agent agent) {
  Link& link = links_.at(agent);
  const Duration timeout(request_.settings.peer_timeout_us());
  link.channel =
      Channel::dial(loop_, registry_, link.registration, timeout,
                    {[this, agent](const PoolMessage& message) { on_message(agent, message); },
                     [this, agent](const std::string& cause) { lose(agent, cause); }});
  link.hang_up = loop_.timer([this, agent, &link] {
    if (!hooks_.is_in_use(agent)) disconnect(link);
  });
  PoolMessage hello = message_of(PoolMessage::HELLO);
  wire::Caller& caller = *hello.mutable_caller();
  caller.set_protocol(kProtocol);
  caller.set_job(job_);
  caller.set_user(options_.user);
  caller.set_priority(options_.priority);
  caller.set_slots(link.slots);
  caller.set_beat_us((timeout / 4).count());
  link.channel->send(hello);
}

void AgentLinks::on_message(Agent agent, const PoolMessage& message) {
  Link& link = links_.at(agent);
  if (message.kind() == PoolMessage::REFUSAL) {
    if (message.number() != 0) record_fault(agent, {Status::kUnavailable, "it " + message.bytes()});
    return lose(agent, message.bytes());
  }
  if (message.kind() == PoolMessage::WELCOME) {
    link.channel->send_heartbeats_every(Duration(message.number()));
    link.has_answered = true;
    return hooks_.changed();
  }
  if (message.kind() == PoolMessage::CLOSING) {
    link.is_closing = true;
    hooks_.changed();
  }

  if (message.kind() == PoolMessage::ENDED) link.hang_up->start(kIdleLimit);
  hooks_.message(agent, message);
}

void AgentLinks::lose(Agent agent, const std::string& cause) {
  Link& link = links_.at(agent);
  disconnect(link);
  back_off(link, cause);
  hooks_.changed();
  hooks_.lost(agent, cause);
}

// It may be dead, or only cut off for a while: ZooKeeper is asked again before it is.
void AgentLinks::back_off(Link& link, const std::string& cause) {
  last_loss_ = fmt::format("{} {}", name_of(link.registration), cause);
  if (loop_.now() - std::exchange(link.backoff_began, loop_.now()) > kFaultsExpireAfter) {
    link.backoff_delay = {};
    link.faults = 0;
  }
  link.backoff_delay = std::clamp(2 * link.backoff_delay, kFirstBackoff, kLongestBackoff);
  link.backoff = loop_.timer([this, &link] {
    link.backoff.reset();
    stale_.notify();
  });
  link.backoff->start(link.backoff_delay);
}

void AgentLinks::disconnect(Link& link) {
  link.channel.reset();
  link.hang_up.reset();
  link.has_answered = link.has_assignment = false;
}

}  // namespace bsp::deploy::pool
