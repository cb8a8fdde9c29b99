#include "deploy/cli/help.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "deploy/cli/commands.h"
#include "deploy/process/shell.h"

namespace bsp::deploy {
namespace {

constexpr size_t kWidth = 100;
constexpr size_t kHelpColumn = 32;

const std::map<std::string, std::string> kAppExamples{
    {"allreduce", "--bytes 1MiB --steps 100 --workers 4 --output out"},
    {"components", "--input edges.txt --output components"},
    {"fm", "--input ratings.csv --label rating --ids user,item --holdout 0.1 --output factors"},
    {"gbdt", "--input train.csv --label clicked --holdout 0.1 --early-stopping 20 --output trees"},
    {"kmeans", "--input points.csv --k 8 --output clusters"},
    {"linreg", "--input houses.csv --label price --output fit"},
    {"logreg", "--input 'clicks/*.csv' --label clicked --output model --workers 4"},
    {"mlp", "--input train.csv --label clicked --holdout 0.1 --early-stopping 5 --output network"},
    {"pagerank", "--input edges.txt.gz --output ranks --workers 4"},
    {"predict", "--model model --input new.csv --carry id --output scores"},
    {"sssp", "--input roads.txt --undirected --source 1 --output distances"},
    {"stats", "--input data.csv --output summary"},
};

// Any other app's example is the shortest command that it accepts.
std::string example_for_app(const std::string& app, const OptionTable& table) {
  if (kAppExamples.contains(app)) return kAppExamples.at(app);
  const std::map<std::string, std::string> samples{{"input", "data.csv"}, {"output", "out"}};
  std::string example;
  for (const OptionTable::Row& row : table.rows) {
    if (!row.is_required) continue;
    example += fmt::format("{}--{} {}", example.empty() ? "" : " ", row.name,
                           samples.contains(row.name) ? samples.at(row.name) : row.value_name);
  }
  return example;
}

std::string trimmed(std::string text) { return text.erase(text.find_last_not_of(' ') + 1); }

std::string two_columns(const std::string& left, std::string_view right) {
  std::string text;
  std::string line = "  " + left;
  const auto end_line = [&] { text += std::exchange(line, "") + "\n"; };
  if (line.size() + 2 > kHelpColumn) end_line();
  std::istringstream words{std::string(right)};
  for (std::string word; words >> word;) {
    if (line.size() + 1 + word.size() > kWidth) end_line();
    line.resize(std::max(line.size() + 1, kHelpColumn), ' ');
    line += word;
  }
  if (!line.empty()) end_line();
  return text;
}

std::string groups_of(const OptionTable& table) {
  std::vector<std::string> titles;
  std::map<std::string, std::string> bodies;
  for (const OptionTable::Row& row : table.rows) {
    if (!bodies.contains(row.group)) titles.push_back(row.group);
    bodies[row.group] += two_columns(trimmed("--" + row.name + " " + row.value_name), row.help);
  }
  std::string text;
  for (const std::string& title : titles) text += fmt::format("\n{}:\n{}", title, bodies[title]);
  return text;
}

// Options stand before a `--`, and otherwise last.
std::string usage_of(const Subcommand& command, bool has_options) {
  const std::string operands(command.operands);
  if (!has_options) return trimmed(operands.empty() ? "" : " " + operands);
  if (operands.starts_with("--")) return " [OPTIONS] " + operands;
  return trimmed(" " + operands) + " [OPTIONS]";
}

}  // namespace

std::string list_members(const detail::Traits& traits) {
  std::string found;
  std::string others;
  for (const auto& [name, is_found] : traits.members) {
    std::string& list = is_found ? found : others;
    list.append(list.empty() ? "" : ", ").append(name);
  }
  return two_columns("Optional members found:", found.empty() ? "none" : found) +
         two_columns("Not found:", others.empty() ? "none" : others);
}

std::string describe_app(const std::string& word, const detail::Traits& traits) {
  if (word == traits.name) return std::string(traits.description);
  std::string members = list_members(traits);
  members.pop_back();
  return fmt::format("{}\n\n{}", traits.description, members);
}

std::string overview() {
  std::string text =
      "bsp-run runs iterative jobs that survive the death of any process.\n\nUsage:\n";
  text += two_columns("bsp-run APP [OPTIONS]",
                      "Run, resume or attach to a job. APP is a name or ./libmine.so");
  for (const Subcommand& command : subcommands()) {
    if (command.summary.empty()) continue;
    text += two_columns(fmt::format("bsp-run {}{}", command.name, usage_of(command, false)),
                        command.summary);
  }
  return text + "  bsp-run --version\n\nExample:\n  bsp-run logreg " + kAppExamples.at("logreg") +
         "\n";
}

std::string help_of(const std::string& word, const OptionTable& table) {
  const Subcommand* command = subcommand_named(word);
  const bool takes_app = command != nullptr && command->operands.starts_with("APP");
  const std::string usage =
      command == nullptr ? " [OPTIONS]" : usage_of(*command, takes_app || !table.rows.empty());
  const std::string example =
      command == nullptr ? example_for_app(word, table) : std::string(command->example);
  std::string options = groups_of(table);
  if (takes_app && options.empty()) options = "\nThe options are those of `bsp-run APP --help`.\n";
  return fmt::format("{}\n\nUsage: bsp-run {}{}\n{}\nExample:\n  {}\n",
                     command == nullptr ? table.description : command->summary, shell_word(word),
                     usage, options, trimmed("bsp-run " + shell_word(word) + " " + example));
}

OptionTable options_of(const Arguments& words) {
  Arguments arguments(words.begin() + 1, words.end());
  arguments.emplace_back("--help");
  try {
    run_command(words[0], arguments);
  } catch (const OptionTable& table) {
    return table;
  }
  return {};
}

}  // namespace bsp::deploy
