#include "deploy/backends/pool/backend.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "deploy/backends/pool/channel.h"
#include "deploy/console/screen.h"
#include "runtime/watch/text.h"

namespace bsp::deploy::pool {
namespace {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

constexpr Duration kZooKeeperLimit = 10s;
constexpr Duration kAnswerLimit = 3s;

struct Answer {
  wire::Registration agent;
  std::string error;  // Why it has not answered.
  std::vector<wire::Entry> holding;
  std::vector<wire::Entry> queue;

  uint32_t used() const {
    uint32_t slots = 0;
    for (const wire::Entry& entry : holding) slots += entry.caller().slots();
    return slots;
  }
};

coord::Task<> inspect_agents(io::UvLoop& loop, const Access& access, Registry& registry,
                             std::vector<Answer>* answers) {
  Registry::Agents agents;
  const bool has_pool = co_await registry.read(&agents);
  if (!has_pool) refuse("there is no pool {} at {}", access.name, access.zk);
  for (const auto& [id, agent] : agents) answers->push_back({agent});
  std::ranges::sort(*answers, {}, [](const Answer& answer) { return name_of(answer.agent); });
  coord::Signal done(loop);
  std::map<Answer*, std::unique_ptr<Channel>> open;
  for (Answer& answer : *answers) {
    const auto settle = [&open, &done, &answer](const std::string& error) {
      answer.error = error;
      if (open.size() == 1) done.notify();
      open.erase(&answer);
    };
    const auto on_report = [settle, &answer](const wire::PoolMessage& message) {
      if (message.kind() != wire::PoolMessage::REPORT) return;
      for (const wire::Entry& entry : message.entries())
        (entry.state() == "queued" ? answer.queue : answer.holding).push_back(entry);
      settle("");
    };
    if (answer.agent.protocol() != kProtocol) {
      answer.error = fmt::format("speaks protocol {}", answer.agent.protocol());
      continue;
    }
    open[&answer] = Channel::dial(loop, registry, answer.agent, kAnswerLimit, {on_report, settle});
    open[&answer]->send(message_of(wire::PoolMessage::INSPECT));
  }
  if (!open.empty()) co_await done.wait();
}

Json json_of(const std::vector<wire::Entry>& entries) {
  Json list = Json::array();
  for (const wire::Entry& entry : entries) {
    Json& object = list.emplace_back();
    object["job"] = entry.caller().job();
    object["user"] = entry.caller().user();
    object["priority"] = entry.caller().priority();
    object["slots"] = entry.caller().slots();
    object["state"] = entry.state();
    object["seconds"] = to_seconds(Duration(entry.age_us()));
    if (entry.has_pid()) object["pid"] = entry.pid();
  }
  return list;
}

std::string as_json(const std::string& pool, const std::vector<Answer>& answers) {
  Json all{{"pool", pool}, {"agents", Json::array()}};
  for (const Answer& answer : answers) {
    const wire::Registration& agent = answer.agent;
    Json& object = all["agents"].emplace_back();
    object["agent"] = name_of(agent);
    object["address"] = agent.address();
    object["pid"] = agent.pid();
    object["cores"] = agent.cores();
    object["memory_bytes"] = agent.memory();
    object["slots"] = agent.slots();
    object["policy"] = agent.policy();
    object["labels"] = Row(agent.labels().begin(), agent.labels().end());
    if (!answer.error.empty()) {
      object["trouble"] = answer.error;
      continue;
    }
    object["free"] = agent.slots() - answer.used();
    object["workers"] = json_of(answer.holding);
    object["queue"] = json_of(answer.queue);
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

// The first row is the heading.
void add_table(Lines& lines, const std::vector<Row>& rows) {
  if (rows.size() == 1) return;
  lines.emplace_back();
  Line::Tone tone = Line::Tone::kFaint;
  for (const std::string& text : watch::in_columns(rows))
    lines.push_back({text, std::exchange(tone, Line::Tone::kPlain)});
}

std::string as_text(const std::string& pool, const std::vector<Answer>& answers) {
  std::vector<Row> agents{{"agent", "cores", "memory", "in use", "queued", "policy", "labels", ""}};
  std::vector<Row> entries{{"agent", "job", "user", "priority", "slots", "state", "for"}};
  uint32_t slots = 0;
  uint32_t used = 0;
  size_t queued = 0;
  for (const Answer& answer : answers) {
    const wire::Registration& agent = answer.agent;
    const bool is_known = answer.error.empty();
    slots += is_known ? agent.slots() : 0;
    used += answer.used();
    queued += answer.queue.size();
    agents.push_back({name_of(agent), std::to_string(agent.cores()),
                      watch::size_text(agent.memory()),
                      is_known ? fmt::format("{} of {}", answer.used(), agent.slots()) : "",
                      is_known ? std::to_string(answer.queue.size()) : "", agent.policy(),
                      fmt::to_string(fmt::join(agent.labels(), ",")), answer.error});
    for (const auto* list : {&answer.holding, &answer.queue}) {
      for (const wire::Entry& entry : *list) {
        const wire::Caller& caller = entry.caller();
        entries.push_back({name_of(agent), caller.job(), caller.user(),
                           std::to_string(caller.priority()), std::to_string(caller.slots()),
                           entry.state(), watch::time_text(to_seconds(Duration(entry.age_us())))});
      }
    }
  }
  Lines lines{
      {fmt::format("pool {}: {}, {} of {} in use, {} queued", pool,
                   watch::count_text(answers.size(), "agent"), used,
                   watch::count_text(slots, "slot"), watch::count_text(queued, "reservation")),
       Line::Tone::kStrong}};
  add_table(lines, agents);
  add_table(lines, entries);
  return render(lines, STDOUT_FILENO);
}

}  // namespace

std::string describe_pool(const Access& access, bool wants_json) {
  io::UvLoop loop;
  Registry registry(loop, access);
  std::vector<Answer> answers;
  registry.client().run(inspect_agents(loop, access, registry, &answers), kZooKeeperLimit);
  return wants_json ? as_json(access.name, answers) : as_text(access.name, answers);
}

}  // namespace bsp::deploy::pool
