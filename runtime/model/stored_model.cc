#include "runtime/model/stored_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <tuple>
#include <vector>

#include "bsp/model.h"
#include "coordinator/control/stored.h"
#include "io/base/error.h"
#include "io/table/plan/flags.h"
#include "runtime/output/output_folder.h"
#include "runtime/output/reading_record.h"

namespace bsp::runtime {
namespace {

using PlannedModel = proto::InputPlan::Model;

std::string folder_of(const Model& model, const PlannedModel& planned) {
  constexpr std::string_view kResult = "/result.json";
  const std::string& path = model.folder;
  const std::string folder =
      path.ends_with(kResult) ? path.substr(0, path.size() - kResult.size()) : path;
  return planned.has_trial() ? folder + "/" + planned.trial() : folder;
}

// Records the first `count` part files in the plan, and so in the job's fingerprint.
void plan_parts(io::Storage& storage, const std::string& folder, uint64_t count,
                PlannedModel& plan) {
  const std::vector<io::FileInfo> files = storage.list(folder);
  for (uint64_t part = 0; part < count; ++part) {
    const std::string name = part_file_name(part);
    const auto file = std::ranges::lower_bound(files, name, {}, &io::FileInfo::name);
    if (file == files.end() || file->name != name) {
      refuse("cannot use the model in {}: it has {} part files, but {} is missing", folder, count,
             name);
    }
    proto::InputFile& planned = *plan.add_parts();
    planned.set_name(name);
    planned.set_size(file->size);
    planned.set_version(file->version);
  }
}

class StoredParts final : public ModelParts {
 public:
  StoredParts(io::Storage& storage, std::string folder, const PlannedModel& plan, uint64_t memory)
      : storage_(storage), folder_(std::move(folder)) {
    uint64_t bytes = 0;
    for (const proto::InputFile& file : plan.parts()) {
      files_.push_back({.name = file.name(), .size = file.size(), .version = file.version()});
      bytes += file.size();
    }
    fit_in_memory_ = bytes <= memory / 3;  // The partitions' data may take the rest.
  }

  // Refuses a file that has changed since it was planned.
  std::string read(uint32_t part) const override {
    const io::FileInfo& seen = files_.at(part);
    const std::string path = folder_ + "/" + seen.name;
    std::string bytes(seen.size, '\0');
    const auto file = storage_.reopen(path, seen);
    if (!file || file->info().version != seen.version || file->read(0, bytes) != bytes.size()) {
      refuse("{} has changed since the job started", path);
    }
    return bytes;
  }

  uint32_t size() const override { return files_.size(); }
  bool fit_in_memory() const override { return fit_in_memory_; }

 private:
  io::Storage& storage_;
  std::string folder_;
  std::vector<io::FileInfo> files_;
  bool fit_in_memory_;
};

// Parses and loads on first use: most processes of a warm start never ask.
class StoredModel final : public detail::ModelSource {
 public:
  // It takes the text out of `planned`.
  StoredModel(const Plugin& plugin, const Model& model, PlannedModel& planned,
              std::optional<uint64_t> scorer_checksum, io::Storage& storage, uint64_t memory)
      : folder_(folder_of(model, planned)),
        named_library_(model.plugin),
        bundled_apps_(std::filesystem::path(plugin.path()).parent_path()),
        text_(std::move(*planned.mutable_result())),
        checksum_(scorer_checksum),
        parts_(storage, folder_, planned, memory) {}

  const Json& result() override {
    const std::scoped_lock lock(mutex_);
    if (result_.is_null()) parse();
    return result_;
  }

  const Scorer& scorer() override {
    const std::scoped_lock lock(mutex_);
    if (!scorer_) make_scorer();
    return *scorer_;
  }

  const ModelParts& parts() const override { return parts_; }
  uint64_t scorer_checksum() const { return checksum_.value_or(0); }

  // Building a scorer checks that the model holds together.
  std::unique_ptr<Scorer> scorer_of(const Plugin& library) {
    const Json& model = result();
    try {
      return library.app().scorer(model);
    } catch (const Json::exception& error) {
      refuse(fmt::format("its result.json is damaged; copy it again, or train again ({})",
                         error.what()));
    } catch (const std::exception& error) {
      refuse(error.what());
    }
  }

  [[noreturn]] void refuse(std::string_view why) const {
    throw InputError(fmt::format("cannot use the model in {}: {}", folder_, why));
  }

 private:
  void parse() {
    Json result = Json::parse(text_, nullptr, /*allow_exceptions=*/false);
    if (!result.contains("app") || !result["app"].is_string() || !result.contains("format")) {
      refuse("its result.json is damaged, or no job has written it");
    }
    // An app writes the later one only where a reader of the first would misread its model.
    constexpr int kLatestModelFormat = 2;
    if (result["format"] != coord::kStoredFormat && result["format"] != kLatestModelFormat) {
      refuse(fmt::format("it has format {}, and this release reads formats up to {}",
                         result["format"].dump(), kLatestModelFormat));
    }
    result_ = std::move(result);
    std::string().swap(text_);
  }

