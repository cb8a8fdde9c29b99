#include "tests/sim/zookeeper_model.h"

#include <deque>
#include <optional>
#include <utility>

namespace bsp::sim {
namespace {

using coord::Op;
using coord::Reply;
using Code = Reply::Code;

constexpr Duration kSessionTimeout = 900ms;
constexpr Duration kRedial = 25ms;

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

bool may_use(const ZooKeeperModel::Node& node, const std::string& credential) {
  return node.credential.empty() || node.credential == credential;
}

}  // namespace

class ZooKeeperModel::ClientModel final : public Client,
                                          public std::enable_shared_from_this<ClientModel> {
 public:
  ClientModel(ZooKeeperModel& server, std::shared_ptr<SimLoop> loop, std::string credential)
      : server_(server),
        world_(server.world_),
        loop_(std::move(loop)),
        credential_(std::move(credential)) {}

  ~ClientModel() override {
    world_.after(kSessionTimeout,
                 [&server = server_, session = session_] { server.end_session(session); });
  }

  void get(const std::string& path, io::Callback changed, Done done) override {
    submit(std::move(done), [this, path, changed = std::move(changed)] {
      if (changed) watch(path, changed);
      const Node* node = server_.find(path);
      if (node == nullptr) return Reply{Code::kNoNode};
      return may_use(*node, credential_) ? Reply{Code::kOk, node->data, node->version}
                                         : Reply{Code::kNoAuth};
    });
  }

  void list(const std::string& path, Done done) override {
    submit(std::move(done), [this, path] {
      const Node* node = server_.find(path);
      if (node == nullptr) return Reply{Code::kNoNode};
      return may_use(*node, credential_) ? Reply{.children = server_.children(path)}
                                         : Reply{Code::kNoAuth};
    });
  }

  void write(std::vector<Op> ops, Done done) override {
    const auto apply = [this, ops = std::move(ops)] {
      return server_.write(*loop_->life(), ops, session_, credential_);
    };
    submit(std::move(done), apply, /*is_write=*/true);
  }

  void on_connection_change(std::function<void(bool)> callback) override {
    on_change_ = std::move(callback);
  }
  std::string servers() const override { return "the model"; }

  void disconnect() override {
    if (!connected_) return;
    connected_ = false;
    down_since_ = world_.now();
    ++connection_;
    tell(false);
    for (auto& [id, changed] : std::exchange(watches_, {})) loop_->post(std::move(changed));
    for (Request& request : std::exchange(requests_, {})) {
      if (request.is_write && !request.reply && world_.chance(0.5))
        land_late(std::move(request.apply));
      loop_->post([done = std::move(request.done)] { done({Code::kLost}); });
    }
    dial(world_.between(1ms, 3 * kRedial));
  }

  void expire() override {
    disconnect();
    server_.end_session(std::exchange(session_, ++server_.sessions_));
  }

  void dial(Duration delay) {
    later(delay, [this] {
      if (world_.now() - down_since_ > kSessionTimeout) {
        expire();
        down_since_ = world_.now();
      }
      if (!is_reachable() || loop_->is_paused()) return dial(kRedial);
      connected_ = true;
      tell(true);
      if (!requests_.empty()) serve_soon();
    });
  }

 private:
  struct Request {
    Done done;
    std::function<Reply()> apply;
    bool is_write;
    std::optional<Reply> reply;
  };

  bool is_reachable() const {
    return world_.reaches(loop_->life()->host, kHost) && world_.reaches(kHost, loop_->life()->host);
  }

  void later(Duration delay, io::Callback callback) {
    world_.after(
        delay, [self = weak_from_this(), connection = connection_, callback = std::move(callback)] {
          if (const auto alive = self.lock(); alive && alive->connection_ == connection) callback();
        });
  }

  void tell(bool connected) {
    loop_->post([self = weak_from_this(), connected] {
      if (const auto alive = self.lock(); alive && alive->on_change_) alive->on_change_(connected);
    });
  }

  void submit(Done done, std::function<Reply()> apply, bool is_write = false) {
    requests_.push_back({std::move(done), std::move(apply), is_write});
    if (connected_ && requests_.size() == 1) serve_soon();
  }

  // A request takes two turns: one to the server, and one back.
  void serve_soon() {
    later(world_.between(30us, requests_.front().is_write ? 3ms : 500us), [this] {
      Request& request = requests_.front();
      if (!is_reachable() || (request.is_write && world_.chance(server_.write_loss)))
        return disconnect();
      if (!request.reply) {
        request.reply = request.apply();
        return serve_soon();
      }
      loop_->post(
          [done = std::move(request.done), reply = std::move(*request.reply)] { done(reply); });
      requests_.pop_front();
      if (!requests_.empty()) serve_soon();
    });
  }

  void land_late(std::function<Reply()> apply) {
    world_.after(world_.between(100us, 200ms),
                 [self = weak_from_this(), session = session_, apply = std::move(apply)] {
                   if (const auto alive = self.lock(); alive && alive->session_ == session) apply();
                 });
  }

  void watch(const std::string& path, const io::Callback& changed) {
    watches_[++watches_set_] = changed;
    server_.watches_.emplace(path, [self = weak_from_this(), id = watches_set_] {
      const auto alive = self.lock();
      if (!alive || !alive->watches_.contains(id)) return;
      if (!alive->is_reachable())
        return alive->later(1us, [client = alive.get()] { client->disconnect(); });
      alive->loop_->post(std::move(alive->watches_.extract(id).mapped()));
    });
  }

  ZooKeeperModel& server_;
  World& world_;
  std::shared_ptr<SimLoop> loop_;
  std::string credential_;
  uint64_t session_ = ++server_.sessions_;
  uint64_t connection_ = 0;
  bool connected_ = false;
  Time down_since_ = world_.now();
  std::deque<Request> requests_;
  std::map<uint64_t, io::Callback> watches_;
  uint64_t watches_set_ = 0;
  std::function<void(bool)> on_change_;
};

ZooKeeperModel::ZooKeeperModel(World& world) : world_(world) { tree_[""]; }

std::shared_ptr<ZooKeeperModel::Client> ZooKeeperModel::connect(std::shared_ptr<SimLoop> loop,
                                                                std::string credential) {
  auto client = std::make_shared<ClientModel>(*this, std::move(loop), std::move(credential));
  client->dial(world_.between(100us, 3ms));
  return client;
}

const ZooKeeperModel::Node* ZooKeeperModel::find(const std::string& path) const {
  const auto found = tree_.find(path);
  return found == tree_.end() ? nullptr : &found->second;
}

std::vector<std::string> ZooKeeperModel::children(const std::string& path) const {
  const std::string prefix = path + "/";
  std::vector<std::string> names;
  for (auto at = tree_.lower_bound(prefix); at != tree_.end() && at->first.starts_with(prefix);
       ++at) {
    if (at->first.find('/', prefix.size()) == std::string::npos)
      names.push_back(at->first.substr(prefix.size()));
  }
  return names;
}

Code ZooKeeperModel::apply(const Op& op, uint64_t session, const std::string& credential) {
  const auto node = tree_.find(op.path);
  const Node* parent = find(parent_of(op.path));
  if (op.kind != Op::Kind::kCheck && op.kind != Op::Kind::kSet) {
    if (parent == nullptr) return Code::kNoNode;
    if (!may_use(*parent, credential)) return Code::kNoAuth;
    if (op.kind != Op::Kind::kRemove) {
      const Node made{op.data, 0, op.kind == Op::Kind::kCreateEphemeral ? session : 0,
                      op.kind == Op::Kind::kCreateShared ? "" : credential};
      return tree_.emplace(op.path, made).second ? Code::kOk : Code::kNodeExists;
    }
  }
  if (node == tree_.end()) return Code::kNoNode;
  if (op.kind != Op::Kind::kRemove && !may_use(node->second, credential)) return Code::kNoAuth;
  if (op.version != Op::kAnyVersion && op.version != node->second.version) return Code::kBadVersion;
  if (op.kind == Op::Kind::kSet) {
    node->second.data = op.data;
    ++node->second.version;
  } else if (op.kind == Op::Kind::kRemove) {
    if (!children(op.path).empty()) return Code::kNotEmpty;
    tree_.erase(node);
  }
  return Code::kOk;
}

Reply ZooKeeperModel::write(const Life& writer, const std::vector<Op>& ops, uint64_t session,
                            const std::string& credential) {
  // Tried and undone first, so that the hook sees the tree as it was before a write that succeeds.
  std::vector<std::pair<const std::string*, std::optional<Node>>> undo;
  Reply reply;
  for (size_t i = 0; i < ops.size() && reply.ok(); ++i) {
    const Node* before = find(ops[i].path);
    undo.emplace_back(&ops[i].path, before != nullptr ? std::optional(*before) : std::nullopt);
    reply.code = apply(ops[i], session, credential);
    if (!reply.ok()) reply.failed_op = i;
  }
  for (auto at = undo.rbegin(); at != undo.rend(); ++at) {
    tree_.erase(*at->first);
    if (at->second) tree_[*at->first] = std::move(*at->second);
  }
  if (!reply.ok()) return reply;
  if (before_write) before_write(writer, ops);
  for (const Op& op : ops) {
    apply(op, session, credential);
    if (op.kind != Op::Kind::kCheck) fire(op.path);
  }
  if (after_write) after_write();
  return reply;
}

void ZooKeeperModel::end_session(uint64_t session) {
  std::vector<std::string> paths;
  for (const auto& [path, node] : tree_) {
    if (node.session == session) paths.push_back(path);
  }
  for (const std::string& path : paths) {
    tree_.erase(path);
    fire(path);
  }
}

void ZooKeeperModel::fire(const std::string& path) {
  while (const auto watch = watches_.extract(path)) watch.mapped()();
}

}  // namespace bsp::sim
