#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "bsp/detail/shard_access.h"
#include "runtime/worker/loaded_partitions.h"
#include "runtime/worker/shard_files.h"

namespace bsp::runtime {

// A worker's stateful partitions. Their values share the budget of its input, and past that wait on
// its scratch disk. Nothing is read from a checkpoint before the app asks for it.
// Many threads may call at once, but never two for one partition.
class LoadedShards final : public coord::StatefulApp {
  // A Shard or a Base. It is in the first of these three places that is set, or else is new.
  struct ShardValue {
    detail::ValuePtr value;
    io::SpillStore::Handle spilled;
    SectionPtr saved;  // Null once the value has changed.
    uint64_t bytes = 0;
    uint64_t charged = 0;
    uint64_t paged = 0;  // What the pager has charged.
  };
  struct Slot {
    ShardValue shard;
    ShardValue base;
    SectionPtr saved_letters;          // Instead of `inbox`, or its copy.
    std::vector<coord::Letter> inbox;  // By sender.
    std::vector<coord::Letter> outbox;
    bool has_voted = false;
    uint64_t unsaved_bytes = 0;
  };

 public:
  // One call of the app's on one partition.
  class Access final : public detail::ShardAccess {
   public:
    // Only in a step does the app send letters, and keep its changes.
    Access(LoadedShards& shards, uint32_t partition, const proto::Round& round);
    // Once the call has returned.
    void end();

   private:
    const detail::Value& input() override;
    void drop_input() override;
    detail::Value& shard() override { return use(slot_.shard, detail::App::Kind::kShard, true); }
    const detail::Value& base() override {
      return use(slot_.base, detail::App::Kind::kBase, false);
    }
    detail::Value& edit_base() override { return use(slot_.base, detail::App::Kind::kBase, true); }
    size_t letters() const override { return slot_.inbox.size(); }
    Letter letter(size_t index) override;
    std::string& letter_to(uint32_t partition) override;
    void vote_to_halt() override { slot_.has_voted = true; }

    detail::Value& use(ShardValue& part, detail::App::Kind kind, bool changes);
    void end_use(ShardValue& part, bool measures);

    LoadedShards& shards_;
    Slot& slot_;
    const uint32_t partition_;
    const uint64_t step_;
    const bool is_step_;
    bool has_changed_base_ = false;
    LoadedPartitions::ReadBuffer read_buffer_;
    const detail::Value* input_ = nullptr;
    std::string buffer_;
    std::map<uint32_t, std::string> outgoing_;
  };

  LoadedShards(const LoadedApp& app, LoadedPartitions& input);

  // What a SAVE round does for one partition.
  void copy(uint32_t partition);
  uint64_t unsaved_bytes() const { return unsaved_bytes_; }

  io::SpillStore& spill_store() override { return spill_store_; }
  uint64_t memory() const override { return app_.environment().memory; }
  void restart(const proto::PartitionMap& map, const coord::PartitionSet& ours) override;
  void deliver(std::vector<coord::Letter> letters) override;
  bool take_outgoing(uint32_t partition, std::vector<coord::Letter>& letters) override;
  std::function<coord::ShardFiles()> make_checkpoint_writer(const std::string& stem) override;
  bool is_checkpoint_damaged() const override { return is_checkpoint_damaged_; }

 private:
  SectionPtr copy_of(ShardValue& part, uint32_t partition, Section::Kind kind);
  void join_pieces(std::vector<coord::Letter>& letters);
  std::string read(const Section& section);
  void set_unsaved(Slot& slot, uint64_t bytes) {
    unsaved_bytes_ += bytes - std::exchange(slot.unsaved_bytes, bytes);
  }

  const LoadedApp& app_;
  LoadedPartitions& input_;
  ShardFolder folder_;
  io::SpillStore spill_store_;
  std::vector<Slot> slots_;
  std::atomic<uint64_t> unsaved_bytes_ = 0;
  std::atomic<bool> is_checkpoint_damaged_ = false;
  std::shared_ptr<std::atomic<bool>> is_abandoned_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace bsp::runtime