  // A model is untrusted data, so the app that it names must be one that came with bsp-run.
  std::string find_library(const std::string& app) const {
    if (!named_library_.empty()) return named_library_;
    if (const auto found = list_app_sources(bundled_apps_).extract(app)) return found.mapped();
    refuse(fmt::format("'{}' is no bundled app; name its library with --plugin", app));
  }

  void make_scorer() {
    const std::string app = result().at("app");
    const Plugin library = Plugin::load(find_library(app));
    if (checksum_ && *checksum_ != library.checksum()) {
      refuse(fmt::format("{} has changed since the job started", library.path()));
    }
    checksum_ = library.checksum();
    const detail::Traits traits = library.app().traits();
    if (traits.name != app) {
      refuse(fmt::format("'{}' wrote it, but {} holds '{}'", app, library.path(), traits.name));
    }
    if (!traits.has_scorer) refuse(fmt::format("the app '{}' offers no scorer", app));
    scorer_ = scorer_of(library);
    scorer_->parts = &parts_;
  }

  std::string folder_;
  std::string named_library_;
  std::filesystem::path bundled_apps_;
  std::recursive_mutex mutex_;
  std::string text_;
  std::optional<uint64_t> checksum_;
  StoredParts parts_;
  Json result_;
  std::unique_ptr<Scorer> scorer_;
};

bool are_alike(const Signature& a, const Signature& b) {
  const auto compared_fields = [](const Signature& each) {
    const Schema& features = each.features;
    return std::tie(features.sparse, features.sparse_features, features.index_base, each.label,
                    each.classes, each.one_against_rest, each.extras);
  };
  const auto column = [](const Column& each) {
    return std::tie(each.name, each.type, each.categories);
  };
  return compared_fields(a) == compared_fields(b) &&
         std::ranges::equal(a.features.columns, b.features.columns, {}, column, column);
}

// Averages the outputs of several models, which outlive it.
class MeanScorer final : public Scorer {
 public:
  explicit MeanScorer(std::vector<const Scorer*> members) : members_(std::move(members)) {
    signature = members_.front()->signature;
  }

  void score(Table table, std::span<double> out) const override {
    std::vector<double> own;
    for (const Scorer* member : members_) {
      own.assign(out.size(), 0);
      member->score(table, own);
      std::ranges::transform(out, own, out.begin(), std::plus());
    }
    for (double& sum : out) sum /= static_cast<double>(members_.size());
  }

 private:
  std::vector<const Scorer*> members_;
};

using Members = std::vector<std::shared_ptr<StoredModel>>;

// The bags or the folds of a sweep.
class MeanModel final : public detail::ModelSource {
 public:
  explicit MeanModel(Members members) : members_(std::move(members)) {}

  const Json& result() override { return members_.front()->result(); }
  const ModelParts& parts() const override { return members_.front()->parts(); }

  const Scorer& scorer() override {
    const std::scoped_lock lock(mutex_);
    if (scorer_) return *scorer_;
    std::vector<const Scorer*> scorers;
    for (const auto& member : members_) scorers.push_back(&member->scorer());
    const Signature& first = scorers.front()->signature;
    const auto fits = [&first](const Scorer* member) {
      return are_alike(first, member->signature);
    };
    // Without a label there is no mean: that of two clusters' numbers would be nonsense.
    if (first.label.empty() || !std::ranges::all_of(scorers, fits))
      throw InputError("the sweep's models cannot be averaged; name one trial's folder in --model");
    scorer_ = std::make_unique<MeanScorer>(std::move(scorers));
    return *scorer_;
  }

