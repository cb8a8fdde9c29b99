#pragma once

#include <map>
#include <string>
#include <vector>

#include "bsp/output.h"
#include "runtime/app/loaded_app.h"
#include "runtime/output/output_folder.h"

namespace bsp::runtime {

[[noreturn]] void refuse_file_name(const std::string& name);

struct AppOutput {
  std::string result;  // The text of result.json.
  std::string summary;
  std::vector<Output::File> files;
  // The result's own numbers, and those in its `validation` as validation_NAME.
  std::map<std::string, double> figures;
};

proto::Progress::Stage stage_after(Next next);

// Calls finish() of the job's app, or of one of its trials. `last` is the last step's context.
AppOutput finish_app(const LoadedApp& job, const detail::App& app, const detail::Value& state,
                     const Context& last, proto::Progress::Stage stage);

}  // namespace bsp::runtime
