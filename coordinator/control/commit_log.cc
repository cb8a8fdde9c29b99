#include "coordinator/control/commit_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "coordinator/protocol/commit_pacing.h"
#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {
namespace {

std::optional<Epoch> epoch_of_file(const std::string& name) {
  int32_t epoch = 0;
  if (!name.starts_with('e')) return std::nullopt;
  const auto [end, error] = std::from_chars(name.data() + 1, name.data() + name.size(), epoch);
  return error == std::errc() && *end == '-' ? std::optional(Epoch(epoch)) : std::nullopt;
}

}  // namespace

void name_shard_files(const proto::Progress& progress, proto::Blob& blob) {
  std::set<std::string> names;
  for (const proto::ShardFile& file : progress.shard_files()) names.insert(file.name());
  blob.mutable_shard_files()->Assign(names.begin(), names.end());
}

std::string step_znode(uint64_t step) { return fmt::format("steps/{}", step); }

Task<std::vector<std::string>> list_steps(Znodes& run) {
  std::vector<std::string> names = co_await run.list("steps");
  std::ranges::sort(names, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });
  for (std::string& name : names) name.insert(0, "steps/");
  co_return names;
}

Task<std::optional<BlobContents>> CommitLog::read(std::string name) {
  if (!commits_.contains(name)) {
    const Reply node = co_await membership_.znodes().get(name);
    if (!node.ok()) co_return std::nullopt;
    commits_[name] = parse<proto::Blob>(node.data);
  }
  auto contents = co_await membership_.read(commits_[name]);
  if (!contents) {
    // Some of its chunks may be missing. remove_orphans() removes the others.
    commits_[name].clear_chunks();
    co_await drop_damaged(name);
  }
  co_return contents;
}

Task<> CommitLog::drop_damaged(std::string name) {
  co_await drop(name);
  membership_.env().events.emit(event::Damaged{name});
}

Task<std::optional<proto::Ending>> CommitLog::recover_ending() {
  const auto ending = co_await read("ending");
  if (!ending) co_return std::nullopt;
  co_return parse<proto::Ending>(ending->head);
}

Task<NewestCommits> CommitLog::recover() {
  NewestCommits recovered;
  if (membership_.spec().has_input_plan()) {
    const auto layout = co_await read("layout");
    if (layout) recovered.layout = layout->body;
  }
  const std::vector<std::string> names = co_await list_steps(membership_.znodes());
  steps_.assign(names.begin(), names.end());
  for (const std::string& name : names) {
    const Reply node = co_await membership_.znodes().get(name);
    commits_[name] = parse<proto::Blob>(node.data);
  }
  while (!steps_.empty() && !recovered.newest) {
    const auto step = co_await read(steps_.back());
    if (!step) continue;
    recovered.newest = CommitData{parse<proto::Progress>(step->head), step->body};
    // The leader that committed it may have died before it emitted the events.
    announce(recovered.newest->progress);
  }
  co_return recovered;
}

Task<> CommitLog::remove_orphans() {
  std::set<std::string> named;
  for (const auto& [name, blob] : commits_)
    named.insert(blob.chunks().begin(), blob.chunks().end());
  const std::vector<std::string> chunks = co_await membership_.znodes().list("chunks");
  for (const std::string& chunk : chunks) {
    const auto remove = ops(Op::remove("chunks/" + chunk));
    if (!named.contains(chunk)) co_await fence_.write(remove);
  }
  co_await remove_unnamed_files(fence_.epoch());
}

Task<> CommitLog::remove_unnamed_files(Epoch below_epoch) {
  std::set<std::string> named;
  for (const auto& [name, blob] : commits_) {
    named.insert(blob.file());
    named.insert(blob.shard_files().begin(), blob.shard_files().end());
  }
  Env& env = membership_.env();
  const io::Callback remove_files = [&storage = env.storage,
                                     folder = membership_.spec().checkpoints(), epoch = below_epoch,
                                     named] {
    for (const io::FileInfo& file : storage.list(folder)) {
      if (file.is_folder || named.contains(file.name)) continue;
      if (epoch_of_file(file.name).value_or(epoch) < epoch)
        storage.remove(folder + "/" + file.name);
    }
  };
  co_await offload(env.control.loop, env.control.pool, remove_files);
}

