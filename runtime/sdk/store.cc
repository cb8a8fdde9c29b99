#include "bsp/store.h"

#include <algorithm>
#include <array>
#include <utility>

#include "bsp/context.h"

namespace bsp {

using detail::StoreCall;
using Kind = StoreCall::Kind;

namespace {

[[gnu::noinline]] std::string_view with_prefix(const std::string& prefix, std::string_view key) {
  thread_local std::string whole;
  return whole.assign(prefix).append(key);
}

// Valid until this thread's next call.
std::string_view joined(const std::string& prefix, std::string_view key) {
  return prefix.empty() ? key : with_prefix(prefix, key);
}

}  // namespace

void detail::StoreBackend::set(std::string_view key, std::string_view value) {
  StoreCall call{Kind::kSet, {&key, 1}, {&value, 1}};
  run(call);
}

int64_t detail::StoreBackend::add(std::string_view key, int64_t amount) {
  StoreCall call{.kind = Kind::kAdd, .keys = {&key, 1}, .number = amount};
  run(call);
  return call.number;
}

std::string detail::StoreBackend::compare_set(std::string_view key, std::string_view expected,
                                              std::string_view desired) {
  const std::array values{expected, desired};
  std::string result;
  StoreCall call{
      .kind = Kind::kCompareSet, .keys = {&key, 1}, .values = values, .results = &result};
  run(call);
  return result;
}

std::string detail::StoreBackend::get(std::string_view key, std::chrono::milliseconds timeout) {
  std::string result;
  StoreCall call{.kind = Kind::kGet, .keys = {&key, 1}, .results = &result, .timeout = timeout};
  run(call);
  return result;
}

Store Context::store() const {
  if (store_backend == nullptr)
    throw StoreError("this Context belongs to no job, and has no store");
  // The backend outlives every call of the app.
  const Store whole({std::shared_ptr<void>(), store_backend});
  return store_prefix.empty() ? whole : whole.prefixed(store_prefix);
}

Store Store::prefixed(std::string_view prefix) const {
  Store view = *this;
  view.prefix_.append(prefix).append("/");
  return view;
}

Store Store::with_timeout(Timeout timeout) const {
  // Far below where a clock's count would overflow.
  constexpr Timeout kLongest = std::chrono::years(1);
  Store view = *this;
  view.timeout_ = std::clamp(timeout, Timeout(), kLongest);
  return view;
}

void Store::call_one(StoreCall& call, std::string_view key) const {
  key = joined(prefix_, key);
  call.keys = {&key, 1};
  call.timeout = timeout_;
  backend_->run(call);
}

void Store::call_many(StoreCall& call, const Strings& keys) const {
  if (keys.size() == 1) return call_one(call, keys[0]);
  Strings whole;
  for (size_t i = 0; i < keys.size() && !prefix_.empty(); ++i) whole.push_back(prefix_ + keys[i]);
  const Strings& named = prefix_.empty() ? keys : whole;
  const std::vector<std::string_view> views(named.begin(), named.end());
  call.keys = views;
  call.timeout = timeout_;
  backend_->run(call);
}

void Store::set(std::string_view key, std::string_view value) const {
  backend_->set(joined(prefix_, key), value);
}

void Store::multi_set(const Strings& keys, const Strings& values) const {
  const std::vector<std::string_view> views(values.begin(), values.end());
  StoreCall call{.kind = Kind::kSet, .values = views};
  call_many(call, keys);
}

int64_t Store::add(std::string_view key, int64_t amount) const {
  return backend_->add(joined(prefix_, key), amount);
}

void Store::append(std::string_view key, std::string_view more) const {
  StoreCall call{.kind = Kind::kAppend, .values = {&more, 1}};
  call_one(call, key);
}

std::string Store::compare_set(std::string_view key, std::string_view expected,
                               std::string_view desired) const {
  return backend_->compare_set(joined(prefix_, key), expected, desired);
}

bool Store::delete_key(std::string_view key) const {
  StoreCall call{.kind = Kind::kDelete};
  call_one(call, key);
  return call.number != 0;
}

std::string Store::get(std::string_view key) const {
  return backend_->get(joined(prefix_, key), timeout_);
}

Store::Strings Store::multi_get(const Strings& keys) const {
  Strings results(keys.size());
  StoreCall call{.kind = Kind::kGet, .results = results.data()};
  call_many(call, keys);
  return results;
}

void Store::wait(const Strings& keys) const {
  StoreCall call{.kind = Kind::kGet};
  call_many(call, keys);
}

bool Store::check(const Strings& keys) const {
  StoreCall call{.kind = Kind::kCheck};
  call_many(call, keys);
  return call.number != 0;
}

std::optional<std::string> Store::peek(std::string_view key) const {
  std::string result;
  StoreCall call{.kind = Kind::kPeek, .results = &result};
  call_one(call, key);
  return call.number != 0 ? std::optional(std::move(result)) : std::nullopt;
}

int64_t Store::num_keys() const {
  StoreCall call{.kind = Kind::kCount};
  call_many(call, {});
  return call.number;
}

Store::Strings Store::list_keys() const {
  Strings keys;
  StoreCall call{.kind = Kind::kList, .listed = &keys};
  call_one(call, "");
  for (std::string& key : keys) key.erase(0, prefix_.size());
  return keys;
}

Store::Pipeline Store::pipeline() const { return Pipeline(*this); }

Store::Pipeline& Store::Pipeline::push(Kind kind, std::string_view key, std::string_view value,
                                       int64_t amount) {
  entries_.push_back({kind, store_.prefix_ + std::string(key), std::string(value), amount});
  return *this;
}

Store::Pipeline& Store::Pipeline::set(std::string_view key, std::string_view value) {
  return push(Kind::kSet, key, value, 0);
}

Store::Pipeline& Store::Pipeline::add(std::string_view key, int64_t amount) {
  return push(Kind::kAdd, key, {}, amount);
}

Store::Pipeline& Store::Pipeline::append(std::string_view key, std::string_view more) {
  return push(Kind::kAppend, key, more, 0);
}

Store::Pipeline& Store::Pipeline::get(std::string_view key) { return push(Kind::kGet, key, {}, 0); }

Store::Strings Store::Pipeline::run() {
  const std::vector<Entry> entries = std::exchange(entries_, {});
  Strings results(entries.size());
  std::vector<std::array<std::string_view, 2>> views(entries.size());
  std::vector<StoreCall> calls;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    views[i] = {entry.key, entry.value};
    const size_t values = entry.kind == Kind::kSet || entry.kind == Kind::kAppend ? 1 : 0;
    calls.push_back(
        {entry.kind, {&views[i][0], 1}, {&views[i][1], values}, entry.amount, &results[i]});
  }
  store_.backend_->run_all(calls);
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i].kind == Kind::kAdd) results[i] = std::to_string(calls[i].number);
  }
  return results;
}

}  // namespace bsp
