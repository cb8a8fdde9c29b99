#include "coordinator/zookeeper/native_client.h"

#include <fmt/core.h>
#include <zookeeper/zookeeper.h>

#include <utility>

namespace bsp::coord {
namespace {

// A name that does not resolve yet is normal while a cluster starts.
constexpr Duration kReopenDelay = 250ms;

Reply reply_of(int result) {
  using Code = Reply::Code;
  switch (result) {
    case ZOK:
      return {Code::kOk};
    case ZNONODE:
      return {Code::kNoNode};
    case ZNODEEXISTS:
      return {Code::kNodeExists};
    case ZBADVERSION:
      return {Code::kBadVersion};
    case ZNOTEMPTY:
      return {Code::kNotEmpty};
    case ZNOAUTH:
      return {Code::kNoAuth};
    case ZCONNECTIONLOSS:
    case ZOPERATIONTIMEOUT:
    case ZSESSIONEXPIRED:
    case ZSESSIONMOVED:
    case ZINVALIDSTATE:
    case ZMARSHALLINGERROR:  // Also what a request gives on a handle that is closing.
    case ZTHROTTLEDOP:
    case ZCLOSING:
      return {Code::kLost};
    default:
      return {Code::kRejected, zerror(result)};
  }
}

// A request in flight. The C client points into it until it completes, on the client's thread.
struct Call {
  io::Loop& loop;
  ZooKeeperClient::Done done;
  std::vector<Op> ops;
  std::vector<zoo_op_result_t> results;

  static void complete(const void* context, Reply reply) {
    const std::unique_ptr<Call> call(static_cast<Call*>(const_cast<void*>(context)));
    call->loop.post([done = std::move(call->done), reply = std::move(reply)]() mutable {
      done(std::move(reply));
    });
  }

  // A request that could not be queued never completes by itself.
  static void check_queued(const Call* call, int result) {
    if (result != ZOK) complete(call, reply_of(result));
  }
};

void on_data(int result, const char* data, int size, const Stat* stat, const void* call) {
  Reply reply = reply_of(result);
  if (reply.ok()) {
    if (size > 0) reply.data.assign(data, size);
    reply.version = stat->version;
  }
  Call::complete(call, std::move(reply));
}

void on_children(int result, const String_vector* names, const void* call) {
  Reply reply = reply_of(result);
  if (reply.ok()) reply.children.assign(names->data, names->data + names->count);
  Call::complete(call, std::move(reply));
}

void on_multi(int result, const void* call) {
  Reply reply = reply_of(result);
  // The operations before the culprit report success, although they were rolled back.
  const auto& results = static_cast<const Call*>(call)->results;
  const auto failed =
      std::ranges::find_if(results, [](const auto& each) { return each.err != ZOK; });
  if (failed != results.end()) reply.failed_op = failed - results.begin();
  Call::complete(call, std::move(reply));
}

// Anybody may add a job under a shared node, or remove one that is empty, but not change its ACL.
const ACL_vector* shared_acl() {
  static ACL entry{ZOO_PERM_READ | ZOO_PERM_CREATE | ZOO_PERM_DELETE, ZOO_ANYONE_ID_UNSAFE};
  static const ACL_vector list{1, &entry};
  return &list;
}

zoo_op_t native_op(const Op& op) {
  zoo_op_t native{};
  const char* path = op.path.c_str();
  const int size = static_cast<int>(op.data.size());
  if (op.kind == Op::Kind::kCheck) {
    zoo_check_op_init(&native, path, op.version);
  } else if (op.kind == Op::Kind::kSet) {
    zoo_set_op_init(&native, path, op.data.data(), size, op.version, nullptr);
  } else if (op.kind == Op::Kind::kRemove) {
    zoo_delete_op_init(&native, path, op.version);
  } else {
    zoo_create_op_init(&native, path, op.data.data(), size,
                       op.kind == Op::Kind::kCreateShared ? shared_acl() : &ZOO_CREATOR_ALL_ACL,
                       op.kind == Op::Kind::kCreateEphemeral ? ZOO_EPHEMERAL : ZOO_PERSISTENT,
                       nullptr, 0);
  }
  return native;
}

}  // namespace

// One session.
class NativeZooKeeperClient::Handle {
 public:
  using OnEvent = std::function<void(int type, int state, std::string path)>;

  explicit Handle(OnEvent on_event) : on_event_(std::move(on_event)) {}
  Handle(const Handle&) = delete;
  ~Handle() { close(); }

  void open(const Options& options) {
    const auto watcher = [](zhandle_t*, int type, int state, const char* path, void* self) {
      static_cast<Handle*>(self)->on_event_(type, state, path != nullptr ? path : "");
    };
    const auto timeout =
        std::chrono::duration_cast<std::chrono::milliseconds>(options.session_timeout);
    // The C client cuts at the last colon, and knows no brackets around an IPv6 address.
    std::string servers = options.servers;
    std::erase_if(servers, [](char c) { return c == '[' || c == ']'; });
    native = zookeeper_init2(servers.c_str(), watcher, static_cast<int>(timeout.count()), nullptr,
                             this, 0, [](const char*) {});
    // By default names are resolved on every turn of the client's loop, which can starve the
    // session.
    if (native != nullptr) zoo_set_servers_resolution_delay(native, -1);
  }

  void close() {
    if (native != nullptr) zookeeper_close(std::exchange(native, nullptr));
  }

  zhandle_t* native = nullptr;
  std::shared_ptr<int> state;
  bool authenticated = false;

