// Completion in bash, zsh and fish. The scripts in shells/ know nothing of the commands: they ask
// `bsp-run complete`, which reads the tables that the commands themselves parse with.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "deploy/cli/bash_script.h"
#include "deploy/cli/commands.h"
#include "deploy/cli/fish_script.h"
#include "deploy/cli/help.h"
#include "deploy/cli/zsh_script.h"
#include "deploy/job/apps.h"
#include "deploy/job/job_folder.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {
namespace {

Arguments split(std::string_view text, char separator) {
  Arguments parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// The candidates for one word.
class Candidates {
 public:
  explicit Candidates(std::string typed) : typed_(std::move(typed)) {}

  // For --name=VALUE: what comes before each candidate.
  void put_after(std::string prefix) { prefix_ = std::move(prefix); }

  void add(std::string_view value, std::string_view description = "") {
    const std::string word = prefix_ + std::string(value);
    if (!word.starts_with(typed_)) return;
    std::string plain(description);
    std::ranges::replace_if(plain, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
    lines_ += fmt::format("{}\t{}\n", word, plain);
  }

  // `kind` is a value's name in the help, such as JOB or yes|no|FILE.
  void add_values(std::string_view kind) {
    for (std::string name : split(kind, '|')) {
      std::erase_if(name, [](char c) { return c == '[' || c == ']'; });
      if (name == "FILE" || name == "PATH") paths_ = "files";
      if (name == "DIR") paths_ = "folders";
      if (name == "JOB") add_jobs();
      if (name == "COMMAND") add_commands();
      if (name == "COMMAND" || name == "APP") add_apps();
      if (std::ranges::none_of(name, [](unsigned char c) { return std::isupper(c) != 0; }))
        add(name);
    }
  }

  std::string text() const { return paths_ + "\n" + lines_; }

 private:
  void add_jobs() {
    for (const JobFolder& folder : JobFolder::all()) {
      if (folder.has(runtime::kSpecFile) || folder.has(JobFolder::kCluster)) add(folder.job());
    }
  }

  void add_commands() {
    for (const Subcommand& command : subcommands()) {
      if (!command.summary.empty()) add(command.name, command.summary);
    }
  }

  void add_apps() {
    for (const auto& [name, path] : bundled_apps()) {
      if (name.starts_with(typed_))
        add(name, runtime::Plugin::load(path).app().traits().description);
    }
    // A plugin's path, unless the word is on its way to a name.
    if (lines_.empty()) paths_ = "files";
  }

  std::string typed_;
  std::string prefix_;
  std::string paths_ = "nothing";
  std::string lines_;
};

// The shells hand over words as they were typed.
std::string with_home(const std::string& word) {
  const char* home = std::getenv("HOME");
  return home != nullptr && word.starts_with("~/") ? home + word.substr(1) : word;
}

// Of the value that follows the word. Empty if none does.
std::string kind_in(const OptionTable& table, const std::string& word) {
  if (word == "--job") return "JOB";
  const auto row = std::ranges::find(table.rows, word, [](auto& each) { return "--" + each.name; });
  return row == table.rows.end() ? "" : row->value_name;
}

void add_arguments(Candidates& candidates, Arguments before, const std::string& typed) {
  const Subcommand* command = subcommand_named(before[0]);
  if (command != nullptr && command->operands.starts_with("APP")) {
    const OptionTable own = options_of({before[0]});
    size_t app = 1;
    while (app < before.size() && before[app].starts_with('-'))
      app += kind_in(own, before[app]).empty() ? 1 : 2;
    if (app < before.size()) {
      before.erase(before.begin(), before.begin() + app);
      command = nullptr;
    }
  }
  const OptionTable table = options_of({with_home(before[0])});
  const auto kind_of = [&](const std::string& word) { return kind_in(table, word); };
  if (const size_t equals = typed.find('='); typed.starts_with("--") && equals != typed.npos) {
    candidates.put_after(typed.substr(0, equals + 1));
    return candidates.add_values(kind_of(typed.substr(0, equals)));
  }
  const std::string awaited = kind_of(before.back());
  const bool is_passed_over = awaited.ends_with(']') && typed.starts_with('-');
  if (!awaited.empty() && !is_passed_over) return candidates.add_values(awaited);

  size_t given = 0;
  for (size_t i = 1; i < before.size(); ++i)
    given += !before[i].starts_with('-') && kind_of(before[i - 1]).empty() ? 1 : 0;
  const Arguments operands = command == nullptr ? Arguments() : split(command->operands, ' ');
  if (given < operands.size() && !typed.starts_with('-'))
    return candidates.add_values(operands[given]);
  for (const OptionTable::Row& row : table.rows) candidates.add("--" + row.name, row.help);
  candidates.add("--help", "Show the options, with an example");
}

}  // namespace

Outcome print_completion_script(const Arguments& arguments) {
  const std::string shell = parse_operands("completion", arguments, 1, 1)[0];
  parse_choice(shell, {"bash", "zsh", "fish"});
  return {Status::kDone, shell == "bash" ? kBashScript : shell == "zsh" ? kZshScript : kFishScript};
}

// `words` follow `bsp-run`, and the last is the one being typed. The answer's first line says what
// the shell is to add itself: `files`, `folders` or `nothing`. Each other line is a candidate, a
// tab and its description.
Outcome complete(const Arguments& words) {
  const std::string typed = words.empty() ? "" : words.back();
  Candidates candidates(typed);
  Arguments before(words.begin(), words.end() - (words.empty() ? 0 : 1));
  // After a steward's own options comes a job's command.
  if (const auto dashes = std::ranges::find(before, "--"); dashes != before.end()) {
    before.erase(before.begin(), dashes + 1);
    before.insert(before.begin(), "check");
  }
  if (!before.empty()) {
    add_arguments(candidates, before, typed);
  } else if (typed.starts_with('-')) {
    candidates.add("--help", "List the commands");
    candidates.add("--version", "Print the version");
  } else {
    candidates.add_values("COMMAND");
  }
  return {Status::kDone, candidates.text()};
}

}  // namespace bsp::deploy
