#include "io/uv/connection.h"

#include <algorithm>
#include <array>
#include <utility>

namespace bsp::io {
namespace {

// Not uv_buf_init, whose length is 32 bits wide.
uv_buf_t buffer_of(std::string_view bytes) {
  return {const_cast<char*>(bytes.data()), bytes.size()};
}

Closure closure_of(int error) {
  if (error == UV_EOF || error == UV_ECONNRESET || error == UV_EPIPE) return Closure::kByPeer;
  return error == UV_ECONNREFUSED ? Closure::kRefused : Closure::kBroken;
}

std::string host_at(const uv_tcp_t& socket, decltype(uv_tcp_getsockname)* which_end) {
  sockaddr_storage address{};
  int size = sizeof address;
  std::array<char, INET6_ADDRSTRLEN> name{};
  which_end(&socket, reinterpret_cast<sockaddr*>(&address), &size);
  uv_ip_name(reinterpret_cast<sockaddr*>(&address), name.data(), name.size());
  return name.data();
}

template <class Handle>
Connection& owner(Handle* handle) {
  return *static_cast<Connection*>(handle->data);
}

}  // namespace

void Connection::Handle::set_handlers(LinkHandlers handlers) {
  connection_->handlers_ = std::make_shared<LinkHandlers>(std::move(handlers));
}

void Connection::Handle::send(const proto::Message& message, const Payload& payload) {
  if (connection_->over_) return;
  const Traced traced = connection_->trace(Span::Kind::kSend, message, payload);
  connection_->codec_.send(message, payload);
  connection_->loop_.expect_more();
}

Connection::Connection(UvLoop& loop, std::shared_ptr<ReceiveBuffers> receive_buffers,
                       Authentication::Side side, const std::string& key)
    : loop_(loop), receive_buffers_(std::move(receive_buffers)), authentication_(side, key) {
  uv_tcp_init(loop.uv(), &socket_);
  socket_.data = connecting_.data = this;
  framing_.then(authentication_).then(ring_).then(shared_buffers_).then(codec_);
}

std::unique_ptr<Link> Connection::connect(UvLoop& loop,
                                          std::shared_ptr<ReceiveBuffers> receive_buffers,
                                          const std::string& key, const sockaddr* address) {
  auto* self = new Connection(loop, std::move(receive_buffers), Authentication::Side::kClient, key);
  const int status =
      uv_tcp_connect(&self->connecting_, &self->socket_, address,
                     [](uv_connect_t* request, int result) { owner(request).established(result); });
  if (status < 0) loop.post(self->lifetime_.guard([self, status] { self->fail(status); }));
  return std::make_unique<Handle>(self);
}

std::unique_ptr<Link> Connection::accept(UvLoop& loop,
                                         std::shared_ptr<ReceiveBuffers> receive_buffers,
                                         const std::string& key, uv_stream_t* listener,
                                         Callback authenticated) {
  auto* self = new Connection(loop, std::move(receive_buffers), Authentication::Side::kServer, key);
  self->on_authenticated_ = std::move(authenticated);
  self->established(uv_accept(listener, self->stream()));
  return std::make_unique<Handle>(self);
}

void Connection::established(int status) {
  if (status < 0) return fail(status);
  uv_tcp_nodelay(&socket_, 1);
  if (loop_.spins() && host_at(socket_, uv_tcp_getsockname) == host_at(socket_, uv_tcp_getpeername))
    ring_.allow();
  resume_reading();
  framing_.opened();
}

void Connection::resume_reading() {
  if (over_) return;
  uv_read_start(
      stream(),
      [](uv_handle_t* handle, size_t, uv_buf_t* buffer) {
        const std::span<char> space = owner(handle).framing_.space();
        *buffer = {space.data(), space.size()};
      },
      [](uv_stream_t* stream, ssize_t count, const uv_buf_t*) { owner(stream).received(count); });
}

void Connection::received(ssize_t count) {
  if (count == UV_ENOBUFS) {
    uv_read_stop(stream());
  } else if (count < 0) {
    // Its last words may be in the ring.
    poll();
    fail(static_cast<int>(count));
  } else {
    try {
      framing_.received(count);
    } catch (const ProtocolError&) {
      fail(UV_EPROTO);
    }
  }
}

bool Connection::poll() {
  try {
    return !over_ && ring_.poll();
  } catch (const ProtocolError&) {
    fail(UV_EPROTO);
    return true;
  }
}

void Connection::authenticated() {
  loop_.add(*this);
  framing_.trust();
  if (on_authenticated_) std::exchange(on_authenticated_, nullptr)();
}

void Connection::deliver(const proto::Message& message, const Payload& payload) {
  loop_.expect_more();
  const Traced traced = trace(Span::Kind::kReceive, message, payload);
  if (const auto handlers = handlers_; handlers && !over_) handlers->message(message, payload);
}

Traced Connection::trace(Span::Kind kind, const proto::Message& message, const Payload& payload) {
  // Not the control link's, on which the spans themselves may travel.
  if (span_sink == nullptr || message.kind_case() <= proto::Message::kHeartbeat) return {};
  const bool is_outward = kind == Span::Kind::kSend;
  const uint64_t place = ++(is_outward ? messages_sent_ : messages_received_);
  return Traced({kind, message.round().step(), static_cast<uint32_t>(message.kind_case()),
                 message.ByteSizeLong() + payload.size(),
                 authentication_.direction_number(is_outward) + place});
}

void Connection::transmit(std::string_view head, const Payload& payload) {
  if (over_) return;
  std::string_view body = *payload;
  std::array buffers{buffer_of(head), buffer_of(body)};
  // An error shows again in the queued write, and is reported from there.
  const size_t sent = std::max(0, uv_try_write(stream(), buffers.data(), buffers.size()));
  if (sent == head.size() + body.size()) return;

  body.remove_prefix(sent - std::min(sent, head.size()));
  head.remove_prefix(std::min(sent, head.size()));
  if (spare_writes_.empty()) spare_writes_.push_back(std::make_unique<Write>());
  Write* write = spare_writes_.back().release();
  spare_writes_.pop_back();
  write->request.data = write;
  write->head = head;
  write->payload = payload;
  buffers = {buffer_of(write->head), buffer_of(body)};
  ++writes_pending_;
  const int status =
      uv_write(&write->request, stream(), buffers.data(), buffers.size(),
               [](uv_write_t* request, int result) {
                 owner(request->handle)
                     .written(std::unique_ptr<Write>(static_cast<Write*>(request->data)), result);
               });
  if (status < 0) {
    delete write;
    loop_.post(lifetime_.guard([this, status] { fail(status); }));
  }
}

void Connection::written(std::unique_ptr<Write> write, int status) {
  write->payload = nullptr;
  spare_writes_.push_back(std::move(write));
  --writes_pending_;
  if (status < 0) return fail(status);
  report_drained();
}

void Connection::report_drained() {
  const auto handlers = handlers_;
  if (!congested() && !over_ && handlers && handlers->drained) handlers->drained();
}

void Connection::fail(int error) {
  if (std::exchange(over_, true)) return;
  uv_read_stop(stream());
  if (const auto handlers = handlers_) handlers->closed(closure_of(error));
}

void Connection::close() {
  over_ = true;
  shared_buffers_.abandon();
  uv_close(reinterpret_cast<uv_handle_t*>(&socket_),
           [](uv_handle_t* handle) { delete &owner(handle); });
}

}  // namespace bsp::io
