#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "io/base/spill.h"
#include "io/table/input.h"
#include "runtime/app/loaded_app.h"
#include "runtime/telemetry/telemetry.h"
#include "runtime/worker/pager.h"

namespace bsp::runtime {

// A worker's partitions: in memory up to its budget, and past that on its scratch disk.
// Many threads may call at once, but never two for one partition.
class LoadedPartitions {
 public:
  // Holds a partition that does not stay in memory while it is used. It can be reused.
  struct ReadBuffer {
    detail::ValuePtr data;
    std::string bytes;
  };

  explicit LoadedPartitions(const LoadedApp& app);

  std::string survey(uint32_t partition, const proto::SurveyHints& hints);
  // These two need the layout, and do nothing the second time.
  void observe(uint32_t partition);
  void load(uint32_t partition);
  const detail::Value& data(uint32_t partition, ReadBuffer& read_buffer);
  // After each use of data().
  void end_use(uint32_t partition);
  const detail::Value& no_data() const { return *no_data_; }
  // Moves a partition that will seldom be used to the disk, if that has room.
  void spill_if_large(uint32_t partition);
  // What the app has reported while it loaded the partition, and its observers or null.
  const Telemetry& telemetry(uint32_t partition) const { return slots_[partition].telemetry; }
  detail::Observers* observers(uint32_t partition) { return slots_[partition].observers.get(); }
  // Frees its data alone.
  void unload(uint32_t partition);
  void drop(uint32_t partition);
  io::Budget& budget() { return app_.budget(); }
  Pager& pager() { return pager_; }
  // Counts what was spilled for lack of memory, and not by spill_if_large().
  uint64_t take_bytes_spilled() { return bytes_spilled_.exchange(0) + pager_.take_bytes_written(); }

 private:
  struct Slot {
    std::unique_ptr<io::PartitionReader> reader;
    bool is_loaded = false;
    bool was_offered_to_spill = false;
    detail::ValuePtr data;
    std::optional<io::SpillFile::Extent> spilled;
    uint64_t charged = 0;
    uint64_t paged = 0;  // What the pager has charged.
    bool is_observed = false;
    bool has_load_telemetry = false;  // In load().
    Telemetry telemetry;
    std::unique_ptr<detail::Observers> observers;
  };

  io::PartitionReader& reader(uint32_t partition);
  detail::ValuePtr read(uint32_t partition, Telemetry* telemetry);
  void spill(Slot& slot, const detail::Value& data);
  bool charge(Slot& slot, uint64_t bytes) { return budget().charge(slot.charged, bytes); }

  const LoadedApp& app_;
  std::vector<Slot> slots_;
  io::SpillFile spill_;
  std::atomic<uint64_t> bytes_spilled_ = 0;
  Pager pager_;
  const detail::ValuePtr no_data_ = app_.app().make(detail::App::Kind::kData);
};

}  // namespace bsp::runtime
