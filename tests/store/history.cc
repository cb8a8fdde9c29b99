#include "tests/store/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "bsp/random.h"
#include "io/base/error.h"

namespace bsp::test {
namespace {

using Request = proto::StoreRequest;
using Contents = std::map<std::string, std::string>;

constexpr size_t kCalls = 48;

Request draw_request(Random& random, const std::string& prefix, bool is_alone) {
  const auto key = [&] { return prefix + std::to_string(random.below(3)); };
  const auto value = [&] {
    return std::string(random.below(4) == 0 ? 0 : 1, '1' + random.below(3));
  };
  constexpr Request::Kind kKinds[] = {Request::SET,    Request::ADD,         Request::ADD,
                                      Request::APPEND, Request::COMPARE_SET, Request::DELETE,
                                      Request::GET,    Request::GET,         Request::WAIT,
                                      Request::CHECK,  Request::LIST};
  Request request;
  request.set_kind(kKinds[random.below(std::size(kKinds))]);
  request.add_keys(request.kind() == Request::LIST ? prefix : key());
  request.set_amount(static_cast<int64_t>(random.below(9)) + 1);
  const bool reads_keys = request.kind() >= Request::GET && request.kind() <= Request::CHECK;
  // A pipeline keeps its order only among calls that never go round again.
  if ((request.kind() == Request::SET || (reads_keys && is_alone)) && random.below(3) > 0)
    request.add_keys(key());
  if (reads_keys && is_alone && random.below(4) == 0) request.set_timeout_us(5000);
  int values = request.kind() == Request::SET ? request.keys_size() : 0;
  if (request.kind() == Request::APPEND) values = 1;
  if (request.kind() == Request::COMPARE_SET) values = 2;
  for (; values > 0; --values) request.add_values(value());
  return request;
}

// The store's rules once more, as plainly as can be. True if the answer is right.
bool fits(const Operation& operation, Contents& contents) {
  const Request& request = operation.request;
  const proto::StoreAnswer& answer = operation.answer;
  const std::string& key = request.keys(0);
  const bool has_all = std::ranges::all_of(
      request.keys(), [&](const auto& each) { return contents.contains(each); });
  int64_t number = 0;
  std::vector<std::string> values;
  switch (request.kind()) {
    case Request::SET:
      for (int i = 0; i < request.keys_size(); ++i) contents[request.keys(i)] = request.values(i);
      break;
    case Request::ADD:
      number = std::stoll("0" + contents[key]) + request.amount();
      contents[key] = std::to_string(number);
      break;
    case Request::APPEND:
      contents[key] += request.values(0);
      break;
    case Request::COMPARE_SET:
      number = (has_all ? contents[key] : "") == request.values(0) ? 1 : 0;
      if (number == 1) contents[key] = request.values(1);
      values = {contents.contains(key) ? contents[key] : request.values(0)};
      break;
    case Request::DELETE:
      number = static_cast<int64_t>(contents.erase(key));
      break;
    case Request::GET:
    case Request::WAIT:
      if (!has_all) return answer.timed_out();
      for (const std::string& each : request.keys()) values.push_back(contents[each]);
      if (request.kind() == Request::WAIT) values.clear();
      break;
    case Request::CHECK:
      number = has_all ? 1 : 0;
      break;
    default:
      for (const auto& [name, value] : contents) values.push_back(name);
  }
  return !answer.has_error() && answer.number() == number &&
         std::ranges::equal(answer.values(), values);
}

// Wing and Gong's search, which remembers where it has been.
class Search {
 public:
  explicit Search(const History& history) : history_(history) {}

  bool completes(uint64_t placed, const Contents& contents) {
    if (!seen_.emplace(placed, contents).second) return false;
    const auto is_placed = [placed](size_t i) { return (placed >> i & 1) != 0; };
    uint64_t first_end = UINT64_MAX;
    for (size_t i = 0; i < history_.size(); ++i) {
      if (!is_placed(i)) first_end = std::min(first_end, history_[i].ended);
    }
    for (size_t i = 0; i < history_.size(); ++i) {
      if (is_placed(i) || history_[i].began > first_end) continue;
      if (history_[i].follows_previous && !is_placed(i - 1)) continue;
      Contents next = contents;
      if (fits(history_[i], next) && completes(placed | uint64_t{1} << i, next)) return true;
    }
    return first_end == UINT64_MAX;
  }

 private:
  const History& history_;
  std::set<std::pair<uint64_t, Contents>> seen_;
};

}  // namespace

History race(const Clients& clients, uint64_t seed, const std::function<void()>& turn) {
  Random random(seed, 0, 0);
  History history;
  uint64_t clock = 0;
  // Two callers for the first client, whose calls therefore meet in its queue.
  std::vector<bool> is_busy(clients.size() + 1);
  while (history.size() < kCalls || std::ranges::count(is_busy, true) > 0) {
    const auto idle = std::ranges::find(is_busy, false);
    if (idle == is_busy.end() || history.size() >= kCalls) {
      turn();
      continue;
    }
    const size_t first = history.size();
    std::vector<Request> requests(random.below(4) == 0 ? 2 + random.below(3) : 1);
    for (Request& request : requests) {
      request = draw_request(random, fmt::format("{}/", seed), requests.size() == 1);
      history.push_back({request, {}, clock, 0, history.size() > first});
    }
    ++clock;
    *idle = true;
    const auto done = [&, first, idle](const coord::store::ZooKeeperStore::Answers& answers) {
      for (size_t i = 0; i < answers.size(); ++i) {
        history[first + i].answer = answers[i];
        history[first + i].ended = clock;
      }
      ++clock;
      *idle = false;
    };
    clients[(idle - is_busy.begin()) % clients.size()]->submit(requests, done);
  }
  return history;
}

bool is_linearisable(const History& history) {
  BSP_CHECK(history.size() <= 64);
  return Search(history).completes(0, {});
}

std::string to_text(const History& history) {
  std::string text;
  for (const auto& [request, answer, began, ended, follows_previous] : history) {
    text += fmt::format("{}-{} {} [{}] [{}] {} -> {} [{}] {}\n", began, ended,
                        Request::Kind_Name(request.kind()), fmt::join(request.keys(), ","),
                        fmt::join(request.values(), ","), request.amount(), answer.number(),
                        fmt::join(answer.values(), ","), answer.error());
  }
  return text;
}

}  // namespace bsp::test
