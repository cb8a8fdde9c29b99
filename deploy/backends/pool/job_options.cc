#include "deploy/backends/pool/job_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "deploy/job/option_values.h"
#include "deploy/process/shell.h"

namespace bsp::deploy {

namespace pool {
namespace {

constexpr size_t kLongestWord = 63;
constexpr int32_t kMostPriority = 1000;

std::string parse_word(const std::string& text, std::string_view signs) {
  const auto is_allowed = [signs](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || signs.find(c) != signs.npos;
  };
  if (!text.empty() && text.size() <= kLongestWord && text[0] != '.' &&
      std::ranges::all_of(text, is_allowed))
    return text;
  throw std::invalid_argument(
      fmt::format("'{}' is not up to {} letters, digits and signs of {}, with no dot first", text,
                  kLongestWord, signs));
}

int32_t parse_priority(std::string_view text) {
  int32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end() && -kMostPriority <= value &&
      value <= kMostPriority)
    return value;
  throw std::invalid_argument(
      fmt::format("'{0}' is not a whole number from -{1} to {1}", text, kMostPriority));
}

}  // namespace

std::string parse_name(const std::string& text) { return parse_word(text, "-_.@"); }

std::string parse_label(const std::string& text) { return parse_word(text, "-_./="); }

JobOptions JobOptions::parse(const BackendSettings& settings, const std::string& zk,
                             const std::string& secret_file) {
  JobOptions options{.access = {.zk = zk, .secret_file = secret_file},
                     .user = user_name().substr(0, kLongestWord)};
  for (const auto& [name, value] : settings) {
    try {
      if (name == "pool") options.access.name = parse_name(value);
      if (name == "pool-secret") options.access.secret_file = parse_path(value);
      if (name == "pool-label") options.labels.push_back(parse_label(value));
      if (name == "pool-user") options.user = parse_name(value);
      if (name == "priority") options.priority = parse_priority(value);
      if (name == "queue-timeout") options.queue_timeout = parse_time(value, 1ms);
    } catch (const std::invalid_argument& error) {
      refuse("--{}: {}", name, error.what());
    }
    if (name != "env") continue;
    const auto [variable, text] = parse_variable(value);
    options.environment[variable] = text;
  }
  if (zk.empty()) refuse("--on pool needs --zk, the pool's ZooKeeper");
  if (options.access.secret_file.empty())
    refuse("--on pool needs --pool-secret, the file that its agents have");
  io::Secret::read(options.access.secret_file);
  return options;
}

}  // namespace pool
}  // namespace bsp::deploy
