#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/base/trace.h"
#include "io/net/authentication.h"
#include "io/net/framing.h"
#include "io/net/message_codec.h"
#include "io/net/shared_buffers.h"
#include "io/net/shared_memory_ring.h"
#include "io/uv/uv_loop.h"

namespace bsp::io {

// A TCP socket with its pipeline. It frees itself once libuv has let go of it, after close().
class Connection final : private Transport, private MessageSink, private UvLoop::PolledSource {
 public:
  // The one owner's handle.
  class Handle final : public Link {
   public:
    explicit Handle(Connection* connection) : connection_(connection) {}
    ~Handle() override { connection_->close(); }

    void set_handlers(LinkHandlers handlers) override;
    void send(const proto::Message& message, const Payload& payload) override;
    bool congested() const override { return connection_->congested(); }

   private:
    Connection* connection_;
  };

  static std::unique_ptr<Link> connect(UvLoop& loop,
                                       std::shared_ptr<ReceiveBuffers> receive_buffers,
                                       const std::string& key, const sockaddr* address);
  static std::unique_ptr<Link> accept(UvLoop& loop, std::shared_ptr<ReceiveBuffers> receive_buffers,
                                      const std::string& key, uv_stream_t* listener,
                                      Callback authenticated);

 private:
  struct Write {
    uv_write_t request;
    std::string head;
    Payload payload;
  };

  Connection(UvLoop& loop, std::shared_ptr<ReceiveBuffers> receive_buffers,
             Authentication::Side side, const std::string& key);
  ~Connection() { loop_.remove(*this); }

  uv_stream_t* stream() { return reinterpret_cast<uv_stream_t*>(&socket_); }
  void established(int status);
  void received(ssize_t count);
  void written(std::unique_ptr<Write> write, int status);
  bool congested() const { return writes_pending_ > 0 || shared_buffers_.has_unreleased(); }
  Traced trace(Span::Kind kind, const proto::Message& message, const Payload& payload);
  void report_drained();
  void fail(int error);
  void close();

  void transmit(std::string_view head, const Payload& payload) override;
  void resume_reading() override;
  bool poll() override;
  void set_awake(bool awake) override { ring_.set_awake(awake); }
  bool awaits_socket() const override { return !over_ && ring_.awaits_socket(); }
  void authenticated() override;
  void deliver(const proto::Message& message, const Payload& payload) override;

  UvLoop& loop_;
  std::shared_ptr<ReceiveBuffers> receive_buffers_;
  uv_tcp_t socket_{};
  uv_connect_t connecting_{};
  Framing framing_{*this, *receive_buffers_};
  Authentication authentication_;
  SharedMemoryRing ring_;
  SharedBuffers shared_buffers_{ring_, receive_buffers_, [this] { report_drained(); }};
  MessageCodec codec_{*this};
  // Shared, since a handler may replace the handlers while it runs.
  std::shared_ptr<LinkHandlers> handlers_;
  Callback on_authenticated_;
  std::vector<std::unique_ptr<Write>> spare_writes_;
  size_t writes_pending_ = 0;
  uint64_t messages_sent_ = 0;
  uint64_t messages_received_ = 0;
  bool over_ = false;
  Lifetime lifetime_;
};

}  // namespace bsp::io
