// Stateful partitions in a sweep: one Shard, one Base and one letter hold those of all slots.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "bsp/detail/shard_access.h"
#include "runtime/sweep/trial_runner.h"

namespace bsp::runtime::sweep {

// A sweep's Shard or Base.
class ValuesByAttempt final : public detail::Value {
 public:
  ValuesByAttempt(const Plan& plan, Kind kind);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;

  // Null if nothing is held under that attempt.
  const detail::Value* find(uint64_t attempt) const;
  detail::Value& at(uint64_t attempt);
  bool holds_more_than(const SweepBroadcast& sweep_broadcast) const;
  void keep_only(const SweepBroadcast& sweep_broadcast);
  // Only the Shard's is used.
  TrialRunner& runner();

 private:
  const Plan& plan_;
  const Kind kind_;
  std::map<uint64_t, ValuePtr> values_;  // By attempt.
  std::unique_ptr<TrialRunner> runner_;
};

// One stateful partition, for one step of the sweep.
class SweepShard {
  struct Section {
    size_t letter;
    size_t offset;
    size_t size;
  };

 public:
  // The partition as one trial sees it.
  class TrialShard final : public detail::ShardAccess {
   public:
    TrialShard(SweepShard& shared, size_t slot, std::function<const detail::Value&()> input,
               bool& has_dropped_input);
    // Sends its letters. True unless it has voted to halt and sent none.
    bool end();

   private:
    const detail::Value& input() override;
    void drop_input() override { has_dropped_input_ = true; }
    detail::Value& shard() override { return shared_.shards_.at(task_.attempt); }
    const detail::Value& base() override;
    detail::Value& edit_base() override;
    size_t letters() const override { return task_.has_halted ? 0 : sections_.size(); }
    Letter letter(size_t index) override;
    std::string& letter_to(uint32_t partition) override;
    void vote_to_halt() override { has_voted_ = true; }

    SweepShard& shared_;
    const TrialTask& task_;
    const std::vector<Section>& sections_;
    const std::function<const detail::Value&()> input_;
    bool& has_dropped_input_;
    bool has_voted_ = false;
    std::map<uint32_t, std::string> drafts_;
  };

  SweepShard(detail::ShardAccess& access, const SweepBroadcast& sweep_broadcast);
  TrialRunner& runner() { return shards_.runner(); }
  void drop_input() { access_.drop_input(); }

 private:
  detail::ShardAccess& access_;
  const SweepBroadcast& sweep_broadcast_;
  ValuesByAttempt& shards_;
  std::map<uint64_t, std::vector<Section>> sections_by_attempt_;
};

}  // namespace bsp::runtime::sweep
