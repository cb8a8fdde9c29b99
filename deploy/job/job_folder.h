#pragma once

#include <optional>
#include <string>
#include <vector>

#include "deploy/job/job_request.h"
#include "io/base/descriptor.h"

namespace bsp::deploy {

// Where bsp-run keeps this user's state.
std::string state_folder();

// How long a job that is over is known of.
inline constexpr Duration kRememberedFor = 7 * 24h;

// Throws Error for a name that is not plain.
void check_job_name(const std::string& job);

void make_private_folder(const std::string& folder);

// An flock, which the system releases when its holder dies.
class FileLock {
 public:
  enum class Wait { kNo, kYes };
  static std::optional<FileLock> take(io::Descriptor file, Wait wait);

 private:
  explicit FileLock(io::Descriptor file) : file_(std::move(file)) {}
  io::Descriptor file_;
};

// What the user's machine remembers of one job, in a private folder. See docs/formats.md.
class JobFolder {
 public:
  static constexpr char kSecret[] = "secret";
  static constexpr char kEnsemble[] = "zk";
  static constexpr char kEmbedded[] = "zookeeper";
  static constexpr char kCommitted[] = "committed";
  static constexpr char kCluster[] = "cluster";
  static constexpr char kAlias[] = "alias";

  // Throws Error for a name that is not plain.
  explicit JobFolder(const std::string& job);
  static std::vector<JobFolder> all();
  // Held for moments, by whoever starts, ends or removes any of the user's jobs.
  static FileLock lock_all();

  const std::string& job() const { return job_; }
  const std::string& path() const { return path_; }
  std::string path(const std::string& name) const { return path_ + "/" + name; }

  // Held by the job's launcher for as long as it runs. Makes the folder.
  std::optional<FileLock> lock(FileLock::Wait wait) const;
  // Whether the job runs on this machine at this moment.
  bool has_launcher() const;
  bool has(const std::string& name) const;
  std::optional<std::string> read(const std::string& name) const;
  // Atomic and durable.
  void write(const std::string& name, std::string_view bytes) const;
  void remove(const std::string& name) const;

  // What ZooKeeper and the job's processes call it: its name, unless another secret holds that.
  std::string znode_name() const { return read(kAlias).value_or(job_); }
  void choose_alias() const;

  std::optional<proto::Spec> spec() const;
  // How its last launcher ended, unless that is still running or was killed.
  std::optional<Outcome> outcome() const;
  void set_outcome(const std::optional<Outcome>& outcome) const;
  std::optional<Duration> time_since_outcome() const;
  // Whether there is work that the same command would go on with.
  bool is_unfinished() const;

 private:
  std::string job_;
  std::string path_;
};

}  // namespace bsp::deploy
