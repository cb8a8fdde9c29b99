#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "bsp/detail/app.h"
#include "bsp/flags.h"
#include "proto/stored.pb.h"
#include "runtime/plugin/app_source.h"

namespace bsp::runtime {

// One object of an app, with its options. Errors have Status::kBadInput.
class Plugin {
 public:
  explicit Plugin(std::shared_ptr<const AppSource> source);
  static Plugin load(const std::string& path) { return Plugin(open_app_source(path)); }
  // The plugin that `spec` names, checked against its checksum and with its options set.
  static Plugin load(const proto::Spec& spec);

  // Another object of the same app, with the same options and model.
  Plugin clone();

  const detail::App& app() const { return *app_; }
  Flags& flags() { return flags_; }
  std::string path() const { return source_->path(); }
  uint64_t checksum() const { return source_->checksum(); }

  Flag& flag(const std::string& name);
  void set_flag(const std::string& name, const std::string& value);
  // Fills in the app, its checksum and the flags that differ from their defaults.
  void describe(proto::JobParameters& parameters);
  // Fills in the defaults and the stored types.
  void describe_build(proto::Spec& spec) const;

 private:
  bool has_default(const Flag& flag) const { return flag.get() == defaults_.at(flag.name()); }

  std::shared_ptr<const AppSource> source_;
  std::unique_ptr<detail::App> app_;
  Flags flags_;
  std::map<std::string, std::optional<std::string>> defaults_;
};

// Fills in a message that holds one option.
template <class Message>
void set_name_and_value(Message& option, std::string name, std::string value) {
  option.set_name(std::move(name));
  option.set_value(std::move(value));
}

// Throws what the app has thrown as an Error.
[[noreturn]] void rethrow_from_app();

template <class Call>
auto call_app(Call call) {
  try {
    return call();
  } catch (...) {
    rethrow_from_app();
  }
}

}  // namespace bsp::runtime
