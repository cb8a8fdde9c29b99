#include "coordinator/protocol/worker/partition_hooks.h"

#include <fmt/core.h>

#include "coordinator/protocol/stateful/letter_exchange.h"

namespace bsp::coord {
namespace {

class StatefulHooks final : public PartitionHooks {
 public:
  StatefulHooks(const WorkerContext& context, StatefulApp& app)
      : context_(context), app_(app), exchange_(context, app) {}

  void on_connected(Epoch epoch, WorkerId self) override {
    self_ = self;
    exchange_.on_connected(epoch, self);
  }

  void on_message(const proto::Message& message, std::string_view payload) override {
    if (message.has_mail()) exchange_.on_mail(message.round(), message.mail(), payload);
    if (message.has_receipt()) exchange_.on_receipt(message.round(), message.receipt());
    if (!message.has_partition_map()) return;
    proto::PartitionMap& map = unrestored_.emplace();
    BSP_CHECK(map.ParseFromArray(payload.data(), static_cast<int>(payload.size())));
    exchange_.on_partition_map(message.round().generation(), map);
  }

  void on_wake() override { exchange_.on_wake(); }

  void open() override {
    copied_.clear();
    if (has_state()) exchange_.open();
  }
  void close() override { exchange_.close(); }

  void restore_if_due() override {
    if (const auto map = std::exchange(unrestored_, std::nullopt))
      app_.restart(*map, exchange_.ours());
  }

  bool deliver_mail() override {
    if (!has_state()) return true;
    if (!exchange_.is_ready()) return false;
    exchange_.deliver();
    return true;
  }

  bool is_congested() const override { return has_state() && exchange_.is_congested(); }

  void on_answered(Range node) override {
    if (context_.round.phase() == proto::COMPUTE) return exchange_.send_outgoing(node);
    if (context_.round.phase() != proto::SAVE) return;
    copied_.add(node);
    if (copied_ == exchange_.ours()) write_checkpoint();
  }

  bool votes_to_halt() const override { return exchange_.is_quiet(); }
  bool is_checkpoint_damaged() const override {
    return has_state() && app_.is_checkpoint_damaged();
  }

 private:
  // While the input is surveyed, the partitions have none yet.
  bool has_state() const { return context_.round.phase() != proto::SURVEY; }

  // In the background, while later steps compute.
  void write_checkpoint() {
    const proto::Round& round = context_.round;
    const auto message = std::make_shared<proto::Message>();
    proto::Saved& saved = compose(*message, round, &proto::Message::mutable_saved);
    exchange_.ours().write_to(saved.mutable_partitions());
    const auto write = app_.make_checkpoint_writer(fmt::format(
        "e{}-g{}-s{}-w{}", round.epoch(), round.generation(), round.step() - 1, self_.value()));
    const auto work = [message, &saved, write] {
      try {
        *saved.mutable_files() = write();
      } catch (const Error& error) {
        saved.mutable_failure()->set_status(static_cast<int>(error.status()));
        saved.mutable_failure()->set_cause(error.what());
      }
    };
    context_.actions.run_blocking(work,
                                  [this, message] { context_.actions.send(*message, nullptr); });
  }

  const WorkerContext& context_;
  StatefulApp& app_;
  LetterExchange exchange_;
  WorkerId self_;
  std::optional<proto::PartitionMap> unrestored_;  // The app has yet to start from it.
  PartitionSet copied_;                            // In the open SAVE round.
};

}  // namespace

std::unique_ptr<PartitionHooks> make_partition_hooks(const WorkerContext& context) {
  if (StatefulApp* app = context.app.stateful())
    return std::make_unique<StatefulHooks>(context, *app);
  return std::make_unique<PartitionHooks>();
}

}  // namespace bsp::coord
