#include "tests/sim/promises.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/control/publishing.h"
#include "coordinator/control/znodes.h"
#include "io/base/checksum.h"
#include "runtime/output/output_folder.h"

namespace bsp::sim {
namespace {

using coord::Op;
using coord::parse;

const std::map<std::string, std::string> kOldFiles{{"result.json", "old"},
                                                   {"part-00000.csv", "old"},
                                                   {"part-00099.csv", "old"},
                                                   {"trial-000/result.json", "old"},
                                                   {"trial-007/result.json", "old"}};

std::string old_manifest() {
  runtime::Manifest manifest{"another", "earlier"};
  for (const auto& [name, bytes] : kOldFiles) manifest.sizes[name] = bytes.size();
  return manifest.to_json();
}

}  // namespace

Promises::Promises(World& world, ZooKeeperModel& zk, DiskModel& disk, const proto::Spec& spec,
                   Reference& reference, bool learns)
    : world_(world),
      zk_(zk),
      disk_(disk),
      spec_(spec),
      root_("/bsp/" + spec.job() + "/" + spec.run()),
      reference_(reference),
      learns_(learns) {
  zk.before_write = [this](const Life& writer, const std::vector<Op>& ops) {
    before_write(writer, ops);
  };
  zk.after_write = [this] { check_commits(); };
  disk.after_change = [this] {
    for (const std::string& file : named_files_) {
      if (disk_.find(file) == nullptr && !published_)
        world_.violate(fmt::format("{} is removed while a commit names it", file));
    }
    check_output();
  };
}

void Promises::plant_old_output() {
  for (const char* folder : {"/trial-000", "/trial-007"}) {
    if (!disk_.is_bucket) disk_.files[spec_.output() + folder];
  }
  for (const auto& [name, bytes] : kOldFiles)
    disk_.files[spec_.output() + "/" + name] = std::make_shared<DiskModel::File>(bytes, true);
  disk_.files[spec_.output() + "/" + coord::kSuccessFile] =
      std::make_shared<DiskModel::File>(old_manifest(), true);
  has_old_output_ = true;
}

void Promises::damage_checkpoint() {
  if (named_files_.empty() || disk_.find(named_files_.back()) == nullptr) return;
  std::string& bytes = disk_.files.at(named_files_.back())->bytes;
  ++bytes[world_.below(bytes.size())];
  damaged_ = true;
}

void Promises::lose_trial_files() {
  const std::string folder = spec_.checkpoints() + "/trials";
  for (const std::string& file : disk_.paths_below(folder)) disk_.files.erase(file);
  disk_.files.erase(folder);
  damaged_ = true;
}

// Promise 3: only the holder of `leader` changes what the job has stored.
void Promises::before_write(const Life& writer, const std::vector<Op>& ops) {
  for (const Op& op : ops) {
    if (!op.path.starts_with(root_ + "/")) continue;
    const std::string name = op.path.substr(root_.size() + 1);
    const bool is_commit = name.starts_with("steps/") || name == "layout" || name == "ending";
    if (!is_commit && !name.starts_with("chunks/") && name != "outcome") continue;
    commits_changed_ = true;
    if (is_commit && op.kind == Op::Kind::kCreate) new_commits_.push_back(name);
    const auto leader = parse<proto::LeaderRecord>(zk_.find(path("leader"))->data);
    if (writer.name != "launcher" &&
        (leader.state() != proto::LeaderRecord::HELD || leader.holder().id() != writer.name)) {
      world_.violate(fmt::format("{} writes {} although it does not lead", writer.name, name));
    }
  }
}

// Promise 4: the newest commit is whole, right, and never goes back.
void Promises::check_commits() {
  if (!std::exchange(commits_changed_, false)) return;
  for (const std::string& name : std::exchange(new_commits_, {})) check_commit(name);
  std::vector<uint64_t> steps;
  for (const std::string& step : zk_.children(path("steps"))) steps.push_back(std::stoull(step));
  std::ranges::sort(steps);
  named_files_.clear();
  for (const uint64_t step : steps) {
    const auto blob = parse<proto::Blob>(zk_.find(path(fmt::format("steps/{}", step)))->data);
    if (blob.has_file()) named_files_.push_back(spec_.checkpoints() + "/" + blob.file());
    for (const std::string& file : blob.shard_files())
      named_files_.push_back(spec_.checkpoints() + "/" + file);
    if (!published_ && !contents_of(blob, /*just_look=*/true))
      world_.violate(fmt::format("part of step {} is gone", step));
  }
  if (steps.size() > spec_.settings().keep()) world_.violate("more steps are kept than --keep");
  const uint64_t newest = steps.empty() ? 0 : steps.back();
  if (newest < newest_step_ && !damaged_ && !published_)
    world_.violate(fmt::format("committed step {} is lost", newest_step_));
  newest_step_ = newest;
}

// Promises 1 and 2: the app fails unless every row has counted once, and its State is the calm
// run's.
void Promises::check_commit(const std::string& name) {
  const auto blob = parse<proto::Blob>(zk_.find(path(name))->data);
  const auto bytes = contents_of(blob, /*just_look=*/false);
  if (!bytes) return world_.violate(name + " is committed before it is durable");
  if (name == "ending") {
    has_ending_ = true;
    return;
  }
  const uint64_t step = name == "layout" ? 0 : std::stoull(name.substr(name.find('/') + 1));
  const uint64_t checksum = io::checksum(std::string_view(*bytes).substr(blob.head_size()));
  if (learns_) reference_.state_checksums[step] = checksum;
  if (may_step_otherwise()) return;
  const auto expected = reference_.state_checksums.find(step);
  if (expected == reference_.state_checksums.end() || expected->second != checksum)
    world_.violate(name + " differs from a calm run's");
}

std::optional<std::string> Promises::contents_of(const proto::Blob& blob, bool just_look) const {
  for (const std::string& name : blob.shard_files()) {
    const DiskModel::File* file = disk_.find(spec_.checkpoints() + "/" + name);
    if (file == nullptr || !file->synced) return std::nullopt;
  }
  if (blob.has_file()) {
    const DiskModel::File* file = disk_.find(spec_.checkpoints() + "/" + blob.file());
    if (file == nullptr || !file->synced) return std::nullopt;
    return just_look ? "" : file->bytes;
  }
  std::string bytes = blob.inline_bytes();
  for (const std::string& chunk : blob.chunks()) {
    const ZooKeeperModel::Node* node = zk_.find(path("chunks/" + chunk));
    if (node == nullptr) return std::nullopt;
    if (!just_look) bytes += node->data;
  }
  return bytes;
}

// _SUCCESS means a whole output, the old or the new, and the new one is there to stay.
void Promises::check_output() {
  const DiskModel::File* success = disk_.find(spec_.output() + "/" + coord::kSuccessFile);
  if (success == nullptr) {
    if (published_ || (has_old_output_ && !has_ending_)) world_.violate("_SUCCESS is removed");
    return;
  }
  static const std::string kOldManifest = old_manifest();
  const bool is_new = success->bytes != kOldManifest;
  if (is_new && !has_ending_) world_.violate("output is published without a commit");
  if (is_new && !std::exchange(published_, true) && learns_) {
    const auto manifest = runtime::Manifest::from_json(success->bytes).value();
    for (const auto& [name, size] : manifest.sizes) {
      if (name != "report.json" && name != runtime::kEventsFile)
        reference_.files[name] = disk_.find(spec_.output() + "/" + name)->bytes;
    }
  }
  for (const auto& [name, bytes] : is_new ? reference_.files : kOldFiles) {
    const DiskModel::File* file = disk_.find(spec_.output() + "/" + name);
    if (file == nullptr || file->bytes != bytes || !file->synced)
      world_.violate(name + " is wrong although _SUCCESS is there");
  }
}

void Promises::check_end_of_done_job() {
  if (!published_) return world_.violate("the job is done without output");
  for (const char* name : {"steps", "chunks"}) {
    if (!zk_.children(path(name)).empty())
      world_.violate(fmt::format("znodes are left under {}", name));
  }
  if (zk_.find(path("layout")) != nullptr || zk_.find(path("ending")) != nullptr)
    world_.violate("a commit is left");
  const std::string prefix = spec_.output() + "/";
  for (const auto& [file, contents] : disk_.files) {
    if (!file.starts_with(prefix)) continue;
    const std::string name = file.substr(prefix.size());
    const bool belongs = reference_.files.contains(name) || name == "report.json" ||
                         name == runtime::kEventsFile || name == coord::kSuccessFile ||
                         (!contents && reference_.files.contains(name + "/result.json"));
    const bool is_orphan =
        name.starts_with(coord::kWorkFolder) && contents && contents->was_last_of_the_dead;
    if (!belongs && !is_orphan) world_.violate(file + " is left behind");
  }
}

}  // namespace bsp::sim
