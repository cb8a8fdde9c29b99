#include "coordinator/control/publishing.h"

namespace bsp::coord {

using IfPresent = io::Storage::IfPresent;

std::string work_folder(const proto::Spec& spec) {
  return spec.output() + "/" + kWorkFolder + "/" + spec.run();
}

// Every move has the staging folder at one end. A stale master finds its source gone, or its
// destination taken, or the folder gone: it can never move a published file.
bool publish(io::Storage& storage, const std::string& output, const proto::Ending& ending) {
  const auto staged = [&](const std::string& name) { return ending.folder() + "/" + name; };
  const auto published = [&](const std::string& name) { return output + "/" + name; };
  if (storage.stat(staged(kSuccessFile))) {
    for (const std::string& name : ending.retired()) {
      storage.move(published(name), staged(kRetiredPrefix + name), IfPresent::kKeep);
    }
    for (const auto& file : ending.files()) {
      const bool moved =
          storage.move(staged(file.staged()), published(file.name()), IfPresent::kReplace);
      if (!moved && !storage.stat(published(file.name()))) return false;
    }
    storage.sync_folder(output);
    storage.move(staged(kSuccessFile), published(kSuccessFile), IfPresent::kReplace);
  }
  if (storage.read_all(published(kSuccessFile)) != ending.success()) return false;
  storage.sync_folder(output);
  return true;
}

void remove_run_files(io::Storage& storage, const proto::Spec& spec) {
  for (const std::string& folder : {work_folder(spec), spec.checkpoints()}) {
    // Renamed first: while a folder is being emptied, the places of retired files would be free.
    const std::string doomed = folder + "-removed";
    storage.remove(doomed);
    storage.move(folder, doomed, IfPresent::kReplace);
    storage.remove(doomed);
  }
  storage.remove_if_empty(spec.output() + "/" + kWorkFolder);
}

}  // namespace bsp::coord
