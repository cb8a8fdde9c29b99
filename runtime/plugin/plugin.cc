#include "runtime/plugin/plugin.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "bsp/detail/libraries.h"
#include "bsp/model.h"
#include "io/base/checksum.h"
#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::runtime {
namespace {

[[noreturn]] void refuse_plugin(const std::string& path, std::string_view cause) {
  throw Error(Status::kBadInput, fmt::format("cannot load {}: {}", path, cause));
}

constexpr char kRebuild[] = "rebuild it against this bsp-run's own files, with find_package(bsp)";

// The loader's message names the library or the symbol.
std::string explain_loader_error(const std::string& said) {
  if (said.find("version `") == std::string::npos) return said;
  return fmt::format(
      "{}; it was built on a newer system than bsp-run: build it in the `plugins` stage of "
      "bsp-run's Dockerfile",
      said);
}

void check_abi(const std::string& path, void* library) {
  const auto* abi = static_cast<const int*>(dlsym(library, "bsp_plugin_abi"));
  if (abi == nullptr) refuse_plugin(path, "it holds no app; end its source with BSP_APP(...)");
  if (*abi != detail::kAbi) {
    refuse_plugin(path, fmt::format("it was built for plugin ABI {}, but bsp-run needs {}; {}",
                                    *abi, detail::kAbi, kRebuild));
  }
  const auto* libraries = static_cast<const char*>(dlsym(library, "bsp_plugin_libraries"));
  if (libraries == nullptr || std::string_view(libraries) != BSP_LIBRARIES) {
    refuse_plugin(path, fmt::format("it was built with {}, but bsp-run needs {}; {}",
                                    libraries != nullptr ? libraries : "other headers",
                                    BSP_LIBRARIES, kRebuild));
  }
}

}  // namespace

Plugin::Plugin(Factory make) : make_(std::move(make)), app_(make_()) {
  app_->declare(flags_);
  for (const Flag& flag : flags_) defaults_[flag.name()] = flag.get();
}

Plugin Plugin::load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) refuse_plugin(path, explain_loader_error(dlerror()));
  check_abi(path, library);
  const auto create = reinterpret_cast<detail::App* (*)()>(dlsym(library, "bsp_plugin_create"));
  Plugin plugin = call_app(
      [create] { return Plugin([create] { return std::unique_ptr<detail::App>(create()); }); });
  plugin.path_ = path;
  plugin.checksum_ = io::checksum(io::local_storage().read_all(path).value_or(""));
  return plugin;
}

Plugin Plugin::load(const proto::Spec& spec) {
  Plugin plugin = load(spec.plugin());
  if (plugin.checksum_ != spec.parameters().plugin_checksum()) {
    refuse_plugin(spec.plugin(), "it has changed since the job started");
  }
  for (const auto& flag : spec.parameters().flags()) plugin.set_flag(flag.name(), flag.value());
  return plugin;
}

Plugin Plugin::clone() {
  Plugin other(make_);
  proto::JobParameters parameters;
  describe(parameters);
  for (const auto& given : parameters.flags()) other.set_flag(given.name(), given.value());
  if (const Model* model = flags_.model()) other.flags_.model()->source = model->source;
  return other;
}

Flag& Plugin::flag(const std::string& name) {
  const auto found = std::ranges::find(flags_, name, &Flag::name);
  if (found != flags_.end()) return *found;
  throw Error(Status::kBadInput, fmt::format("{} has no option --{}", app_->traits().name, name));
}

void Plugin::set_flag(const std::string& name, const std::string& value) {
  call_app([&] { flag(name).set(value); });
}

void Plugin::describe(proto::JobParameters& parameters) {
  parameters.set_app(std::string(app_->traits().name));
  parameters.set_plugin_checksum(checksum_);
  for (const Flag& flag : flags_) {
    const auto value = flag.get();
    if (value == defaults_.at(flag.name())) continue;
    proto::JobParameters::Flag& entry = *parameters.add_flags();
    entry.set_name(flag.name());
    entry.set_value(*value);
  }
}

void Plugin::describe_build(proto::Spec& spec) const {
  for (const auto& [name, value] : defaults_) {
    if (!value) continue;
    proto::JobParameters::Flag& entry = *spec.add_defaults();
    entry.set_name(name);
    entry.set_value(*value);
  }
  using Kind = detail::App::Kind;
  for (const auto& [kind, name] :
       {std::pair(Kind::kState, "State"), {Kind::kShard, "Shard"}, {Kind::kBase, "Base"}}) {
    const detail::ValuePtr value = call_app([this, kind = kind] { return app_->make(kind); });
    if (!value) continue;
    proto::StoredType& type = *spec.add_stored_types();
    type.set_name(name);
    for (const std::string& field : value->field_types()) type.add_fields(field);
  }
}

void rethrow_from_app() {
  try {
    throw;
  } catch (const InputError& error) {
    throw Error(Status::kBadInput, error.what());
  } catch (...) {
    throw to_error(std::current_exception());
  }
}

}  // namespace bsp::runtime
