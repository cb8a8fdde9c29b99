// How a bsp::Store reaches the runtime. Apps do not use it directly.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bsp::detail {

struct StoreCall {
  enum class Kind { kSet, kAdd, kAppend, kCompareSet, kDelete, kGet, kCheck, kPeek, kCount, kList };

  Kind kind;
  std::span<const std::string_view> keys;    // Of kList, the prefix.
  std::span<const std::string_view> values;  // Of kCompareSet, the expected and the desired one.
  int64_t number = 0;                        // The amount; afterwards the total, count or truth.
  std::string* results = nullptr;            // One for each key. A kGet without them only waits.
  std::vector<std::string>* listed = nullptr;
  std::chrono::milliseconds timeout{};
};

// Throws StoreError.
class StoreBackend {
 public:
  virtual void run(StoreCall& call) = 0;
  // In order. It throws the first error, once all have run.
  virtual void run_all(std::span<StoreCall> calls) = 0;

  // The commonest calls, for a backend in which to fill in a StoreCall would be much of the cost.
  virtual void set(std::string_view key, std::string_view value);
  virtual int64_t add(std::string_view key, int64_t amount);
  virtual std::string compare_set(std::string_view key, std::string_view expected,
                                  std::string_view desired);
  virtual std::string get(std::string_view key, std::chrono::milliseconds timeout);

 protected:
  ~StoreBackend() = default;
};

}  // namespace bsp::detail