Task<proto::Blob> CommitLog::put(std::string head, io::Payload body) {
  Env& env = membership_.env();
  const std::string name = fmt::format("e{}-{}", fence_.epoch().value(), ++blobs_written_);
  const std::string& folder = membership_.spec().checkpoints();
  const size_t size = head.size() + body.size();
  if (size <= kChunkBytes) co_return store_blob(env.storage, folder, name, head, *body);
  if (size > kMaxBytesInZooKeeper) {
    const auto blob = std::make_shared<proto::Blob>();
    const io::Callback store = [blob, &storage = env.storage, folder, name, head, body] {
      *blob = store_blob(storage, folder, name, head, *body);
    };
    co_await offload(env.control.loop, env.control.pool, store);
    co_return *blob;
  }
  proto::Blob blob = describe_blob(head, *body);
  const std::string bytes = head.append(*body);
  for (size_t at = 0; at < size; at += kChunkBytes) {
    const std::string chunk = fmt::format("{}-{}", name, blob.chunks_size());
    const auto create = ops(Op::create("chunks/" + chunk, bytes.substr(at, kChunkBytes)));
    co_await fence_.write(create);
    blob.add_chunks(chunk);
  }
  co_return blob;
}

Task<CommitLog::Cost> CommitLog::commit(CommitData data) {
  io::Loop& loop = membership_.env().control.loop;
  const uint64_t step = data.progress.step();
  const std::string name = step == 0 ? "layout" : step_znode(step);
  const Time began = loop.now();
  const std::string head = step == 0 ? "" : data.progress.SerializeAsString();
  proto::Blob blob = co_await put(head, std::move(data.body));
  name_shard_files(data.progress, blob);
  const Duration busy = blob.chunks().empty() ? loop.now() - began : Duration();

  // The oldest step goes in the same write, so that ZooKeeper never holds more than --keep.
  const bool is_full = step > 0 && steps_.size() >= membership_.spec().settings().keep();
  const std::string oldest = is_full ? steps_.front() : "";
  std::vector<Op> changes = ops_to_remove(oldest);
  changes.push_back(Op::create(name, blob.SerializeAsString()));
  co_await fence_.write(std::move(changes));
  commits_[name] = blob;
  if (step > 0) {
    steps_.push_back(name);
    const auto events = commit_events(data.progress, blob.size(), to_seconds(loop.now() - began));
    for (const Event& event : events) membership_.env().events.emit(event);
  }
  co_await forget(oldest);
  while (steps_.size() > membership_.spec().settings().keep()) co_await drop(steps_.front());
  // Workers start on no other checkpoint until this call has ended.
  if (!blob.shard_files().empty()) co_await remove_unnamed_files(fence_.epoch() + 1);
  const Duration before = blob.has_file() ? std::exchange(last_file_write_, busy) : busy;
  co_return Cost{busy, commit_interval(blob.size(), usual_time_to_write(busy, before))};
}

Task<> CommitLog::commit_ending(proto::Ending ending) {
  const proto::Blob blob = co_await put(ending.SerializeAsString(), io::Payload());
  const auto create = ops(Op::create("ending", blob.SerializeAsString()));
  co_await fence_.write(create);
  commits_["ending"] = blob;
}

std::vector<Op> CommitLog::ops_to_remove(const std::string& name) const {
  const auto found = commits_.find(name);
  if (found == commits_.end()) return {};
  std::vector<Op> changes = ops(Op::remove(name));
  for (const std::string& chunk : found->second.chunks())
    changes.push_back(Op::remove("chunks/" + chunk));
  return changes;
}

Task<> CommitLog::drop(std::string name) {
  co_await fence_.write(ops_to_remove(name));
  co_await forget(name);
}

// Removes the file of a commit whose znode has been removed.
Task<> CommitLog::forget(std::string name) {
  std::erase(steps_, name);
  const auto commit = commits_.extract(name);
  if (!commit || !commit.mapped().has_file()) co_return;
  Env& env = membership_.env();
  const io::Callback remove = [&storage = env.storage, path = membership_.spec().checkpoints() +
                                                              "/" + commit.mapped().file()] {
    storage.remove(path);
  };
  co_await offload(env.control.loop, env.control.pool, remove);
}

Task<> CommitLog::drop_state() {
  std::vector<std::string> names = co_await list_steps(membership_.znodes());
  const Reply layout = co_await membership_.znodes().get("layout");
  if (layout.ok()) names.emplace_back("layout");
  const std::vector<std::string> chunks = co_await membership_.znodes().list("chunks");
  const auto& kept = commits_.at("ending").chunks();
  for (const std::string& chunk : chunks) {
    if (std::ranges::find(kept, chunk) == kept.end()) names.push_back("chunks/" + chunk);
  }
  // At least one write, since it is also the proof that we lead, before the files are removed.
  constexpr size_t kPerWrite = 256;
  for (size_t first = 0; first == 0 || first < names.size(); first += kPerWrite) {
    std::vector<Op> changes;
    for (size_t i = first; i < std::min(first + kPerWrite, names.size()); ++i) {
      changes.push_back(Op::remove(names[i]));
    }
    co_await fence_.write(std::move(changes));
  }
}

void CommitLog::announce(const proto::Progress& progress) {
  for (const Event& event : commit_events(progress)) membership_.env().events.emit(event);
}

}  // namespace bsp::coord