 private:
  Members members_;
  std::mutex mutex_;
  std::unique_ptr<Scorer> scorer_;
};

std::shared_ptr<detail::ModelSource> source_of(const Members& members) {
  if (members.size() == 1) return members.front();
  return std::make_shared<MeanModel>(members);
}

// None unless a sweep has written the result.
std::vector<std::string> chosen_trials(StoredModel& whole) {
  const Json::json_pointer place("/sweep/models");
  if (!whole.result().contains(place)) return {};
  std::vector<std::string> names;
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; };
  for (const Json& name : whole.result().at(place)) {
    if (!name.is_string() || !std::ranges::all_of(names.emplace_back(name), is_plain))
      whole.refuse("its result.json is damaged");
  }
  if (names.empty()) whole.refuse("that sweep has no best trial; name one trial's folder");
  return names;
}

// Adds the model to the plan.
std::shared_ptr<StoredModel> read_model(io::Storage& storage, Plugin& plugin,
                                        const std::optional<std::string>& trial,
                                        proto::InputPlan& plan) {
  const Model& model = *plugin.flags().model();
  PlannedModel& planned = *plan.add_models();
  if (trial) planned.set_trial(*trial);
  const std::string folder = folder_of(model, planned);
  const std::optional<std::string> text = storage.read_all(folder + "/result.json");
  if (!text) {
    throw InputError(fmt::format(
        "there is no {}/result.json; a model is the --output of a finished job", folder));
  }
  planned.set_result(*text);
  auto stored = std::make_shared<StoredModel>(plugin, model, planned, std::nullopt, storage, 0);
  planned.set_result(*text);
  const Json& result = stored->result();
  if (const auto parts = result.find("parts"); parts != result.end() && parts->is_number_unsigned())
    plan_parts(storage, folder, *parts, planned);
  return stored;
}

proto::Column& add_column(proto::Layout& layout, const std::string& name, Column::Type type,
                          proto::Column::Role role) {
  proto::Column& column = *layout.add_columns();
  column.set_name(name);
  column.set_type(type == Column::Type::kText ? proto::Column::TEXT : proto::Column::NUMBER);
  column.set_role(role);
  return column;
}

proto::Layout columns_to_read(const Signature& signature, const Json& result) {
  const Schema& features = signature.features;
  proto::Layout layout;
  layout.set_sparse(features.sparse);
  layout.set_sparse_features(features.sparse_features);
  layout.set_index_base(features.index_base);
  for (const Column& column : features.columns) {
    proto::Column& added = add_column(layout, column.name, column.type, proto::Column::FEATURE);
    added.mutable_categories()->Assign(column.categories.begin(), column.categories.end());
    if (column.missing > 0) added.set_missing(column.missing);
  }
  if (features.sparse) {
    add_column(layout, "label", Column::Type::kNumber, proto::Column::LABEL);
  } else if (!signature.label.empty()) {
    proto::Column& label =
        add_column(layout, signature.label, signature.label_type, proto::Column::LABEL);
    if (signature.label_type == Column::Type::kText) {
      std::vector<std::string> sorted = signature.classes;
      std::ranges::sort(sorted);
      label.mutable_categories()->Assign(sorted.begin(), sorted.end());
    }
  }
  if (!signature.weight.empty()) {
    add_column(layout, signature.weight, Column::Type::kNumber, proto::Column::WEIGHT);
  }
  recall_reading(result, layout);
  return layout;
}

void read_as_ids(const std::string& names, proto::InputOptions& input) {
  if (names.empty() || !io::has_fields(input.use())) return;
  set_name_and_value(*input.add_flags(), std::string(io::kIdsFlag), names);
}

}  // namespace

proto::InputPlan plan_model(io::Storage& storage, Plugin& plugin, proto::InputOptions& input) {
  proto::InputPlan plan;
  for (const Flag& flag : plugin.flags()) {
    if (flag.name() == io::kIdsFlag) read_as_ids(flag.get().value_or(""), input);
  }
  Model* model = plugin.flags().model();
  const bool scores = input.use() == proto::InputOptions::SCORED;
  if (model == nullptr || !*model) {
    if (scores) throw Error(Status::kBadInput, "name the model to score with");
    return plan;
  }
  call_app([&] {
    Members members{read_model(storage, plugin, std::nullopt, plan)};
    if (const auto trials = chosen_trials(*members.front()); !trials.empty()) {
      if (trials.size() > 1 && !scores)
        members.front()->refuse("it is the mean of several trials; name one trial's folder");
      members.clear();
      plan.clear_models();
      for (const auto& trial : trials) members.push_back(read_model(storage, plugin, trial, plan));
    }
    const detail::Traits traits = plugin.app().traits();
    if (!scores && traits.has_scorer && members.front()->result().at("app") == traits.name) {
      members.front()->scorer_of(plugin);
    }
    for (const Json& name : members.front()->result().value("ids", Json::array()))
      read_as_ids(name.get<std::string>(), input);
    if (!scores) return recall_time_parts(members.front()->result(), input);
    const auto source = source_of(members);
    *input.mutable_model() = columns_to_read(source->scorer().signature, source->result());
    plan.set_scorer_checksum(members.front()->scorer_checksum());
  });
  return plan;
}

void supply_model(Plugin& plugin, proto::InputPlan& plan, io::Storage& storage, uint64_t memory) {
  Model& model = *plugin.flags().model();
  const auto checksum =
      plan.has_scorer_checksum() ? std::optional(plan.scorer_checksum()) : std::nullopt;
  Members members;
  for (PlannedModel& planned : *plan.mutable_models()) {
    members.push_back(std::make_shared<StoredModel>(plugin, model, planned, checksum, storage,
                                                    memory / plan.models_size()));
  }
  model.source = source_of(members);
}

}  // namespace bsp::runtime
