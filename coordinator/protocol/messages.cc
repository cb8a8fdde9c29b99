#include "coordinator/protocol/messages.h"

#include <array>

namespace bsp::coord {

using proto::Message;

bool is_between_workers(const Message& message) {
  return message.has_relay() || message.has_slice() || message.has_mail() ||
         message.has_receipt() || message.open().has_session() || message.result().has_session();
}

std::string_view message_name(uint32_t kind) {
  static constexpr std::array kNames{
      "HELLO",      "WELCOME", "CRASH",         "HEARTBEAT", "LEASE",    "OPEN",     "ASK",
      "WITHDRAW",   "STATE",   "RELEASE",       "JOIN",      "HOLDINGS", "RESULT",   "FAILURE",
      "NEED_STATE", "STALLED", "FORWARD",       "BUNDLE",    "RELAY",    "RECEIVED", "TRANSFER",
      "SLICE",      "REDUCED", "PARTITION_MAP", "MAIL",      "RECEIPT",  "SAVED"};
  static_assert(kNames.size() == Message::kSaved - Message::kHello + 1);
  const uint32_t index = kind - Message::kHello;
  return index < kNames.size() ? kNames[index] : "";
}

}  // namespace bsp::coord
