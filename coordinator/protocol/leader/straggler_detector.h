#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "coordinator/protocol/ids.h"
#include "io/base/loop.h"

namespace bsp::coord {

// Decides when a worker is late enough for a backup, and when it is benched.
//
// A worker is late once it has taken twice as long as the faster half. A backup has to load the
// partitions first, so it starts only when the lateness, summed over recent steps, has cost as much
// as that would. A worker that backups beat twice running is benched, for longer each time. One
// that beats its backups has heavy partitions and no slow machine, and is given more time.
class StragglerDetector {
 public:
  void open_round();
  // `waves` is its partitions over its threads. Without `backup_cost` it is not judged this round.
  void started(WorkerId id, Time now, uint32_t waves, std::optional<Duration> backup_cost);
  void finished(WorkerId id, Time now);
  void backed_up(WorkerId id) { records_.at(id).backed_up = true; }
  // Others answered for all that it was asked. True if it is now benched.
  bool beaten(WorkerId id, Time now, Step step);
  void remove(WorkerId id) { records_.erase(id); }

  // True once in a round: enough have finished to tell who is late.
  bool take_pace_known();
  // Of a worker that is still computing, with no backup yet.
  std::optional<Time> late_at(WorkerId id) const;
  // The benched workers that are due another try.
  std::vector<WorkerId> take_due_for_retry(Time now, Step step);

 private:
  struct Record {
    uint64_t round = 0;  // In which it is being judged.
    Time started{};
    uint32_t waves = 1;
    Duration backup_cost{};
    bool backed_up = false;
    Duration lateness{};  // Summed over recent steps.
    uint32_t timeout_factor = 1;
    uint32_t defeats = 0;
    uint32_t benchings = 0;
  };
  struct Benched {
    WorkerId id;
    Time until;
    Step until_step;
  };

  Duration expected_at_most(const Record& record) const { return 2 * pace_ * record.waves; }
  bool pace_is_known() const { return finished_ > 0 && 2 * finished_ >= judged_; }

  std::map<WorkerId, Record> records_;
  std::vector<Benched> benched_;
  uint64_t round_ = 0;
  uint32_t judged_ = 0;
  uint32_t finished_ = 0;
  Duration pace_{};  // For one wave.
  bool pace_announced_ = false;
};

}  // namespace bsp::coord
