#include "tests/protocol/counting_app.h"

#include <fmt/core.h>

#include <utility>

#include "coordinator/protocol/stateful/stateful_app.h"
#include "io/base/error.h"

namespace bsp::coord {
namespace {

uint64_t number_in(std::string_view bytes) { return std::stoull(std::string(bytes)); }

[[noreturn]] void unsupported(const std::string& what) {
  throw Error(Status::kFailed, "the counting job has no " + what);
}

class CountingMaster final : public MasterApp {
 public:
  CountingMaster(const JobShape& shape, Print print) : shape_(shape), print_(std::move(print)) {}

  JobShape shape() const override { return shape_; }
  void start(std::string_view, std::optional<std::string_view> state) override {
    steps_ = state ? number_in(*state) : 0;
  }
  io::Payload open(const proto::Round&) override {
    total_ = 0;
    return state();
  }
  void accept(Range, const io::Payload& result) override {
    if (result.size() > 0) total_ += number_in(*result);
  }
  proto::Progress::Stage update(proto::StepNote&, proto::TelemetryTotals&) override {
    print_(fmt::format("leader: step {} adds up to {}", ++steps_, total_));
    return proto::Progress::RUNNING;
  }
  bool wants_commit() const override { return false; }
  io::Payload state() override { return io::Payload::of(std::to_string(steps_)); }
  proto::Ending stage_output(const proto::Progress&, Epoch) override { return {}; }
  std::string describe(uint32_t partition) const override {
    return fmt::format("partition {}", partition);
  }
  proto::Usage take_usage() override { return {}; }

  std::vector<char*> make_arrays(const std::vector<uint64_t>&) override { unsupported("arrays"); }
  std::optional<std::string> merge_surveys() override { unsupported("input"); }
  void complete(const proto::Ending&) override { unsupported("completion hook"); }

 private:
  const JobShape shape_;
  const Print print_;
  uint64_t steps_ = 0;
  uint64_t total_ = 0;
};

struct Sum final : Answer {
  uint64_t value = 0;
};

class CountingWorker final : public WorkerApp, public StatefulApp {
 public:
  CountingWorker(const JobShape& shape, CheckpointFiles& files) : shape_(shape), files_(files) {}

  JobShape shape() const override { return shape_; }
  StatefulApp* stateful() override { return shape_.is_stateful ? this : nullptr; }
  void open(const proto::Round& round, std::string_view broadcast) override {
    is_saving_ = round.phase() == proto::SAVE;
    steps_ = number_in(broadcast);
  }
  AnswerPtr answer(uint32_t partition, const std::atomic<bool>&, AnswerPtr) override {
    auto sum = std::make_unique<Sum>();
    sum->value = (shape_.is_stateful ? counts_.at(partition) : steps_) + 1;
    for (uint32_t digit = 0; digit < partition; ++digit) sum->value *= 10;
    return sum;
  }
  void combine(Answer& into, AnswerPtr next) override {
    static_cast<Sum&>(into).value += static_cast<Sum&>(*next).value;
  }
  void encode(Answer& answer, io::Buffer& bytes, bool) override {
    if (!is_saving_) bytes.append(std::to_string(static_cast<Sum&>(answer).value));
  }
  bool accumulates() const override { return false; }
  bool needs_state(uint32_t) const override { return false; }
  void prepare(uint32_t) override {}
  void drop(uint32_t) override {}
  void recycle(AnswerPtr) override {}
  proto::Usage take_usage() override { return {}; }

  void adopt_layout(std::string_view) override { unsupported("input"); }
  void adopt_state(std::string_view) override { unsupported("cache"); }
  std::vector<std::string_view> arrays(const Answer&) const override { unsupported("arrays"); }
  void reduce(size_t, std::string&, std::string_view) const override { unsupported("arrays"); }

  io::SpillStore& spill_store() override { return mail_; }
  uint64_t memory() const override { return kMemory; }
  void restart(const proto::PartitionMap& map, const PartitionSet& ours) override {
    counts_.clear();
    ours.for_each([this](uint32_t partition) { counts_[partition] = 0; });
    is_damaged_ = false;
    for (const proto::ShardFile& file : map.files()) {
      is_damaged_ |= !files_.contains(file.name());
      if (is_damaged_) return;
      for (const auto& [partition, count] : files_.at(file.name())) {
        if (ours.contains(partition)) counts_[partition] = count;
      }
    }
  }
  void deliver(std::vector<Letter> messages) override {
    std::string buffer;
    for (const Letter& message : messages)
      counts_.at(message.to) = number_in(message.bytes->read(buffer));
  }
  bool take_outgoing(uint32_t partition, std::vector<Letter>& messages) override {
    if (is_damaged_) throw Error(Status::kFailed, "a checkpoint file is gone");
    messages.push_back({partition, (partition + 1) % shape_.partitions,
                        mail_.keep(std::to_string(counts_.at(partition) + 1))});
    return false;
  }
  std::function<ShardFiles()> make_checkpoint_writer(const std::string& stem) override {
    return [&files = files_, stem, counts = counts_] {
      files[stem] = counts;
      ShardFiles written;
      written.Add()->set_name(stem);
      return written;
    };
  }
  bool is_checkpoint_damaged() const override { return is_damaged_; }

 private:
  static constexpr uint64_t kMemory = 1 << 20;

  const JobShape shape_;
  CheckpointFiles& files_;
  io::SpillStore mail_{kMemory, /*folder=*/""};
  bool is_saving_ = false;
  bool is_damaged_ = false;
  uint64_t steps_ = 0;
  std::map<uint32_t, uint64_t> counts_;
};

}  // namespace

std::unique_ptr<MasterApp> make_counting_master(const JobShape& shape, Print print) {
  return std::make_unique<CountingMaster>(shape, std::move(print));
}

std::unique_ptr<WorkerApp> make_counting_worker(const JobShape& shape, CheckpointFiles& files) {
  return std::make_unique<CountingWorker>(shape, files);
}

}  // namespace bsp::coord
