
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "coordinator/store/rules.h"
#include "deploy/cli/commands.h"
#include "deploy/job/job.h"
#include "proto/store.pb.h"

namespace bsp::deploy {
namespace {

using Request = proto::StoreRequest;

constexpr size_t kMany = SIZE_MAX;
constexpr Duration kDefaultWait = 60s;

struct Verb {
  std::string_view name;
  Request::Kind kind;
  std::string_view operands;
  size_t least;
  size_t most;
};

constexpr Verb kVerbs[] = {
    {"get", Request::GET, "KEY...", 1, kMany},
    {"set", Request::SET, "KEY VALUE [KEY VALUE]...", 2, kMany},
    {"add", Request::ADD, "KEY AMOUNT", 2, 2},
    {"append", Request::APPEND, "KEY VALUE", 2, 2},
    {"compare-set", Request::COMPARE_SET, "KEY EXPECTED DESIRED", 3, 3},
    {"delete", Request::DELETE, "KEY", 1, 1},
    {"check", Request::CHECK, "KEY...", 1, kMany},
    {"wait", Request::WAIT, "KEY...", 1, kMany},
    {"count", Request::COUNT, "", 0, 0},
    {"list", Request::LIST, "[PREFIX]", 0, 1},
};

const Verb& verb_named(const std::string& name) {
  const Verb* verb = std::ranges::find(kVerbs, name, &Verb::name);
  if (verb != std::end(kVerbs)) return *verb;
  std::string usage = fmt::format("the store cannot '{}'; after the job comes one of:", name);
  for (const Verb& each : kVerbs) usage += fmt::format("\n  {} {}", each.name, each.operands);
  refuse(usage);
}

int64_t parse_amount(std::string_view text) {
  int64_t amount = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (read.ec == std::errc() && read.ptr == text.data() + text.size()) return amount;
  refuse("cannot add {:?}: it is no 64-bit integer", text);
}

std::string read_value() {
  std::string value(coord::store::kLargestValue + 1, '\0');
  value.resize(std::fread(value.data(), 1, value.size(), stdin));
  if (value.size() <= coord::store::kLargestValue) return value;
  refuse("--stdin: the store takes at most {} bytes in a value", coord::store::kLargestValue);
}

Request request_of(const Verb& verb, const Arguments& operands) {
  if (operands.size() < verb.least || operands.size() > verb.most ||
      (verb.kind == Request::SET && operands.size() % 2 != 0)) {
    refuse("usage: bsp-run store JOB {} {}", verb.name, verb.operands);
  }
  Request request;
  request.set_kind(verb.kind);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (verb.kind >= Request::DELETE || (verb.kind == Request::SET ? i % 2 == 0 : i == 0)) {
      request.add_keys(operands[i]);
    } else if (verb.kind == Request::ADD) {
      request.set_amount(parse_amount(operands[i]));
    } else {
      request.add_values(operands[i]);
    }
  }
  if (verb.kind == Request::LIST && operands.empty()) request.add_keys("");
  return request;
}

// A pipe gets a single value exactly. Otherwise each has a line, quoted if it is not plain text.
void print(const proto::StoreAnswer& answer, bool is_single) {
  for (const std::string& value : answer.values()) {
    const std::string quoted = fmt::format("{:?}", value);
    const bool is_plain = !value.starts_with('"') &&
                          quoted.size() == value.size() + 2 + std::ranges::count(value, '"') +
                                               std::ranges::count(value, '\\');
    const bool is_raw = is_single && isatty(STDOUT_FILENO) == 0;
    const std::string text = is_raw ? value : (is_plain ? value : quoted) + "\n";
    std::fwrite(text.data(), 1, text.size(), stdout);
  }
}

}  // namespace

Outcome use_store(const Arguments& arguments) {
  std::optional<Duration> timeout;
  bool reads_stdin = false;
  const JobArguments given("store", arguments, 2, kMany, [&](Options& options) {
    options.time("timeout", "How long to wait for absent keys (default: 60s for wait, 0 for get)",
                 {}, [&](Duration time) { timeout = time; });
    options.toggle("stdin", "Take the last value from standard input", reads_stdin);
  });
  const Verb& verb = verb_named(given.operands[1]);
  Arguments operands(given.operands.begin() + 2, given.operands.end());
  if (reads_stdin) operands.push_back(read_value());
  Request request = request_of(verb, operands);
  if (verb.kind == Request::GET || verb.kind == Request::WAIT) {
    request.set_timeout_us(
        timeout.value_or(verb.kind == Request::WAIT ? kDefaultWait : Duration()).count());
  }

  const proto::StoreAnswer answer = given.job().call_store(request);
  if (answer.has_error()) return {static_cast<Status>(answer.status()), answer.error()};
  print(answer, /*is_single=*/verb.kind != Request::LIST && answer.values_size() == 1);
  if (verb.kind == Request::ADD || verb.kind == Request::COUNT)
    return {Status::kDone, fmt::format("{}\n", answer.number())};
  if (answer.number() != 0) return {};
  if (verb.kind == Request::COMPARE_SET)
    return {Status::kFailed, fmt::format("{:?} does not hold what was expected", operands[0])};
  if (verb.kind == Request::DELETE || (verb.kind == Request::CHECK && operands.size() == 1))
    return {Status::kFailed, coord::store::describe_absence(operands[0], {})};
  if (verb.kind == Request::CHECK) return {Status::kFailed, "the store lacks some of those keys"};
  return {};
}

}  // namespace bsp::deploy
