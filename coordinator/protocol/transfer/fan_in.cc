#include "coordinator/protocol/transfer/fan_in.h"

#include <utility>

#include "coordinator/protocol/job.h"

namespace bsp::coord {

using proto::Message;

void FanIn::lead(const proto::Round& round, int members) {
  bundle_.Clear();
  bundle_.set_kind(Message::BUNDLE);
  *bundle_.mutable_round() = round;
  bundle_bytes_.start();
  awaited_ = members;
}

void FanIn::on_report(const Message& report, std::string_view bytes) {
  if (awaited_ == 0 || !same_round(report.round(), bundle_.round())) return;
  if (report.has_result()) {
    *bundle_.add_reports() = report;
    bundle_bytes_.current().append(bytes);
  }
  if (--awaited_ == 0) actions_.send(bundle_, bundle_bytes_.payload());
}

void FanIn::follow(const Message& open) {
  owes_report_ = open.has_head();
  if (owes_report_) open_ = open;
}

void FanIn::decline(const Message& open) {
  Message nothing;
  nothing.set_kind(Message::RESULT);
  *nothing.mutable_round() = open.round();
  nothing.set_session(open.session());
  actions_.send_to_peer(open.head(), nothing, nullptr);
}

void FanIn::send(Message& result, const io::Payload& bytes, bool is_last) {
  if (!owes_report_ || !is_last || bytes.size() >= io::kMinSharedBytes) {
    go_direct();
    return actions_.send(result, bytes);
  }
  owes_report_ = false;
  result.set_session(open_.session());
  given_ = result;
  given_.clear_usage();  // They must not count twice.
  given_.clear_counters();
  given_bytes_ = bytes;
  actions_.send_to_peer(open_.head(), result, bytes);
}

void FanIn::go_direct() {
  if (std::exchange(owes_report_, false)) decline(open_);
  if (const auto bytes = std::exchange(given_bytes_, std::nullopt)) actions_.send(given_, *bytes);
}

void FanIn::leave() {
  owes_report_ = false;
  given_bytes_.reset();
}

}  // namespace bsp::coord
