#include <gtest/gtest.h>
#include <sys/socket.h>

#include <cstring>

#include "bsp/random.h"
#include "io/net/authentication.h"
#include "io/net/framing.h"
#include "io/net/message_codec.h"
#include "io/net/secret.h"
#include "io/net/shared_buffers.h"
#include "io/net/shared_memory_ring.h"
#include "io/uv/tcp_network.h"

namespace bsp::io {
namespace {

using Side = Authentication::Side;

proto::Message numbered(uint32_t number) {
  proto::Message message;
  message.mutable_ask()->add_partitions(number);
  return message;
}

// A whole pipeline, with a string in place of the socket.
struct Pipe final : Transport, MessageSink {
  Pipe(Side side, const std::string& key, const std::shared_ptr<ReceiveBuffers>& receive_buffers,
       bool uses_ring)
      : framing(*this, *receive_buffers),
        authentication(side, digest(key)),

        shared_buffers(ring, receive_buffers, [] {}) {
    framing.then(authentication).then(ring).then(shared_buffers).then(codec);
    if (uses_ring) ring.allow();
    framing.opened();
  }

  void transmit(std::string_view head, const Payload& payload) override {
    wire.append(head).append(*payload);
  }
  void resume_reading() override { ++resumes; }
  void authenticated() override { framing.trust(); }
  void deliver(const proto::Message&, const io::Payload& payload) override {
    payloads.emplace_back(*payload);
  }

  // Takes bytes off the peer's wire, `step` at a time, for as long as there is room.
  void read_from(Pipe& peer, size_t step = SIZE_MAX) {
    while (!peer.wire.empty()) {
      const std::span<char> space = framing.space();
      const size_t count = peer.wire.copy(space.data(), std::min(step, space.size()));
      if (count == 0) return;
      peer.wire.erase(0, count);
      framing.received(count);
    }
  }

  std::string wire;
  std::vector<std::string> payloads;
  int resumes = 0;
  Framing framing;
  Authentication authentication;
  SharedMemoryRing ring;
  SharedBuffers shared_buffers;
  MessageCodec codec{*this};
};

struct Pair {
  explicit Pair(const std::shared_ptr<ReceiveBuffers>& receive_buffers,
                const std::string& client_key = "key", bool uses_ring = false)
      : client(Side::kClient, client_key, receive_buffers, uses_ring),
        server(Side::kServer, "key", receive_buffers, uses_ring) {}

  void exchange() {
    while (!client.wire.empty() || !server.wire.empty()) {
      client.read_from(server);
      server.read_from(client);
    }
  }

