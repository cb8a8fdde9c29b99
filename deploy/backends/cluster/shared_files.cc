#include "deploy/backends/cluster/shared_files.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "bsp/model.h"
#include "coordinator/control/publishing.h"
#include "deploy/job/apps.h"
#include "deploy/job/job_folder.h"
#include "deploy/process/child.h"
#include "io/net/secret.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {
namespace {

constexpr char kMark[] = "/mark";

std::string beside(const std::string& folder) { return folder + "-kit"; }

// They are one, unless --checkpoints is given.
std::set<std::string> shared_folders(const proto::Spec& spec) {
  return {beside(coord::work_folder(spec)), beside(spec.checkpoints())};
}

}  // namespace

std::string plugin_file_name(std::string_view bytes) {
  return "plugin-" + io::to_hex(io::digest(bytes)) + ".so";
}

void hold_library(std::string_view bytes) {
  static const int held = fcntl(memory_file(bytes).fd(), F_DUPFD_CLOEXEC, kLibraryDescriptor);
  if (held != kLibraryDescriptor)
    throw Error(Status::kUnavailable, "cannot keep the plugin at {}", kLibraryPath);
}

std::string redirect_scorer(const std::string& name, runtime::Plugin& app) {
  Model* model = app.flags().model();
  if (names_a_file(name) || model == nullptr || model->plugin.empty()) return "";
  return std::exchange(model->plugin, kLibraryPath);
}

void write_shared_files(proto::Spec& spec, const std::string& app, std::string_view library) {
  io::Storage& storage = io::any_storage();
  for (const std::string& folder : shared_folders(spec)) {
    make_private_folder(folder);
    storage.write_all(folder + kMark, spec.run());
  }
  spec.set_plugin(library.empty() ? app
                                  : beside(spec.checkpoints()) + "/" + plugin_file_name(library));
  // Processes of an earlier submission may be reading it.
  if (!library.empty() && storage.read_all(spec.plugin()) != library)
    storage.write_all(spec.plugin(), library);
}

std::string open_shared_files(const proto::Spec& spec) {
  io::Storage& storage = io::any_storage();
  for (const std::string& folder : shared_folders(spec)) {
    if (storage.stat(folder + kMark)) continue;
    refuse(
        "it does not see {}, which the steward has made; --output and "
        "--checkpoints must be storage that all processes share",
        folder);
  }
  if (!names_a_file(spec.plugin())) return bundled_app(spec.plugin());
  const std::string bytes = storage.read_all(spec.plugin()).value_or("");
  if (!spec.plugin().ends_with("/" + plugin_file_name(bytes))) {
    refuse("the plugin {} does not match its checksum", spec.plugin());
  }
  hold_library(bytes);
  const bool is_scorer = std::ranges::any_of(
      spec.parameters().flags(), [](const auto& flag) { return flag.value() == kLibraryPath; });
  return is_scorer ? bundled_app(spec.parameters().app()) : kLibraryPath;
}

void remove_shared_files(const proto::Spec& spec) {
  for (const std::string& folder : shared_folders(spec)) io::any_storage().remove(folder);
}

}  // namespace bsp::deploy
