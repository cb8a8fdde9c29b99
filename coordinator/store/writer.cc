#include "coordinator/store/writer.h"

#include <algorithm>
#include <map>

#include "io/base/checksum.h"

namespace bsp::coord::store {
namespace {

using Request = proto::StoreRequest;
using Answers = std::vector<proto::StoreAnswer>;

constexpr size_t kTransactionBytes = size_t{48} << 10;
constexpr size_t kMostTransactionsAtOnce = 64;
constexpr size_t kMostKeysLearnedAtOnce = 1024;
constexpr size_t kKeysSampled = 64;
constexpr size_t kMostBytesBelieved = size_t{16} << 20;
constexpr size_t kBytesForEachBelief = 128;
constexpr int kMostConflictsCounted = 10;

}  // namespace

Writer::Writer(Run& run, const std::string& name)
    : run_(run), receipt_(kWritersNode + ("/" + name)), dice_(io::checksum(name)) {}

Task<Answers> Writer::write(std::vector<const Request*> requests) {
  if (!version_) co_await enrol();
  if (unsettled_ > 0) {
    const size_t landed = co_await settle(unsettled_);
    gauge_.keep(landed);
    unsettled_ = 0;
  }
  if (conflicts_ > 1) {
    co_await sleep(run_.loop(), backoff());
    // The fewer keys a transaction has, the likelier it is to get through.
    requests.resize(std::max<size_t>(requests.size() >> (conflicts_ - 1), 1));
  }
  if (bytes_believed_ > kMostBytesBelieved) beliefs_.keys.clear();
  if (beliefs_.keys.empty()) bytes_believed_ = 0;
  if (!knows_keys_of(*requests.front())) co_await form_beliefs(requests);
  if (!knows_keys_of(*requests.front())) co_return Answers();
  if (gauge_.is_full()) co_await look_for_room();
  Answers answers = co_await attempt(requests, conflicts_ == 0 ? kMostTransactionsAtOnce : 1);
  conflicts_ = answers.empty() ? std::min(conflicts_ + 1, kMostConflictsCounted) : 0;
  co_return answers;
}

Duration Writer::backoff() {
  dice_ = io::checksum("again", dice_);
  return Duration(dice_ % (uint64_t{125} << conflicts_));
}

Task<> Writer::enrol() {
  const auto create = ops(Op::create(receipt_, "0"));
  const Reply reply = co_await run_.insist(create);
  if (reply.code == Reply::Code::kNoNode) throw_store_is_gone();
  version_ = 0;
}

// Others may have made some. The write has the server catch up with them.
Task<> Writer::look_for_room() {
  for (bool is_whole = false; !is_whole;) {
    Burst burst(run_);
    burst.write(ops(Op::check(kKeysNode, Op::kAnyVersion)));
    const size_t place = Gauge::ask(burst);
    is_whole = co_await burst.await_replies();
    gauge_.read(burst, place);
  }
}

Task<> Writer::retire() {
  const auto remove = ops(Op::remove(receipt_));
  if (version_) co_await run_.insist(remove);
}

bool Writer::knows_keys_of(const Request& request) const {
  return std::ranges::all_of(request.keys(),
                             [this](const auto& key) { return beliefs_.keys.contains(key); });
}

// A long run that starts with new keys is taken to have only such. A wrong guess is a conflict.
Task<> Writer::form_beliefs(const std::vector<const Request*>& requests) {
  bool are_new = false;
  if (conflicts_ == 0 && requests.size() > 2 * kKeysSampled)
    are_new = co_await learn(requests, kKeysSampled);
  if (!are_new) {
    co_await learn(requests, kMostKeysLearnedAtOnce);
    co_return;
  }
  for (const Request* request : requests) {
    for (const std::string& key : request->keys()) {
      if (beliefs_.keys.try_emplace(key).second)
        bytes_believed_ += kBytesForEachBelief + key.size();
    }
  }
}

Task<bool> Writer::learn(const std::vector<const Request*>& requests, size_t most_keys) {
  Burst burst(run_);
  burst.get(kKeysNode);
  const size_t gauge_place = Gauge::ask(burst);
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < requests.size() && places.size() < most_keys; ++i) {
    for (const std::string& key : requests[i]->keys()) {
      if (!beliefs_.keys.contains(key) && !places.contains(key))
        places[key] = burst.get(node_of_key(key));
    }
  }
  const bool is_whole = co_await burst.await_replies();
  if (!is_whole) co_return false;
  if (!burst[0].ok()) throw_store_is_gone();
  gauge_.read(burst, gauge_place);
  if (std::exchange(beliefs_.generation, burst[0].version) != burst[0].version &&
      !beliefs_.keys.empty()) {
    beliefs_.keys.clear();
    co_return false;
  }
  bool are_new = places.size() >= most_keys;
  for (const auto& [key, place] : places) {
    Reply& node = burst[place];
    bytes_believed_ += kBytesForEachBelief + key.size() + node.data.size();
    if (node.ok()) {
      beliefs_.keys[key] = {std::move(node.data), node.version};
      are_new = false;
    } else {
      beliefs_.keys[key] = {};
    }
  }
  co_return are_new;
}

