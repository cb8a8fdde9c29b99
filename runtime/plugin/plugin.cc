#include "runtime/plugin/plugin.h"

#include <algorithm>

#include "bsp/model.h"
#include "io/base/error.h"

namespace bsp::runtime {

Plugin::Plugin(std::shared_ptr<const AppSource> source) : source_(std::move(source)) {
  call_app([this] {
    app_ = source_->make_app();
    app_->declare(flags_);
  });
  for (const Flag& flag : flags_) defaults_[flag.name()] = flag.get();
}

Plugin Plugin::load(const proto::Spec& spec) {
  Plugin plugin = load(spec.plugin());
  if (plugin.checksum() != spec.parameters().plugin_checksum()) {
    refuse("cannot load {}: it has changed since the job started", spec.plugin());
  }
  for (const auto& flag : spec.parameters().flags()) plugin.set_flag(flag.name(), flag.value());
  return plugin;
}

Plugin Plugin::clone() {
  Plugin other(source_);
  for (const Flag& flag : flags_) {
    if (!has_default(flag)) other.set_flag(flag.name(), *flag.get());
  }
  if (const Model* model = flags_.model()) other.flags_.model()->source = model->source;
  return other;
}

Flag& Plugin::flag(const std::string& name) {
  const auto found = std::ranges::find(flags_, name, &Flag::name);
  if (found != flags_.end()) return *found;
  refuse("{} has no option --{}", app_->traits().name, name);
}

void Plugin::set_flag(const std::string& name, const std::string& value) {
  call_app([&] { flag(name).set(value); });
}

void Plugin::describe(proto::JobParameters& parameters) {
  parameters.set_app(std::string(app_->traits().name));
  parameters.set_plugin_checksum(checksum());
  for (const Flag& flag : flags_) {
    if (!has_default(flag)) set_name_and_value(*parameters.add_flags(), flag.name(), *flag.get());
  }
}

void Plugin::describe_build(proto::Spec& spec) const {
  for (const auto& [name, value] : defaults_) {
    if (value) set_name_and_value(*spec.add_defaults(), name, *value);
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
