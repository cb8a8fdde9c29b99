// A job's events in its folder, for other commands to follow. See docs/formats.md.
#pragma once

#include <functional>

#include "deploy/job/job_folder.h"
#include "deploy/job/line_buffer.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {

// Its calls throw Error.
class FeedWriter {
 public:
  // Removes what an earlier launch has left: its events and its logs.
  static void clear(const JobFolder& folder);

  explicit FeedWriter(const JobFolder& folder);
  void add(const coord::Event& event, std::string_view line);

 private:
  std::string present_;
  io::Descriptor log_;
  runtime::CommitThinner thinner_;
  std::string newest_commit_;
};

class FeedReader {
 public:
  using Take = std::function<void(const coord::Event& event, std::string_view line)>;

  explicit FeedReader(JobFolder folder) : folder_(std::move(folder)) {}
  // Gives each line that is new since the last call. A later launch is read from its start.
  void catch_up(const Take& take) { read(take, /*skims=*/false); }
  // The same, but of very many only those that a BacklogSampler takes, and then its summary.
  void skim(const Take& take) { read(take, /*skims=*/true); }

 private:
  void read(const Take& take, bool skims);

  JobFolder folder_;
  io::Descriptor log_;
  LineBuffer lines_;
  uint64_t offset_ = 0;
  std::string present_;
};

// The first line of a launch, with what the run's log says of earlier ones. `settled` overrides the
// request's options.
event::Job job_event(const JobRequest& request, const proto::Spec& spec,
                     const event::Texts& settled = {});

}  // namespace bsp::deploy
