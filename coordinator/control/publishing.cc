#include "coordinator/control/publishing.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "io/storage/location.h"
#include "io/storage/object_store.h"

namespace bsp::coord {
namespace {

using IfPresent = io::Storage::IfPresent;

constexpr char kRetiredFolder[] = "old";
constexpr char kTicketPrefix[] = "retiring-";

// The subfolders that these files are in. Only a sweep's output has any.
template <class Files, class Name = std::identity>
std::set<std::string> folders_of(const Files& files, Name name_of = {}) {
  std::set<std::string> folders;
  for (const auto& file : files) {
    const std::string& name = std::invoke(name_of, file);
    if (const size_t slash = name.find('/'); slash != std::string::npos)
      folders.insert(name.substr(0, slash));
  }
  return folders;
}

// The first file, which may be _SUCCESS, and then the others in any order.
void for_each_retired(const proto::Ending& ending,
                      const std::function<void(const std::string&)>& retire) {
  retire(ending.retired(0));
  io::for_each_file(ending.folder(), ending.retired_size() - 1,
                    [&](size_t index) { retire(ending.retired(static_cast<int>(index) + 1)); });
}

// The folder is renamed first, for two reasons. No stale process can add to it while it is emptied.
// And its name is gone even if it cannot be removed: on NFS and FUSE an open file stays.
void remove_folder(io::Storage& storage, const std::string& folder) {
  const std::string renamed = folder + "-removed";
  storage.remove(renamed);
  if (storage.stat(renamed)) return storage.remove(folder);
  storage.move(folder, renamed, IfPresent::kReplace);
  storage.remove(renamed);
}

// The old files go through a folder that is removed before anything is published, so a stale master
// has nowhere to move a new one to.
void move_old_output(io::Storage& storage, const std::string& output, const proto::Ending& ending) {
  const std::string retired_folder = ending.folder() + "/" + kRetiredFolder;
  for_each_retired(ending, [&](const std::string& name) {
    std::string flat = name;
    std::ranges::replace(flat, '/', '+');
    storage.move(output + "/" + name, retired_folder + "/" + flat, IfPresent::kReplace);
  });
  for (const std::string& folder : folders_of(ending.retired()))
    storage.remove_if_empty(output + "/" + folder);
  remove_folder(storage, retired_folder);
}

// An object can only be erased, and a late erasure would hit whatever has that name by then. So
// each needs a permit, which is withdrawn before anything is published. A master leaves a ticket
// before it uses the permit: one that finds no other ticket knows that no erasure is under way.
void erase_old_output(io::Storage& storage, io::ObjectStore& objects, const std::string& output,
                      const proto::Ending& ending, Epoch epoch) {
  const std::string permit = ending.folder() + "/" + kRetiredSuccessFile;
  const std::string ticket = fmt::format("{}{}", kTicketPrefix, epoch.value());
  storage.write_all(ending.folder() + "/" + ticket, "");
  for_each_retired(ending, [&](const std::string& name) {
    objects.erase_by_permit(output + "/" + name, permit);
  });
  objects.erase(permit);
  const auto is_other_ticket = [&](const io::FileInfo& file) {
    return file.name.starts_with(kTicketPrefix) && file.name != ticket;
  };
  if (std::ranges::any_of(storage.list(ending.folder()), is_other_ticket))
    objects.outwait_permits();
}

}  // namespace

void prepare_retirement(io::Storage& storage, const std::string& folder,
                        std::string_view manifest) {
  if (storage.object_store(folder) == nullptr) storage.make_folder(folder + "/" + kRetiredFolder);
  storage.write_all(folder + "/" + kRetiredSuccessFile, manifest);
}

std::string work_folder(const proto::Spec& spec) {
  return spec.output() + "/" + kWorkFolder + "/" + spec.run();
}

std::string staging_folder(const proto::Spec& spec, Epoch epoch) {
  return fmt::format("{}/e{}-output", work_folder(spec), epoch.value());
}

// Every new file comes out of the staging folder, so a stale master finds its source gone.
bool publish(io::Storage& storage, const std::string& output, const proto::Ending& ending,
             Epoch epoch) {
  const auto staged = [&](const std::string& name) { return ending.folder() + "/" + name; };
  const auto published = [&](const std::string& name) { return output + "/" + name; };
  if (storage.stat(staged(kSuccessFile))) {
    io::ObjectStore* objects = storage.object_store(output);
    if (!ending.retired().empty()) {
      objects != nullptr ? erase_old_output(storage, *objects, output, ending, epoch)
                         : move_old_output(storage, output, ending);
    }
    const auto folders = objects != nullptr
                             ? std::set<std::string>()
                             : folders_of(ending.files(), &proto::Ending::File::name);
    for (const std::string& folder : folders) storage.make_folder(published(folder));
    std::atomic<bool> has_vanished = false;
    io::for_each_file(output, ending.files_size(), [&](size_t index) {
      const auto& file = ending.files(static_cast<int>(index));
      const bool moved =
          storage.move(staged(file.staged()), published(file.name()), IfPresent::kReplace);
      if (!moved && !storage.stat(published(file.name()))) has_vanished = true;
    });
    if (has_vanished) return false;
    for (const std::string& folder : folders) storage.sync_folder(published(folder));
    storage.sync_folder(output);
    storage.move(staged(kSuccessFile), published(kSuccessFile), IfPresent::kReplace);
  }
  if (storage.read_all(published(kSuccessFile)) != ending.success()) return false;
  storage.sync_folder(output);
  return true;
}

void remove_run_files(io::Storage& storage, const proto::Spec& spec) {
  for (const std::string& folder : {work_folder(spec), spec.checkpoints()}) {
    storage.object_store(folder) != nullptr ? storage.remove(folder)
                                            : remove_folder(storage, folder);
  }
  storage.remove_if_empty(spec.output() + "/" + kWorkFolder);
}

}  // namespace bsp::coord
