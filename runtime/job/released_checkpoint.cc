#include "runtime/job/released_checkpoint.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <map>

#include "proto/input.pb.h"
#include "runtime/job/planning.h"

namespace bsp::runtime {
namespace {

// Drops the fields that the message has gained since.
template <class Message>
void keep_fields_up_to(int last_number, Message& message) {
  using Wire = google::protobuf::internal::WireFormatLite;
  const std::string bytes = message.SerializeAsString();
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  int end = 0;
  // They are written in the order of their numbers.
  for (uint32_t tag = 0;
       (tag = in.ReadTag()) != 0 && Wire::GetTagFieldNumber(tag) <= last_number;) {
    Wire::SkipField(&in, tag);
    end = in.CurrentPosition();
  }
  message.ParseFromArray(bytes.data(), end);
}

void make_released(proto::InputPlan& plan) {
  keep_fields_up_to(18, plan);
  keep_fields_up_to(5, *plan.mutable_options());
  if (plan.options().use() == proto::InputOptions::WEIGHTED)
    plan.mutable_options()->set_use(proto::InputOptions::TABLE);
  if (plan.has_dialect()) keep_fields_up_to(6, *plan.mutable_dialect());
  for (proto::InputFile& file : *plan.mutable_files()) keep_fields_up_to(10, file);
  for (proto::InputPlan::Field& field : *plan.mutable_fields()) keep_fields_up_to(6, field);
  if (plan.has_validation()) make_released(*plan.mutable_validation());
}

// Tries the values that a limit may have had, until the job has the fingerprint.
class LimitSearch {
 public:
  LimitSearch(const coord::Briefing& job, const std::string& fingerprint)
      : job_(job), fingerprint_(fingerprint) {}

  std::optional<coord::Briefing> over_steps(uint64_t least) const {
    return search(least, [](proto::Recipe& recipe, std::optional<uint64_t> limit) {
      if (recipe.has_sweep()) {
        proto::Sweep& sweep = *recipe.mutable_sweep();
        limit ? sweep.set_step_limit(*limit) : sweep.clear_step_limit();
      } else {
        limit ? recipe.set_step_limit(*limit) : recipe.clear_step_limit();
      }
    });
  }

  // A recipe has the options in the app's order, and without those that have their default.
  std::optional<coord::Briefing> over_option(const Flag& varied, Plugin& plugin) const {
    std::map<std::string, std::string> given;
    for (const auto& flag : job_.spec.recipe().flags()) given[flag.name()] = flag.value();
    return search(1, [&](proto::Recipe& recipe, std::optional<uint64_t> limit) {
      given.erase(varied.name());
      if (limit) given[varied.name()] = std::to_string(*limit);
      recipe.clear_flags();
      for (const Flag& flag : plugin.flags()) {
        if (!given.contains(flag.name())) continue;
        proto::Recipe::Flag& entry = *recipe.add_flags();
        entry.set_name(flag.name());
        entry.set_value(given.at(flag.name()));
      }
    });
  }

 private:
  template <class SetLimit>
  std::optional<coord::Briefing> search(uint64_t least, SetLimit set_limit) const {
    // About a second of hashing.
    constexpr uint64_t kBytes = uint64_t{512} << 20;
    constexpr uint64_t kBytesPerTry = 2048;
    const uint64_t tries =
        kBytes / (job_.input_plan.size() + job_.spec.recipe().ByteSizeLong() + kBytesPerTry);
    coord::Briefing job = job_;
    for (uint64_t at = 0; at <= tries; ++at) {
      set_limit(*job.spec.mutable_recipe(), at == 0 ? std::nullopt : std::optional(least + at - 1));
      if (fingerprint_of(job) == fingerprint_) return job;
    }
    return std::nullopt;
  }

  const coord::Briefing& job_;
  const std::string& fingerprint_;
};

}  // namespace

std::optional<coord::Briefing> find_released_job(const proto::SavedCheckpoint& saved,
                                                 const coord::Briefing& now, Plugin& plugin) {
  coord::Briefing job;
  proto::Recipe& recipe = *job.spec.mutable_recipe() = now.spec.recipe();
  keep_fields_up_to(10, recipe);
  recipe.set_plugin_checksum(saved.plugin_checksum());
  if (!now.input_plan.empty()) {
    auto plan = coord::parse<proto::InputPlan>(now.input_plan);
    make_released(plan);
    job.input_plan = plan.SerializeAsString();
  }
  if (fingerprint_of(job) == saved.fingerprint()) return job;
  const LimitSearch search(job, saved.fingerprint());
  for (const Flag& flag : plugin.flags()) {
    if (!flag.is_limiting_length()) continue;
    if (auto found = search.over_option(flag, plugin)) return found;
  }
  return search.over_steps(recipe.has_sweep() ? 1 : saved.step());
}

}  // namespace bsp::runtime