 private:
  OnEvent on_event_;
};

NativeZooKeeperClient::NativeZooKeeperClient(io::Loop& loop, io::Executor& pool, Options options)
    : loop_(loop),
      pool_(pool),
      options_(std::move(options)),
      reopen_(loop.timer([this] { open(); })) {
  zoo_set_debug_level(static_cast<ZooLogLevel>(0));
}

NativeZooKeeperClient::~NativeZooKeeperClient() = default;

void NativeZooKeeperClient::open() {
  // Only events tell: zoo_state() still says "connected" when the loss is announced.
  const auto state = std::make_shared<int>(ZOO_CONNECTING_STATE);
  const auto on_event = [this, state](int type, int announced, const std::string& path) {
    if (type != ZOO_SESSION_EVENT) return fire(path);
    *state = announced;
    check_state();
  };
  const auto handle = std::make_shared<Handle>(io::relay(loop_, lifetime_, on_event));
  handle->state = state;
  pool_.run([handle, options = options_] { handle->open(options); },
            lifetime_.guard([this, handle] {
              if (handle->native == nullptr) return reopen_->start(kReopenDelay);
              handle_ = handle;
              check_state();
            }));
}

void NativeZooKeeperClient::check_state() {
  if (!handle_) return;
  const int state = *handle_->state;
  if (state != ZOO_CONNECTED_STATE) set_connected(false);
  if (state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE) {
    pool_.run([old = std::exchange(handle_, nullptr)] { old->close(); }, [] {});
    return open();
  }
  if (state != ZOO_CONNECTED_STATE) return;
  // Between connections the client refuses credentials; once it has them, it sends them again
  // itself.
  if (!handle_->authenticated) {
    const std::string& credential = options_.credential;
    handle_->authenticated =
        zoo_add_auth(handle_->native, "digest", credential.data(),
                     static_cast<int>(credential.size()), nullptr, nullptr) == ZOK;
    if (!handle_->authenticated) return;
  }
  // A new session may be with a server that is behind what the last one saw.
  if (!connected_) zoo_async(handle_->native, "/", [](int, const char*, const void*) {}, nullptr);
  set_connected(true);
}

void NativeZooKeeperClient::set_connected(bool connected) {
  if (std::exchange(connected_, connected) == connected) return;
  if (on_change_) on_change_(connected);
  if (connected) {
    ++connections_;
    for (const io::Callback& request : std::exchange(waiting_, {})) request();
  } else {
    while (!watches_.empty()) fire(std::string(watches_.begin()->first));
  }
}

void NativeZooKeeperClient::fire(const std::string& path) {
  const auto watches = watches_.extract(path);
  if (!watches) return;
  for (const io::Callback& changed : watches.mapped()) changed();
}

void NativeZooKeeperClient::when_connected(io::Callback request) {
  if (connected_) return request();
  waiting_.push_back(std::move(request));
  if (!std::exchange(started_, true)) open();
}

void NativeZooKeeperClient::get(const std::string& path, io::Callback changed, Done done) {
  when_connected([this, path, changed = std::move(changed), done = std::move(done)] {
    if (changed) {
      watches_[path].push_back(changed);
      // A read sets no watch on a missing node, but this does.
      zoo_aexists(handle_->native, path.c_str(), 1, [](int, const Stat*, const void*) {}, nullptr);
    }
    const auto* call = new Call{loop_, done};
    Call::check_queued(call, zoo_aget(handle_->native, path.c_str(), 0, on_data, call));
  });
}

void NativeZooKeeperClient::list(const std::string& path, Done done) {
  when_connected([this, path, done = std::move(done)] {
    const auto* call = new Call{loop_, done};
    Call::check_queued(call,
                       zoo_aget_children(handle_->native, path.c_str(), 0, on_children, call));
  });
}

ZooKeeperClient::Done NativeZooKeeperClient::rejecting_if_too_large(const std::vector<Op>& ops,
                                                                    Done done) {
  size_t bytes = 0;
  for (const Op& op : ops) bytes += op.path.size() + op.data.size();
  return [dropped = dropped_, connection = connections_, bytes,
          done = std::move(done)](Reply reply) {
    if (reply.code != Reply::Code::kLost) {
      dropped->answered(bytes);
    } else if (dropped->lost(connection, bytes)) {
      reply = {
          Reply::Code::kRejected,
          fmt::format("it keeps dropping the connection at a write of {} bytes; if the servers' "
                      "jute.maxbuffer has been lowered, set it back to its default, 1048575",
                      bytes)};
    }
    done(std::move(reply));
  };
}

void NativeZooKeeperClient::write(std::vector<Op> ops, Done done) {
  when_connected([this, ops = std::move(ops), done = std::move(done)]() mutable {
    auto* call = new Call{loop_, done, std::move(ops)};
    // On a handle that has expired, zoo_amulti() frees its paths twice. The event may still be on
    // its way here, and a handle expires only after it has lost its connection.
    if (zoo_state(handle_->native) != ZOO_CONNECTED_STATE)
      return Call::complete(call, {Reply::Code::kLost});
    call->done = rejecting_if_too_large(call->ops, std::move(call->done));
    call->results.resize(call->ops.size());
    std::vector<zoo_op_t> natives;
    std::ranges::transform(call->ops, std::back_inserter(natives), native_op);
    Call::check_queued(call, zoo_amulti(handle_->native, static_cast<int>(natives.size()),
                                        natives.data(), call->results.data(), on_multi, call));
  });
}

}  // namespace bsp::coord
