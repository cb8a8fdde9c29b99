#include "io/uv/tcp_network.h"

#include <fmt/core.h>

#include "io/base/error.h"
#include "io/uv/connection.h"

namespace bsp::io {
namespace {

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

SocketAddress socket_address(const std::string& host, int port) {
  SocketAddress address{};
  if (uv_ip4_addr(host.c_str(), port, &address.v4) != 0 &&
      uv_ip6_addr(host.c_str(), port, &address.v6) != 0) {
    refuse("'{}' is not an IP address", host);
  }
  return address;
}

}  // namespace

TcpNetwork::TcpNetwork(UvLoop& loop, TcpOptions options)
    : loop_(loop),
      options_(std::move(options)),
      receive_buffers_(std::make_shared<ReceiveBuffers>(options_.receive_buffer_bytes)) {}

proto::Address TcpNetwork::listen(Acceptor accept) {
  accept_ = std::move(accept);
  int status = UV_EADDRINUSE;
  for (int port = options_.first_port; port <= options_.last_port && status == UV_EADDRINUSE;
       ++port) {
    status = listen_on(port);
  }
  const auto action = fmt::format("listen on {}, ports {}-{}", options_.host, options_.first_port,
                                  options_.last_port);
  check_uv(status, action.c_str());

  SocketAddress bound{};
  int size = sizeof bound;
  check_uv(uv_tcp_getsockname(listener_->get(), &bound.any, &size), action.c_str());
  proto::Address address;
  address.set_host(options_.host);
  address.set_port(ntohs(bound.any.sa_family == AF_INET ? bound.v4.sin_port : bound.v6.sin6_port));
  return address;
}

int TcpNetwork::listen_on(uint16_t port) {
  const SocketAddress address = socket_address(options_.host, port);
  listener_ = std::make_unique<UvHandle<uv_tcp_t>>(this);
  uv_tcp_init(loop_.uv(), listener_->get());
  if (const int status = uv_tcp_bind(listener_->get(), &address.any, 0); status < 0) return status;
  return uv_listen(listener_->stream(), SOMAXCONN, [](uv_stream_t* listener, int status) {
    if (status == 0) static_cast<TcpNetwork*>(listener->data)->accept_connection();
  });
}

void TcpNetwork::accept_connection() {
  if (handshakes_.size() >= options_.max_handshakes) handshakes_.erase(handshakes_.begin());
  const uint64_t number = ++arrivals_;
  const auto drop = [this, number] { handshakes_.erase(number); };
  Handshake& stranger = handshakes_[number];
  stranger.link =
      Connection::accept(loop_, receive_buffers_, options_.key, listener_->stream(), [=, this] {
        auto link = std::move(handshakes_.at(number).link);
        drop();
        accept_(std::move(link));
      });
  stranger.link->set_handlers({.closed = [drop](Closure) { drop(); }});
  stranger.deadline = loop_.timer(drop);
  stranger.deadline->start(options_.handshake_limit);
}

std::unique_ptr<Link> TcpNetwork::connect(const proto::Address& address) {
  const SocketAddress peer = socket_address(address.host(), static_cast<int>(address.port()));
  return Connection::connect(loop_, receive_buffers_, options_.key, &peer.any);
}

}  // namespace bsp::io
