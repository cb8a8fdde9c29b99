#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "io/net/link.h"
#include "io/net/receive_buffers.h"
#include "io/uv/uv_loop.h"

namespace bsp::io {

struct TcpOptions {
  std::string key;
  std::string host = "127.0.0.1";  // A numeric address, to listen on and to publish.
  uint16_t first_port = 0;         // 0: the system picks.
  uint16_t last_port = 0;
  uint64_t receive_buffer_bytes = uint64_t{64} << 20;
  Duration handshake_limit = 10s;
  size_t max_handshakes = 512;  // Connections that have not shown the key yet.
};

class TcpNetwork final : public Network {
 public:
  TcpNetwork(UvLoop& loop, TcpOptions options);

  proto::Address listen(Acceptor accept) override;
  std::unique_ptr<Link> connect(const proto::Address& address) override;

 private:
  struct Handshake {
    std::unique_ptr<Link> link;
    std::unique_ptr<Timer> deadline;
  };

  int listen_on(uint16_t port);
  void accept_connection();

  UvLoop& loop_;
  TcpOptions options_;
  std::shared_ptr<ReceiveBuffers> receive_buffers_;
  Acceptor accept_;
  std::unique_ptr<UvHandle<uv_tcp_t>> listener_;
  std::map<uint64_t, Handshake> handshakes_;  // Oldest first.
  uint64_t arrivals_ = 0;
};

}  // namespace bsp::io