  Pipe client;
  Pipe server;
};

TEST(Pipeline, DeliversFramesHoweverTheBytesAreCut) {
  for (const size_t step : {1, 13, 4096, 1 << 20}) {
    const auto receive_buffers = std::make_shared<ReceiveBuffers>(1 << 20);
    Pair pair(receive_buffers);
    pair.exchange();
    std::vector<std::string> sent;
    for (const size_t size : {0, 1, 65500, 65536, 70000, 5}) {
      pair.client.codec.send(numbered(size), Payload::of(sent.emplace_back(random_bytes(size))));
    }
    pair.server.read_from(pair.client, step);
    EXPECT_EQ(pair.server.payloads, sent);
  }
}

TEST(Pipeline, GivesAnotherKeyNothingButANonce) {
  const auto receive_buffers = std::make_shared<ReceiveBuffers>(0);
  Pair pair(receive_buffers, "another key");
  pair.client.codec.send(numbered(1), nullptr);
  pair.client.read_from(pair.server);
  EXPECT_THROW(pair.server.read_from(pair.client), ProtocolError);
  EXPECT_EQ(pair.server.wire, "");
  EXPECT_TRUE(pair.server.payloads.empty());
}

TEST(Pipeline, RefusesAReplayedHandshake) {
  const auto receive_buffers = std::make_shared<ReceiveBuffers>(0);
  Pair recorded(receive_buffers);
  recorded.client.read_from(recorded.server);
  Pair fresh(receive_buffers);
  EXPECT_THROW(fresh.server.read_from(recorded.client), ProtocolError);
}

TEST(Pipeline, HoldsBackALargeFrameUntilThereIsRoom) {
  const auto receive_buffers = std::make_shared<ReceiveBuffers>(150'000);
  Pair first(receive_buffers);
  Pair second(receive_buffers);
  for (Pair* pair : {&first, &second}) {
    pair->exchange();
    pair->client.codec.send(numbered(1), Payload::of(std::string(100'000, 'x')));
  }
  const char last_byte = first.client.wire.back();
  first.client.wire.pop_back();
  first.server.read_from(first.client);
  second.server.read_from(second.client);
  EXPECT_TRUE(second.server.payloads.empty());
  first.client.wire = last_byte;
  first.server.read_from(first.client);
  EXPECT_EQ(second.server.resumes, 1);
  second.server.read_from(second.client);
  EXPECT_EQ(second.server.payloads.size(), 1);
}

TEST(Pipeline, LendsLargeBuffersAndNeverReusesOneThatWasNotReturned) {
  const auto receive_buffers = std::make_shared<ReceiveBuffers>(1 << 20);
  PayloadMaker maker;
  const std::string bytes = random_bytes(2 * kMinSharedBytes);
  maker.start().append(bytes);
  const std::string lent = maker.current().file().path();
  {
    Pair pair(receive_buffers, "key", /*uses_ring=*/true);
    pair.exchange();
    pair.client.codec.send(numbered(1), maker.payload());
    EXPECT_LT(pair.client.wire.size(), 100);
    pair.exchange();
    EXPECT_EQ(pair.server.payloads.at(0), bytes);
    EXPECT_EQ(maker.start().file().path(), lent);
    maker.current().append(bytes);
    pair.client.codec.send(numbered(1), maker.payload());
  }
  EXPECT_NE(maker.start().file().path(), lent);
}

TEST(Pipeline, KeepsFramesInOrderBetweenRingAndSocket) {
  Pair pair(std::make_shared<ReceiveBuffers>(1 << 20), "key", /*uses_ring=*/true);
  pair.exchange();
  pair.server.ring.set_awake(true);
  Random random(1, 0, 0);
  std::vector<std::string> sent;
  size_t by_ring = 0;
  for (int turn = 0; turn < 3000; ++turn) {
    const size_t on_wire = pair.client.wire.size();
    sent.emplace_back(random.below(random.below(8) == 0 ? 30000 : 3000), static_cast<char>(turn));
    pair.client.codec.send(numbered(1), Payload::of(sent.back()));
    by_ring += pair.client.wire.size() == on_wire ? 1 : 0;
    if (random.below(10) == 0) pair.server.ring.poll();
    if (random.below(30) == 0) pair.exchange();
  }
  pair.exchange();
  pair.server.ring.poll();
  EXPECT_TRUE(pair.server.payloads == sent);
  EXPECT_GT(by_ring, 1000);

  pair.server.ring.set_awake(false);
  pair.client.codec.send(numbered(1), Payload::of("wake up"));
  pair.exchange();
  EXPECT_EQ(pair.server.payloads.back(), "wake up");
}

// A peer with the key may announce gigabytes. Their buffer is never touched, except by a sanitizer.
bool announces_a_huge_frame(std::string_view wire) {
  while (wire.size() >= Framing::kPrefixBytes) {
    uint32_t header = 0;
    uint64_t payload = 0;
    std::memcpy(&header, wire.data(), sizeof header);
    std::memcpy(&payload, wire.data() + sizeof header, sizeof payload);
    if (header > Framing::kLargestHeader || payload > Framing::kLargestPayload) return false;
    if (payload > (1 << 20)) return true;
    wire.remove_prefix(std::min(wire.size(), Framing::kPrefixBytes + header + payload));
  }
  return false;
}

// Under the sanitizers this is the fuzz test of the frame decoder and of all stages behind it.
TEST(Pipeline, DropsOrDeliversMutatedStreamsAndNothingElse) {
  int dropped = 0;
  for (uint64_t seed = 0; seed < 20000; ++seed) {
    Random random(seed, 0, 0);
    const auto receive_buffers = std::make_shared<ReceiveBuffers>(1 << 20);
    Pair pair(receive_buffers);
    const bool is_stranger = seed % 4 == 0;
    is_stranger ? pair.client.read_from(pair.server) : pair.exchange();
    for (uint32_t i = 0; i < 4; ++i)
      pair.client.codec.send(numbered(i), Payload::of(std::string(random.below(40), 'x')));
    std::string& wire = pair.client.wire;
    const std::string before = wire;
    // Small values too, or nearly every changed size would be refused at once.
    for (uint64_t n = 1 + random.below(3); n > 0; --n)
      wire[random.below(wire.size())] = static_cast<char>(random.below(seed % 2 == 0 ? 256 : 6));
    if (!is_stranger && announces_a_huge_frame(wire)) continue;
    const bool is_changed = wire != before;
    try {
      pair.server.read_from(pair.client, 1 + random.below(64));
    } catch (const ProtocolError&) {
      ++dropped;
    }
    if (is_stranger && is_changed) {
      ASSERT_EQ(pair.server.wire, "") << seed;
    }
  }
  EXPECT_GT(dropped, 5000);
}

class TcpTest : public testing::Test {
 protected:
  Descriptor connect_raw(const proto::Address& address) {
    Descriptor raw(socket(AF_INET, SOCK_STREAM, 0), "socket");
    sockaddr_in peer{};
    uv_ip4_addr("127.0.0.1", static_cast<int>(address.port()), &peer);
    EXPECT_EQ(::connect(raw.fd(), reinterpret_cast<sockaddr*>(&peer), sizeof peer), 0);
    return raw;
  }

  // Runs the loop until the server has hung up, and returns how many bytes it had sent.
  size_t bytes_until_hang_up(const Descriptor& raw) {
    std::array<char, 256> bytes{};
    for (size_t total = 0;; uv_run(loop_.uv(), UV_RUN_ONCE)) {
      ssize_t count = 0;
      while ((count = recv(raw.fd(), bytes.data(), bytes.size(), MSG_DONTWAIT)) > 0) total += count;
      if (count == 0 || errno != EAGAIN) return total;
      tick_->start(5ms);
    }
  }

  UvLoop loop_;
  std::unique_ptr<Timer> tick_ = loop_.timer([] {});
};

TEST_F(TcpTest, DropsIdleStrangers) {
  TcpNetwork network(loop_, {.key = digest("key"), .handshake_limit = 20ms});
  const Descriptor raw = connect_raw(network.listen([](auto) { FAIL(); }));
  EXPECT_EQ(bytes_until_hang_up(raw), Framing::kPrefixBytes + kKeyBytes);
}

TEST_F(TcpTest, DropsTheOldestStrangerToLetAPeerIn) {
  TcpNetwork network(loop_, {.key = digest("key"), .handshake_limit = 1h, .max_handshakes = 1});
  std::unique_ptr<Link> accepted;
  std::string received;
  const proto::Address address = network.listen([&](auto link) {
    accepted = std::move(link);
    accepted->set_handlers({[&](const proto::Message&, const io::Payload& payload) {
      received = *payload;
      loop_.stop();
    }});
  });
  const Descriptor raw = connect_raw(address);
  const auto link = network.connect(address);
  link->set_handlers({.closed = [](Closure) { FAIL(); }});
  const std::string bytes = random_bytes(20 << 20);
  link->send(numbered(1), Payload::of(bytes));
  loop_.run();
  EXPECT_TRUE(received == bytes);
  EXPECT_EQ(bytes_until_hang_up(raw), Framing::kPrefixBytes + kKeyBytes);
}

TEST_F(TcpTest, TellsARefusalFromAHangUp) {
  std::optional<TcpNetwork> server(std::in_place, loop_, TcpOptions{digest("key")});
  const proto::Address address = server->listen([](auto) {});
  TcpNetwork client(loop_, {digest("key")});
  const auto closure_of_new_link = [&] {
    Closure seen{};
    const auto link = client.connect(address);
    link->set_handlers({.closed = [&](Closure closure) {
      seen = closure;
      loop_.stop();
    }});
    loop_.run();
    return seen;
  };
  EXPECT_EQ(closure_of_new_link(), Closure::kByPeer);
  server.reset();
  EXPECT_EQ(closure_of_new_link(), Closure::kRefused);
}

}  // namespace
}  // namespace bsp::io
