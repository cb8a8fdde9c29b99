#include "tests/sim/network_model.h"

#include <fmt/core.h>

#include "coordinator/protocol/messages.h"
#include "coordinator/protocol/partition_set.h"

namespace bsp::sim {
namespace {

constexpr Duration kRetransmit = 20ms;
constexpr size_t kCongestedAt = 4;

}  // namespace

struct NetworkModel::End : std::enable_shared_from_this<End> {
  using Packet = std::function<void(End& peer)>;

  explicit End(std::shared_ptr<SimLoop> own_loop) : loop(std::move(own_loop)) {}

  void transmit(Packet packet) {
    wire.push_back(std::move(packet));
    if (wire.size() == 1) carry(loop->world().latency(10us, 400us));
  }

  void carry(Duration delay) {
    loop->world().after(delay, [self = weak_from_this().lock()] {
      if (self->wire.empty()) return;
      World& world = self->loop->world();
      if (!world.reaches(self->loop->life()->host, self->far_host)) return self->carry(kRetransmit);
      if (const auto peer = self->peer.lock()) self->wire.front()(*peer);
      self->wire.pop_front();
      if (!self->wire.empty()) self->carry(world.between(2us, 100us));
      if (self->wire.size() + 1 != kCongestedAt) return;
      self->on_loop([](End& end) {
        if (end.wire.size() < kCongestedAt && end.handlers->drained)
          io::Callback(end.handlers->drained)();
      });
    });
  }

  void on_loop(Packet action) {
    loop->post([self = shared_from_this(), action = std::move(action)] {
      const auto outlives_call = self->handlers;
      if (self->open && self->handlers) action(*self);
    });
  }

  void fail(io::Closure closure) {
    on_loop([closure](End& end) {
      end.open = false;
      end.handlers->closed(closure);
    });
  }

  void close() {
    open = false;
    handlers = nullptr;
    if (!std::exchange(hung_up, true))
      transmit([](End& other) { other.fail(io::Closure::kByPeer); });
  }

  std::shared_ptr<SimLoop> loop;
  int far_host = 0;
  std::weak_ptr<End> peer;
  std::deque<Packet> wire;
  std::shared_ptr<io::LinkHandlers> handlers;
  bool open = true;
  bool hung_up = false;
};

class NetworkModel::SimLink final : public io::Link {
 public:
  SimLink(NetworkModel& model, std::shared_ptr<End> end) : model_(model), end_(std::move(end)) {}
  ~SimLink() override { end_->close(); }

  void set_handlers(io::LinkHandlers handlers) override {
    end_->handlers = std::make_shared<io::LinkHandlers>(std::move(handlers));
  }
  bool congested() const override { return end_->wire.size() >= kCongestedAt; }

  void send(const proto::Message& message, const io::Payload& payload) override {
    if (!end_->open || end_->hung_up || end_->loop->is_halted()) return;
    ++model_.traffic_[message.kind_case()];
    if (end_->loop->world().traces() && !message.has_heartbeat()) trace(message);
    if (message.mail().has_receipt_to() && !message.round().mail_by_leader() &&
        model_.world_.chance(model_.mail_loss))
      return model_.reset(end_);
    end_->transmit([sent = std::make_shared<proto::Message>(message), payload](End& peer) {
      const bool is_lent = peer.loop->world().chance(0.5);
      peer.on_loop([sent, payload, is_lent](End& end) {
        end.handlers->message(*sent, is_lent ? payload : io::Payload::borrowed(*payload));
      });
    });
  }

 private:
  void trace(const proto::Message& message) const {
    coord::PartitionSet partitions;
    for (const auto* pairs :
         {&message.lease().pairs(), &message.open().partitions(), &message.ask().partitions(),
          &message.withdraw().pairs(), &message.result().nodes(), &message.failure().abandoned(),
          &message.mail().finished(), &message.saved().partitions()})
      partitions.add(coord::PartitionSet::from_pairs(*pairs, UINT32_MAX));
    const auto peer = end_->peer.lock();
    end_->loop->world().trace(
        fmt::format("  {} > {}: {} round {}.{}.{} [{}]", end_->loop->life()->name,
                    peer ? peer->loop->life()->name : "?", coord::message_name(message.kind_case()),
                    message.round().epoch(), message.round().step(), message.round().attempt(),
                    partitions.to_string()));
  }

  NetworkModel& model_;
  std::shared_ptr<End> end_;
};

class NetworkModel::SimNetwork final : public io::Network {
 public:
  SimNetwork(NetworkModel& model, std::shared_ptr<SimLoop> loop)
      : model_(model), loop_(std::move(loop)) {}

  proto::Address listen(Acceptor accept) override {
    proto::Address address;
    address.set_host(std::to_string(loop_->life()->host));
    address.set_port(model_.listeners_.size() + 1);
    model_.listeners_[address.port()] = {loop_, std::move(accept)};
    return address;
  }

  std::unique_ptr<io::Link> connect(const proto::Address& address) override {
    const Listener& listener = model_.listeners_.at(address.port());
    const auto client = std::make_shared<End>(loop_);
    const auto server = std::make_shared<End>(listener.loop);
    client->peer = server;
    server->peer = client;
    client->far_host = listener.loop->life()->host;
    server->far_host = loop_->life()->host;
    model_.ends_.push_back(client);
    client->transmit([&listener, &model = model_, server](End&) {
      if (!listener.loop->life()->alive)
        return server->transmit([](End& end) { end.fail(io::Closure::kRefused); });
      model.ends_.push_back(server);
      listener.loop->post([&listener, &model, server] {
        listener.accept(std::make_unique<SimLink>(model, server));
      });
    });
    return std::make_unique<SimLink>(model_, client);
  }

 private:
  NetworkModel& model_;
  std::shared_ptr<SimLoop> loop_;
};

std::unique_ptr<io::Network> NetworkModel::attach(std::shared_ptr<SimLoop> loop) {
  return std::make_unique<SimNetwork>(*this, std::move(loop));
}

void NetworkModel::close_all_of(const Life& life) {
  for (const auto& each : ends_) {
    const auto end = each.lock();
    if (!end || end->loop->life().get() != &life || end->hung_up) continue;
    // A process that dies takes with it what it had not yet handed to the kernel.
    if (end->wire.size() > 1) end->wire.resize(1 + world_.below(end->wire.size()));
    end->close();
  }
}

void NetworkModel::reset_one() {
  std::erase_if(ends_, [](const auto& end) { return end.expired(); });
  if (ends_.empty()) return;
  reset(ends_[world_.below(ends_.size())].lock());
}

void NetworkModel::reset(const std::shared_ptr<End>& end) {
  for (const auto& side : {end, end->peer.lock()}) {
    if (!side) continue;
    side->wire.clear();
    side->hung_up = true;
    side->fail(world_.chance(0.5) ? io::Closure::kByPeer : io::Closure::kBroken);
  }
}

}  // namespace bsp::sim
