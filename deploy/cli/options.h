#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <concepts>
#include <functional>
#include <string>
#include <vector>

#include "deploy/job/option_values.h"

namespace bsp::deploy {

using Arguments = std::vector<std::string>;

// What parsing throws for --help. The help text and the shells' completion are both made from it.
struct OptionTable {
  struct Row {
    std::string group;
    std::string name;
    std::string value_name;  // Empty for a switch.
    std::string help;
    bool is_required = false;
  };

  std::string description;
  std::vector<Row> rows;
};

// The options of one command. Each is added to the current group of the help.
class Options {
 public:
  using Setter = std::function<void(const std::string&)>;
  using Option = CLI::Option*;
  // The setter gets a location as an absolute path or a URL.
  enum class Value { kText, kLocation };

  explicit Options(const std::string& name, const std::string& description = "");

  void group(std::string title) { group_ = std::move(title); }
  // The options that are added from now on go into `words` when they are given, each as a command
  // in another folder would have to say it. Null stops that.
  void record_in(Arguments* words) { record_ = words; }

  // These throw Error if the name is taken, or is none.
  Option add(const std::string& name, const std::string& value_name, const std::string& help,
             const Setter& set, Value kind = Value::kText);
  Option location(const std::string& name, const std::string& help, std::string& field);
  Option path(const std::string& name, const std::string& value_name, const std::string& help,
              std::string& field);
  Option text(const std::string& name, const std::string& value_name, const std::string& help,
              std::string& field);
  Option count(const std::string& name, const std::string& help, uint64_t least, uint64_t most,
               const std::function<void(uint64_t)>& set);
  Option count(const std::string& name, const std::string& help, uint64_t least, uint64_t most,
               std::integral auto& field) {
    return count(name, help, least, most, [&field](uint64_t n) { field = n; });
  }
  Option time(const std::string& name, const std::string& help, Duration least,
              const std::function<void(Duration)>& set);
  Option toggle(const std::string& name, const std::string& help,
                const std::function<void(bool)>& set);
  Option toggle(const std::string& name, const std::string& help, bool& field) {
    return toggle(name, help, [&field](bool on) { field = on; });
  }
  void operands(Arguments& words) { app_.add_option("OPERANDS", words)->type_name(""); }
  // Sets `path` to the file's, if one is given.
  void config_file(std::string& path);

  // Throws Error for bad usage, and OptionTable for --help.
  void parse(Arguments arguments);

 private:
  OptionTable table() const;

  CLI::App app_;
  std::string group_ = "Options";
  Arguments* record_ = nullptr;
};

}  // namespace bsp::deploy