Task<Answers> Writer::attempt(const std::vector<const Request*>& requests,
                              size_t most_transactions) {
  Burst burst(run_);
  Answers answers;
  std::vector<size_t> ends;  // Of each transaction's answers.
  const auto has_next = [&] {
    return answers.size() < requests.size() && knows_keys_of(*requests[answers.size()]);
  };
  // Until it is known what has landed, they are only hopes.
  struct Doubt {
    ~Doubt() {
      if (beliefs != nullptr) beliefs->keys.clear();
    }
    Beliefs* beliefs;
  } doubt{&beliefs_};
  const bool is_full = gauge_.is_full();
  while (ends.size() < most_transactions && has_next() && gauge_.is_full() == is_full) {
    Transaction transaction(beliefs_, is_full);
    while (transaction.bytes() < kTransactionBytes && has_next())
      answers.push_back(transaction.apply(*requests[answers.size()]));
    const auto version = static_cast<int32_t>(*version_ + ends.size());
    std::vector<Op> changes = ops(Op::set(receipt_, std::to_string(++transactions_), version));
    transaction.append_ops(changes);
    gauge_.enter(transaction.growth(), changes);
    bytes_believed_ += transaction.bytes();
    burst.write(std::move(changes));
    ends.push_back(answers.size());
  }

  std::optional<size_t> gauge_place;
  if (gauge_.has_entered_notches()) gauge_place = Gauge::ask(burst);
  size_t landed = 0;
  unsettled_ = ends.size();
  const bool is_whole = co_await burst.await_replies();
  // If the receipt itself is not as expected, only reading it tells why.
  if (is_whole && (burst[0].ok() || burst[0].failed_op != 0)) {
    while (landed < ends.size() && burst[landed].ok()) ++landed;
    *version_ += static_cast<int32_t>(landed);
  } else {
    landed = co_await settle(ends.size());
  }
  unsettled_ = 0;
  gauge_.keep(landed);
  if (gauge_place) gauge_.read(burst, *gauge_place);
  if (landed == ends.size()) doubt.beliefs = nullptr;
  answers.resize(landed == 0 ? 0 : ends[landed - 1]);
  co_return answers;
}

// A write whose reply is lost may yet land. So the receipt is first moved past every version that
// one of them expects, and keeps its number.
Task<size_t> Writer::settle(size_t sent) {
  const auto beyond = static_cast<int32_t>(*version_ + sent);
  for (;;) {
    const Reply receipt = co_await run_.get(receipt_);
    if (!receipt.ok()) throw_store_is_gone();
    if (receipt.version >= beyond) {
      version_ = receipt.version;
      const uint64_t before = transactions_ - sent;
      co_return std::max<uint64_t>(std::stoull(receipt.data), before) - before;
    }
    std::vector<Op> steps;
    for (int32_t version = receipt.version; version < beyond; ++version)
      steps.push_back(Op::set(receipt_, receipt.data, version));
    co_await run_.write(std::move(steps));
  }
}

}  // namespace bsp::coord::store
