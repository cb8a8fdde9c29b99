#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "bsp/detail/app.h"
#include "bsp/flags.h"
#include "proto/stored.pb.h"

namespace bsp::runtime {

// An app with its flags. Its library is never unloaded. Errors have Status::kBadInput.
class Plugin {
 public:
  static Plugin load(const std::string& path);
  // The plugin that `spec` names, checked against its checksum and with its flags set.
  static Plugin load(const proto::Spec& spec);
  using Factory = std::function<std::unique_ptr<detail::App>()>;
  explicit Plugin(Factory make);

  // Another object of the same app, with the same options and model.
  Plugin clone();

  const detail::App& app() const { return *app_; }
  Flags& flags() { return flags_; }
  const std::string& path() const { return path_; }
  uint64_t checksum() const { return checksum_; }

  Flag& flag(const std::string& name);
  void set_flag(const std::string& name, const std::string& value);
  // Fills in the app, its checksum and the flags that differ from their defaults.
  void describe(proto::JobParameters& parameters);
  // Fills in the defaults and the stored types.
  void describe_build(proto::Spec& spec) const;

 private:
  Factory make_;
  std::unique_ptr<detail::App> app_;
  Flags flags_;
  std::map<std::string, std::optional<std::string>> defaults_;
  std::string path_;
  uint64_t checksum_ = 0;
};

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
