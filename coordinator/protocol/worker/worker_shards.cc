// What a worker does beyond the usual for stateful partitions.
#include <fmt/core.h>

#include "coordinator/protocol/worker/worker.h"

namespace bsp::coord {

using proto::Message;

void Worker::on_directory(const Message& message, std::string_view directory) {
  // An OPEN that another worker has passed on may be ahead of it.
  if (round_.epoch() != message.round().epoch() ||
      round_.generation() < message.round().generation())
    abandon_round();
  exchange_->on_directory(message.round(), directory);
}

bool Worker::take_mail() {
  try {
    exchange_->hand_over();
    return true;
  } catch (const Error& error) {
    send_failure(todo_, exchange_->ours().runs().front().begin, error);
    abandon_round();
    return false;
  }
}

void Worker::pass_on(Range node) {
  if (round_.phase() == proto::COMPUTE) return exchange_->post(node);
  if (round_.phase() != proto::SAVE) return;
  copied_.add(node);
  if (copied_ == exchange_->ours()) write_copies();
}

void Worker::write_copies() {
  const auto saved = std::make_shared<Message>();
  saved->set_kind(Message::SAVED);
  *saved->mutable_round() = round_;
  exchange_->ours().write_to(saved->mutable_partitions());
  const auto write = job_.shards()->make_checkpoint_writer(fmt::format(
      "e{}-g{}-s{}-w{}", round_.epoch(), round_.generation(), round_.step() - 1, session_.second));
  const auto work = [saved, write] {
    try {
      *saved->mutable_files() = write();
    } catch (const Error& error) {
      saved->mutable_failure()->set_status(static_cast<int>(error.status()));
      saved->mutable_failure()->set_cause(error.what());
    }
  };
  actions_.run_blocking(work, [this, saved] { actions_.send(*saved, nullptr); });
}

}  // namespace bsp::coord
