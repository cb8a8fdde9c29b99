#pragma once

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
    if (!inbound_.ParseFromArray(header.data(), static_cast<int>(header.size())) ||
        !inbound_.has_kind()) {
      throw ProtocolError("a header is no message");
    }
    sink_.deliver(inbound_, payload);
  }

  void send(const proto::Message& message, const Payload& payload) {
    message.SerializeToString(&outbound_);
    write(outbound_, payload);
  }

 private:
  MessageSink& sink_;
  proto::Message inbound_;
  std::string outbound_;
};

}  // namespace bsp::io
