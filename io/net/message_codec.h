#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "io/net/pipeline.h"

namespace bsp::io {

class MessageSink {
 public:
  virtual void authenticated() = 0;
  virtual void deliver(const proto::Message& message, const Payload& payload) = 0;

 protected:
  ~MessageSink() = default;
};

// The last stage: headers are protobuf messages. Its buffers are reused.
class MessageCodec final : public Stage {
 public:
  explicit MessageCodec(MessageSink& sink) : sink_(sink) {}

  void opened() override { sink_.authenticated(); }

  void read(std::string_view header, const Payload& payload) override {
    arena_.Reset();
    auto& message = *google::protobuf::Arena::CreateMessage<proto::Message>(&arena_);
    if (!message.ParseFromArray(header.data(), static_cast<int>(header.size())) ||
        message.kind_case() == proto::Message::KIND_NOT_SET) {
      throw ProtocolError("a header is no message");
    }
    sink_.deliver(message, payload);
  }

  void send(const proto::Message& message, const Payload& payload) {
    message.SerializeToString(&outbound_);
    write(outbound_, payload);
  }

 private:
  MessageSink& sink_;
  // Parsing builds the parts of a `oneof` anew. Those of an ordinary message fit in here.
  alignas(std::max_align_t) std::array<char, 2048> first_block_;
  google::protobuf::Arena arena_{first_block_.data(), first_block_.size()};
  std::string outbound_;
};

}  // namespace bsp::io
