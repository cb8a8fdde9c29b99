#include "deploy/cli/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "io/base/error.h"

namespace bsp::deploy {
namespace {

using Option = Options::Option;

// An app may have chosen any name.
template <class Add>
CLI::Option* checked(const CLI::App& app, Add add) {
  try {
    return add();
  } catch (const CLI::ConstructionError& error) {
    refuse("`{}` has an option that bsp-run cannot take: {}", app.get_name(), error.what());
  }
}

// Insertions, deletions, changes and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& cell = table[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      cell = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                       table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cell = std::min(cell, table[i - 2][j - 2] + 1);
    }
  }
  return table.back().back();
}

// The nearest of those that are a slip away, or are `given` with words more or fewer.
std::optional<std::string> option_meant(std::string given, const OptionTable& table) {
  std::ranges::replace(given, '_', '-');
  const auto holds = [](const std::string& whole, const std::string& words) {
    return ("-" + whole + "-").find("-" + words + "-") != std::string::npos;
  };
  std::optional<std::string> meant;
  size_t least = SIZE_MAX;
  for (const auto& row : table.rows) {
    const size_t distance = edit_distance(given, row.name);
    const bool is_near =
        distance <= given.size() / 4 || holds(given, row.name) || holds(row.name, given);
    if (!is_near || distance >= least) continue;
    least = distance;
    meant = row.name;
  }
  return meant;
}

}  // namespace

Options::Options(const std::string& name, const std::string& description)
    : app_(description, "bsp-run " + name) {
  app_.allow_config_extras(CLI::config_extras_mode::error);
}

Option Options::add(const std::string& name, const std::string& value_name, const std::string& help,
                    const Setter& set, Value kind) {
  const auto named_set = [name, set, kind, record = record_](const CLI::results_t& values) {
    try {
      for (const std::string& given : values) {
        const std::string value = kind == Value::kLocation ? parse_location(given) : given;
        set(value);
        if (record != nullptr) record->insert(record->end(), {"--" + name, value});
      }
    } catch (const std::invalid_argument& error) {
      refuse("--{}: {}", name, error.what());
    }
    return true;
  };
  CLI::Option* option =
      checked(app_, [&] { return app_.add_option("--" + name, CLI::callback_t(named_set), help); });
  return option->type_name(value_name)->group(group_)->take_last();
}

Option Options::location(const std::string& name, const std::string& help, std::string& field) {
  return add(
      name, "DIR|URL", help, [&field](const std::string& value) { field = value; },
      Value::kLocation);
}

Option Options::path(const std::string& name, const std::string& value_name,
                     const std::string& help, std::string& field) {
  return add(name, value_name, help,
             [&field](const std::string& value) { field = parse_path(value); });
}

Option Options::text(const std::string& name, const std::string& value_name,
                     const std::string& help, std::string& field) {
  return add(name, value_name, help, [&field](const std::string& value) { field = value; });
}

Option Options::count(const std::string& name, const std::string& help, uint64_t least,
                      uint64_t most, const std::function<void(uint64_t)>& set) {
  return add(name, "N", help,
             [=](const std::string& value) { set(parse_count(value, least, most)); });
}

Option Options::time(const std::string& name, const std::string& help, Duration least,
                     const std::function<void(Duration)>& set) {
  return add(name, "TIME", help, [=](const std::string& value) { set(parse_time(value, least)); });
}

Option Options::toggle(const std::string& name, const std::string& help,
                       const std::function<void(bool)>& set) {
  const auto counted_set = [name, set, record = record_](int64_t count) {
    set(count > 0);
    if (record != nullptr) record->push_back(fmt::format("--{}={}", name, count > 0));
  };
  CLI::Option* option =
      checked(app_, [&] { return app_.add_flag_function("--" + name, counted_set, help); });
  return option->group(group_);
}

void Options::config_file(std::string& path) {
  checked(app_, [&] { return app_.set_config("--config", "", "Read options from a TOML file"); })
      ->type_name("FILE")
      ->each([&path](const std::string& given) { path = parse_path(given); })
      ->group(group_);
}

OptionTable Options::table() const {
  OptionTable table{app_.get_description()};
  for (const CLI::Option* option : app_.get_options()) {
    if (option == app_.get_help_ptr() || option->get_lnames().empty() ||
        option->get_group().empty())
      continue;
    const bool is_switch = option->get_items_expected_max() == 0;
    table.rows.push_back({option->get_group(), option->get_lnames()[0],
                          is_switch ? "" : option->get_type_name(), option->get_description(),
                          option->get_required()});
  }
  return table;
}

void Options::parse(Arguments arguments) {
  std::ranges::reverse(arguments);
  try {
    app_.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    throw table();
  } catch (const CLI::ParseError& error) {
    std::string cause = error.what();
    // It comes first, since it may be why a required option is missing.
    const Arguments unknown = app_.remaining();
    const auto is_option = [](const auto& word) {
      return word.size() > 2 && word.starts_with("--");
    };
    if (const auto word = std::ranges::find_if(unknown, is_option); word != unknown.end()) {
      const std::string name = word->substr(0, word->find('='));
      cause = "there is no option " + name;
      if (const auto meant = option_meant(name.substr(2), table()))
        refuse("{}; did you mean --{}?", cause, *meant);
    }
    refuse("{}; see `{} --help`", cause, app_.get_name());
  }
}

}  // namespace bsp::deploy
