#include "coordinator/store/writer.h"

#include <algorithm>
#include <map>

#include "coordinator/store/rules.h"
#include "io/base/checksum.h"

namespace bsp::coord::store {
namespace {

using Request = proto::StoreRequest;
using Answers = std::vector<proto::StoreAnswer>;

constexpr int64_t kUnitBytes = 64 << 10;
constexpr size_t kTransactionBytes = size_t{48} << 10;
constexpr size_t kMaxTransactionsAtOnce = 64;
constexpr size_t kMaxKeysFetchedAtOnce = 1024;
constexpr size_t kKeysSampled = 64;
constexpr size_t kMaxCachedBytes = size_t{16} << 20;
constexpr size_t kBytesPerCachedKey = 128;
constexpr int kMaxConflictsCounted = 10;

}  // namespace

SizeEstimate::SizeEstimate(uint64_t random)
    : remainders_{static_cast<int64_t>(random % kUnitBytes)} {}

bool SizeEstimate::is_full() const { return units_ * kUnitBytes > int64_t{kMaxBytes}; }

size_t SizeEstimate::send_read(CallBatch& batch) {
  const size_t index = batch.get(kGrownNode);
  batch.get(kShrunkNode);
  return index;
}

// Versions wrap around.
void SizeEstimate::read(CallBatch& batch, size_t index) {
  if (!batch[index].ok() || !batch[index + 1].ok()) return;
  units_ = static_cast<int32_t>(int64_t{batch[index].version} - batch[index + 1].version);
}

void SizeEstimate::add_growth(int64_t growth, std::vector<Op>& ops) {
  int64_t remainder = remainders_.back() + growth;
  while (remainder < 0 || remainder >= kUnitBytes) {
    const int64_t unit = remainder < 0 ? -1 : 1;
    ops.push_back(Op::set(unit < 0 ? kShrunkNode : kGrownNode, ""));
    remainder -= unit * kUnitBytes;
    units_ += unit;
    has_added_units_ = true;
  }
  remainders_.push_back(remainder);
}

void SizeEstimate::confirm(size_t landed) {
  remainders_ = {remainders_.at(landed)};
  has_added_units_ = false;
}

Writer::Writer(Znodes& run, const std::string& name)
    : run_(run), receipt_(kWritersNode + ("/" + name)), random_(io::checksum(name)) {}

Task<Answers> Writer::write(std::vector<const Request*> requests) {
  if (!version_) co_await create_receipt();
  if (unsettled_ > 0) {
    const size_t landed = co_await count_landed(unsettled_);
    size_estimate_.confirm(landed);
    unsettled_ = 0;
  }
  if (conflicts_ > 1) {
    co_await sleep(run_.loop(), backoff());
    // The fewer keys a transaction has, the likelier it is to get through.
    requests.resize(std::max<size_t>(requests.size() >> (conflicts_ - 1), 1));
  }
  if (cached_bytes_ > kMaxCachedBytes) cache_.keys.clear();
  if (cache_.keys.empty()) cached_bytes_ = 0;
  if (!has_cached_keys_of(*requests.front())) co_await fill_cache(requests);
  if (!has_cached_keys_of(*requests.front())) co_return Answers();
  if (size_estimate_.is_full()) co_await refresh_size();
  Answers answers = co_await attempt(requests, conflicts_ == 0 ? kMaxTransactionsAtOnce : 1);
  conflicts_ = answers.empty() ? std::min(conflicts_ + 1, kMaxConflictsCounted) : 0;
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

// Other writers may have made room. The write makes the server catch up with them first.
Task<> Writer::refresh_size() {
  for (bool is_whole = false; !is_whole;) {
    CallBatch batch(run_);
    batch.write(ops(Op::check(kKeysNode, Op::kAnyVersion)));
    const size_t index = SizeEstimate::send_read(batch);
    is_whole = co_await batch.await_replies();
    size_estimate_.read(batch, index);
  }
}

Task<> Writer::retire() {
  const auto remove = ops(Op::remove(receipt_));
  if (version_) co_await run_.write_with_retry(remove);
}

bool Writer::has_cached_keys_of(const Request& request) const {
  return std::ranges::all_of(request.keys(),
                             [this](const auto& key) { return cache_.keys.contains(key); });
}

// If the first keys of many requests are all new, the rest are assumed to be new and are not read.
// A wrong guess shows as a conflict.
Task<> Writer::fill_cache(const std::vector<const Request*>& requests) {
  bool are_new = false;
  if (conflicts_ == 0 && requests.size() > 2 * kKeysSampled)
    are_new = co_await fetch_keys(requests, kKeysSampled);
  if (!are_new) {
    co_await fetch_keys(requests, kMaxKeysFetchedAtOnce);
    co_return;
  }
  for (const Request* request : requests) {
    for (const std::string& key : request->keys()) {
      if (cache_.keys.try_emplace(key).second) cached_bytes_ += kBytesPerCachedKey + key.size();
    }
  }
}

Task<bool> Writer::fetch_keys(const std::vector<const Request*>& requests, size_t max_keys) {
  CallBatch batch(run_);
  batch.get(kKeysNode);
  const size_t size_index = SizeEstimate::send_read(batch);
  std::map<std::string, size_t> indices;
  for (size_t i = 0; i < requests.size() && indices.size() < max_keys; ++i) {
    for (const std::string& key : requests[i]->keys()) {
      if (!cache_.keys.contains(key) && !indices.contains(key))
        indices[key] = batch.get(node_of_key(key));
    }
  }
  const bool is_whole = co_await batch.await_replies();
  if (!is_whole) co_return false;
  if (!batch[0].ok()) throw_store_is_gone();
  size_estimate_.read(batch, size_index);
  if (std::exchange(cache_.deletions, batch[0].version) != batch[0].version &&
      !cache_.keys.empty()) {
    cache_.keys.clear();
    co_return false;
  }
  bool are_new = indices.size() >= max_keys;
  for (const auto& [key, index] : indices) {
    Reply& node = batch[index];
    cached_bytes_ += kBytesPerCachedKey + key.size() + node.data.size();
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
                              size_t max_transactions) {
  CallBatch batch(run_);
  Answers answers;
  std::vector<size_t> ends;  // Of each transaction's answers.
  const auto has_next = [&] {
    return answers.size() < requests.size() && has_cached_keys_of(*requests[answers.size()]);
  };
  // The cache now gets values that may never land. It is cleared unless all of them do.
  struct ClearUnlessConfirmed {
    ~ClearUnlessConfirmed() {
      if (cache != nullptr) cache->keys.clear();
    }
    KeyCache* cache;
  } guard{&cache_};
  const bool is_full = size_estimate_.is_full();
  while (ends.size() < max_transactions && has_next() && size_estimate_.is_full() == is_full) {
    Transaction transaction(cache_, is_full);
    while (transaction.bytes() < kTransactionBytes && has_next())
      answers.push_back(transaction.apply(*requests[answers.size()]));
    const auto version = static_cast<int32_t>(*version_ + ends.size());
    std::vector<Op> changes = ops(Op::set(receipt_, std::to_string(++transactions_), version));
    transaction.append_ops(changes);
    size_estimate_.add_growth(transaction.growth(), changes);
    cached_bytes_ += transaction.bytes();
    batch.write(std::move(changes));
    ends.push_back(answers.size());
  }

  std::optional<size_t> size_index;
  if (size_estimate_.has_added_units()) size_index = SizeEstimate::send_read(batch);
  size_t landed = 0;
  unsettled_ = ends.size();
  const bool is_whole = co_await batch.await_replies();
  // If the receipt itself is not as expected, only reading it tells why.
  if (is_whole && (batch[0].ok() || batch[0].failed_op != 0)) {
    while (landed < ends.size() && batch[landed].ok()) ++landed;
    *version_ += static_cast<int32_t>(landed);
  } else {
    landed = co_await count_landed(ends.size());
  }
  unsettled_ = 0;
  size_estimate_.confirm(landed);
  if (size_index) size_estimate_.read(batch, *size_index);
  if (landed == ends.size()) guard.cache = nullptr;
  answers.resize(landed == 0 ? 0 : ends[landed - 1]);
  co_return answers;
}

// A write whose reply is lost may yet land. So the receipt is first moved past every version that
// one of them expects, and keeps its number.
Task<size_t> Writer::count_landed(size_t sent) {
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
