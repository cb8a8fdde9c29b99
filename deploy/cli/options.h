#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "deploy/job/option_values.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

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

  class Option {
   public:
    explicit Option(CLI::Option* option) : option_(option) {}
    const Option& required(bool is_required = true) const;
    // Every value counts, and not only the last.
    const Option& repeats() const;
    const Option& takes_many() const;
    const Option& joined() const;
    // Without one, the setter is given an empty value.
    const Option& may_lack_value() const;
    const Option& needs(const Option& other) const;

   private:
    CLI::Option* option_;
  };

  explicit Options(const std::string& name, const std::string& description = "");
  ~Options();

  void group(std::string title) { group_ = std::move(title); }
  // The options that are added from now on go into `words` when they are given, each as a command
  // in another folder would have to say it. Null stops that.
  void record_in(Arguments* words) { record_ = words; }

  // These throw Error if the name is taken, or is none.
  Option add(const std::string& name, const std::string& value_name, const std::string& help,
             const Setter& set);
  // `set` is given an absolute path or a URL.
  Option location(const std::string& name, const std::string& value_name, const std::string& help,
                  const Setter& set);
  Option location(const std::string& name, const std::string& help, std::string& field);
  Option path(const std::string& name, const std::string& value_name, const std::string& help,
              std::string& field);
  Option text(const std::string& name, const std::string& value_name, const std::string& help,
              std::string& field);
  Option count(const std::string& name, const std::string& help, uint64_t least, uint64_t most,
               const std::function<void(uint64_t)>& set);
  Option time(const std::string& name, const std::string& help, Duration least,
              const std::function<void(Duration)>& set);
  Option toggle(const std::string& name, const std::string& help,
                const std::function<void(bool)>& set);
  void positional(const std::string& name, const std::string& help, Arguments& words);
  void config_file();

  // Throws Error for bad usage, and OptionTable for --help.
  void parse(Arguments arguments);

 private:
  Option add(const std::string& name, const std::string& value_name, const std::string& help,
             const Setter& set, bool is_location);
  OptionTable table() const;

  std::unique_ptr<CLI::App> app_;
  std::string group_ = "Options";
  Arguments* record_ = nullptr;
};

}  // namespace bsp::deploy
