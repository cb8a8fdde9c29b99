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

Writer::Writer(RunZnodes& run, const std::string& name)
    : run_(run), receipt_(kWritersNode + ("/" + name)), random_(io::checksum(name)) {}

Task<Answers> Writer::write(std::vector<const Request*> requests) {
  if (!version_) co_await create_receipt();
  if (unsettled_ > 0) {
    const size_t landed = co_await settle(unsettled_);
    size_estimate_.keep(landed);
    unsettled_ = 0;
  }
  if (conflicts_ > 1) {
    co_await sleep(run_.loop(), backoff());
    // The fewer keys a transaction has, the likelier it is to get through.
    requests.resize(std::max<size_t>(requests.size() >> (conflicts_ - 1), 1));
  }
  if (cached_bytes_ > kMostBytesBelieved) cache_.keys.clear();
  if (cache_.keys.empty()) cached_bytes_ = 0;
  if (!knows_keys_of(*requests.front())) co_await fill_cache(requests);
  if (!knows_keys_of(*requests.front())) co_return Answers();
  if (size_estimate_.is_full()) co_await look_for_room();
  Answers answers = co_await attempt(requests, conflicts_ == 0 ? kMostTransactionsAtOnce : 1);
  conflicts_ = answers.empty() ? std::min(conflicts_ + 1, kMostConflictsCounted) : 0;
  co_return answers;
}

Duration Writer::backoff() {
  random_ = io::checksum("again", random_);
  return Duration(random_ % (uint64_t{125} << conflicts_));
}

Task<> Writer::create_receipt() {
  const auto create = ops(Op::create(receipt_, "0"));
  const Reply reply = co_await run_.write_with_retry(create);
  if (reply.code == Reply::Code::kNoNode) throw_store_is_gone();
  version_ = 0;
}

// Others may have made some. The write has the server catch up with them.
Task<> Writer::look_for_room() {
  for (bool is_whole = false; !is_whole;) {
    Pipeline pipeline(run_);
    pipeline.write(ops(Op::check(kKeysNode, Op::kAnyVersion)));
    const size_t place = SizeEstimate::ask(pipeline);
    is_whole = co_await pipeline.await_replies();
    size_estimate_.read(pipeline, place);
  }
}

Task<> Writer::retire() {
  const auto remove = ops(Op::remove(receipt_));
  if (version_) co_await run_.write_with_retry(remove);
}

bool Writer::knows_keys_of(const Request& request) const {
  return std::ranges::all_of(request.keys(),
                             [this](const auto& key) { return cache_.keys.contains(key); });
}

// A long run that starts with new keys is taken to have only such. A wrong guess is a conflict.
Task<> Writer::fill_cache(const std::vector<const Request*>& requests) {
  bool are_new = false;
  if (conflicts_ == 0 && requests.size() > 2 * kKeysSampled)
    are_new = co_await learn(requests, kKeysSampled);
  if (!are_new) {
    co_await learn(requests, kMostKeysLearnedAtOnce);
    co_return;
  }
  for (const Request* request : requests) {
    for (const std::string& key : request->keys()) {
      if (cache_.keys.try_emplace(key).second) cached_bytes_ += kBytesForEachBelief + key.size();
    }
  }
}

Task<bool> Writer::learn(const std::vector<const Request*>& requests, size_t most_keys) {
  Pipeline pipeline(run_);
  pipeline.get(kKeysNode);
  const size_t size_place = SizeEstimate::ask(pipeline);
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < requests.size() && places.size() < most_keys; ++i) {
    for (const std::string& key : requests[i]->keys()) {
      if (!cache_.keys.contains(key) && !places.contains(key))
        places[key] = pipeline.get(node_of_key(key));
    }
  }
  const bool is_whole = co_await pipeline.await_replies();
  if (!is_whole) co_return false;
  if (!pipeline[0].ok()) throw_store_is_gone();
  size_estimate_.read(pipeline, size_place);
  if (std::exchange(cache_.generation, pipeline[0].version) != pipeline[0].version &&
      !cache_.keys.empty()) {
    cache_.keys.clear();
    co_return false;
  }
  bool are_new = places.size() >= most_keys;
  for (const auto& [key, place] : places) {
    Reply& node = pipeline[place];
    cached_bytes_ += kBytesForEachBelief + key.size() + node.data.size();
    if (node.ok()) {
      cache_.keys[key] = {std::move(node.data), node.version};
      are_new = false;
    } else {
      cache_.keys[key] = {};
    }
  }
  co_return are_new;
}

Task<Answers> Writer::attempt(const std::vector<const Request*>& requests,
                              size_t most_transactions) {
  Pipeline pipeline(run_);
  Answers answers;
  std::vector<size_t> ends;  // Of each transaction's answers.
  const auto has_next = [&] {
    return answers.size() < requests.size() && knows_keys_of(*requests[answers.size()]);
  };
  // Until it is known what has landed, they are only hopes.
  struct Doubt {
    ~Doubt() {
      if (cache != nullptr) cache->keys.clear();
    }
    KeyCache* cache;
  } doubt{&cache_};
  const bool is_full = size_estimate_.is_full();
  while (ends.size() < most_transactions && has_next() && size_estimate_.is_full() == is_full) {
    Transaction transaction(cache_, is_full);
    while (transaction.bytes() < kTransactionBytes && has_next())
      answers.push_back(transaction.apply(*requests[answers.size()]));
    const auto version = static_cast<int32_t>(*version_ + ends.size());
    std::vector<Op> changes = ops(Op::set(receipt_, std::to_string(++transactions_), version));
    transaction.append_ops(changes);
    size_estimate_.enter(transaction.growth(), changes);
    cached_bytes_ += transaction.bytes();
    pipeline.write(std::move(changes));
    ends.push_back(answers.size());
  }

  std::optional<size_t> size_place;
  if (size_estimate_.has_added_units()) size_place = SizeEstimate::ask(pipeline);
  size_t landed = 0;
  unsettled_ = ends.size();
  const bool is_whole = co_await pipeline.await_replies();
  // If the receipt itself is not as expected, only reading it tells why.
  if (is_whole && (pipeline[0].ok() || pipeline[0].failed_op != 0)) {
    while (landed < ends.size() && pipeline[landed].ok()) ++landed;
    *version_ += static_cast<int32_t>(landed);
  } else {
    landed = co_await settle(ends.size());
  }
  unsettled_ = 0;
  size_estimate_.keep(landed);
  if (size_place) size_estimate_.read(pipeline, *size_place);
  if (landed == ends.size()) doubt.cache = nullptr;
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
