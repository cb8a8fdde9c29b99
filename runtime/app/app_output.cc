#include "runtime/app/app_output.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/output/reading_record.h"

namespace bsp::runtime {
namespace {

std::pair<Next, const char*> why_stopped(proto::Progress::Stage stage) {
  if (stage == proto::Progress::CONVERGED) return {Next::kConverged, "converged"};
  if (stage == proto::Progress::EARLY) return {Next::kEarly, "early"};
  return {Next::kLimit, "limit"};
}

std::string result_text(const Output& output) {
  std::string text = output.result.dump(2, ' ', false, Json::error_handler_t::replace);
  size_t size = text.size() + 1;
  for (const auto& [name, value] : output.members) size += name.size() + value.size() + 8;
  text.reserve(size);
  for (const auto& [name, value] : output.members) {
    text.replace(text.size() - 2, 2, ",\n  ");  // Opens the object again.
    append_json(text, name);
    text.append(": ").append(value).append("\n}");
  }
  text += '\n';
  return text;
}

void check_file_names(const std::vector<Output::File>& files) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  };
  std::set<std::string> taken{kResultFile};
  for (const auto& [name, bytes] : files) {
    if (name.empty() || std::isalnum(static_cast<unsigned char>(name[0])) == 0 ||
        !std::ranges::all_of(name, is_plain) || !taken.insert(name).second)
      refuse_file_name(name);
  }
}

void add_figures(const Json& object, const std::string& prefix,
                 std::map<std::string, double>& figures) {
  if (!object.is_object()) return;
  for (const auto& [name, value] : object.items()) {
    if (value.is_number()) figures[prefix + name] = value;
  }
}

}  // namespace

void refuse_file_name(const std::string& name) {
  throw Error(Status::kFailed, "'{}' is no new, plain name for an output file", name);
}

proto::Progress::Stage stage_after(Next next) {
  switch (next) {
    case Next::kSetUp:
      return proto::Progress::SETTING_UP;
    case Next::kContinue:
      return proto::Progress::RUNNING;
    case Next::kConverged:
      return proto::Progress::CONVERGED;
    case Next::kLimit:
      return proto::Progress::LIMIT;
    case Next::kEarly:
      return proto::Progress::EARLY;
  }
  throw Error(Status::kFailed, "update() returned no bsp::Next");
}

AppOutput finish_app(const LoadedApp& job, const detail::App& app, const detail::Value& state,
                     const Context& last, proto::Progress::Stage stage) {
  const auto [stopped, word] = why_stopped(stage);
  Json result{
      {"format", coord::kStoredFormat}, {"app", job.spec().parameters().app()}, {"stopped", word}};
  Output output{.schema = last.schema,
                .steps = last.step,
                .result = result,
                .stopped = stopped,
                .seed = last.seed};
  if (app.traits().has_scorer) record_reading(job.layout(), result);
  record_unseen(job.layout(), result);
  app.finish(state, output);
  check_file_names(output.files);
  AppOutput finished{result_text(output), std::move(output.summary), std::move(output.files)};
  add_figures(result, "", finished.figures);
  if (result.contains("validation"))
    add_figures(result["validation"], "validation_", finished.figures);
  return finished;
}

}  // namespace bsp::runtime
