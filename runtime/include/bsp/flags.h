// An app's options become command-line flags:
//
//   struct Options {
//     int k = 8;
//     void declare(bsp::Flags& flags) { flags.add("k", k, "Number of clusters").at_least(1); }
//   } options;
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace bsp {

struct Model;

// A number of bytes, written like 4096, 64KiB or 1.5GB.
struct ByteSize {
  uint64_t bytes = 0;
  // Throws InputError.
  static ByteSize parse(std::string_view text);
};

class Flag {
 public:
  Flag& at_least(double least) { return between(least, most_); }
  Flag& between(double least, double most);
  Flag& one_of(std::vector<std::string> choices);
  Flag& required();
  // A file or folder that the app reads. The command line makes it absolute, and the job's
  // fingerprint covers its size and time.
  Flag& path();
  // One that the app writes, which the fingerprint therefore covers by name alone.
  Flag& output_path();
  // A count that only says when the job ends, so that --from may go on with a higher one.
  Flag& limits_length();

  const std::string& name() const { return name_; }
  const std::string& value_name() const { return value_name_; }  // Empty for a switch.
  std::string help() const;                                      // With range and default.
  bool is_required() const { return required_; }
  bool is_path() const { return is_path_; }
  bool is_output_path() const { return is_output_path_; }
  bool is_limiting_length() const { return limits_length_; }
  bool is_shaping_loading() const { return shapes_loading_; }

  // Throws an InputError that names the flag.
  void set(std::string_view text);
  // One spelling for each value; none while an optional is unset.
  std::optional<std::string> get() const { return get_(); }

 private:
  friend class Flags;

  template <class T>
  T parse(std::string_view text) const {
    if constexpr (std::is_same_v<T, std::string>) {
      return parse_text(text);
    } else if constexpr (std::is_same_v<T, bool>) {
      return parse_switch(text);
    } else if constexpr (std::is_same_v<T, ByteSize>) {
      const ByteSize size = ByteSize::parse(text);
      check_range(static_cast<double>(size.bytes));
      return size;
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      return static_cast<T>(parse_integer(text, static_cast<double>(Limits::min()),
                                          static_cast<double>(Limits::max())));
    } else {
      return static_cast<T>(parse_number(text));
    }
  }

  template <class T>
  static std::string print(const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      return value;
    } else if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, ByteSize>) {
      return std::to_string(value.bytes);
    } else if constexpr (std::is_integral_v<T>) {
      return std::to_string(value);
    } else {
      return print_number(value);
    }
  }

  template <class T>
  static const char* value_name_of() {
    if (std::is_same_v<T, std::string>) return "TEXT";
    if (std::is_same_v<T, bool>) return "";
    if (std::is_same_v<T, ByteSize>) return "SIZE";
    return std::is_integral_v<T> ? "N" : "NUMBER";
  }

  std::string parse_text(std::string_view text) const;
  double parse_number(std::string_view text) const;
  int64_t parse_integer(std::string_view text, double least, double most) const;
  void check_range(double value) const;
  std::string range() const;
  static bool parse_switch(std::string_view text);
  static std::string print_number(double value);

  std::string name_;
  std::string value_name_;
  std::string help_;
  std::function<void(const Flag&, std::string_view)> set_;
  std::function<std::optional<std::string>()> get_;
  double least_ = -std::numeric_limits<double>::infinity();
  double most_ = std::numeric_limits<double>::infinity();
  std::vector<std::string> choices_;
  bool required_ = false;
  bool shapes_loading_ = true;
  bool is_path_ = false;
  bool is_output_path_ = false;
  bool limits_length_ = false;
};

class Flags {
 public:
  // T is bool, an integer, double, std::string or ByteSize. The field's value is the default.
  template <class T>
  Flag& add(std::string_view name, T& field, std::string_view help) {
    Flag& flag = bind<T>(name, field, help);
    flag.get_ = [&field] { return Flag::print(field); };
    return flag;
  }

  // For a default that depends on the data: say which in `help`.
  template <class T>
  Flag& add(std::string_view name, std::optional<T>& field, std::string_view help) {
    Flag& flag = bind<T>(name, field, help);
    flag.get_ = [&field] { return field ? std::optional(Flag::print(*field)) : std::nullopt; };
    return flag;
  }

  Flag& add(std::string_view name, Model& model, std::string_view help);

  // Names options, already added, that load() does not read. In a sweep, trials that differ only in
  // these share one call of it.
  void load_ignores(std::initializer_list<std::string_view> names);

  Model* model() const { return model_; }
  auto begin() { return flags_.begin(); }
  auto end() { return flags_.end(); }

 private:
  template <class T, class Field>
  Flag& bind(std::string_view name, Field& field, std::string_view help) {
    Flag& flag = flags_.emplace_back();
    // Temporaries, because GCC 12 warns falsely of overlap when it inlines a plain assignment.
    flag.name_ = std::string(name);
    flag.value_name_ = std::string(Flag::value_name_of<T>());
    flag.help_ = std::string(help);
    flag.set_ = [&field](const Flag& self, std::string_view text) { field = self.parse<T>(text); };
    return flag;
  }

  std::deque<Flag> flags_;
  Model* model_ = nullptr;
};

}  // namespace bsp
