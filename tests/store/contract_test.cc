// What a bsp::Store promises, held against both back ends.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <set>
#include <thread>

#include "io/base/loop.h"
#include "runtime/store/make_store.h"
#include "tests/store/real_store.h"

namespace bsp::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

RealStores& real_stores() {
  static RealStores stores;
  return stores;
}

// Two clients of one empty store.
class StoreContract : public testing::TestWithParam<std::string> {
 protected:
  Store client() const { return name_.empty() ? memory_ : real_stores().connect(name_); }

  template <class Call>
  static void expect_refusal(Call call, const std::string& why) {
    EXPECT_THAT(call, ThrowsMessage<StoreError>(HasSubstr(why)));
  }

  const Store memory_{runtime::make_memory_backend()};
  const std::string name_ = GetParam() == "memory" ? "" : real_stores().make();
  const Store a_ = client();
  const Store b_ = client();
};

INSTANTIATE_TEST_SUITE_P(, StoreContract, testing::Values("memory", "zookeeper"),
                         [](const auto& each) { return each.param; });

TEST_P(StoreContract, KeysAndValuesAreAnyBytes) {
  std::string every;
  for (int byte = 0; byte < 256; ++byte) every += static_cast<char>(byte);
  const Store::Strings keys{"", every, ".", "/", "a/../b", "\xf0\x9f\x99\x82"};
  for (const std::string& key : keys) a_.set(key, key + key);
  for (const std::string& key : keys) EXPECT_EQ(b_.get(key), key + key);
  EXPECT_EQ(b_.list_keys(), keys);
  EXPECT_EQ(b_.num_keys(), 6);
}

TEST_P(StoreContract, AddCountsInDecimalText) {
  EXPECT_EQ(a_.add("n", 0), 0);
  EXPECT_EQ(b_.add("n", -7), -7);
  EXPECT_EQ(a_.get("n"), "-7");
  a_.set("n", "41\n");
  EXPECT_EQ(b_.add("n", 1), 42);
  a_.set("n", "many");
  expect_refusal([&] { b_.add("n", 1); }, "no 64-bit integer");
  EXPECT_EQ(a_.get("n"), "many");
  EXPECT_EQ(a_.add("most", INT64_MAX), INT64_MAX);
  expect_refusal([&] { a_.add("most", 1); }, "would not fit");
}

TEST_P(StoreContract, CompareSetReturnsWhatTheKeyHolds) {
  EXPECT_EQ(a_.compare_set("k", "x", "y"), "x");
  EXPECT_FALSE(b_.check({"k"}));
  EXPECT_EQ(b_.compare_set("k", "", "first"), "first");
  EXPECT_EQ(a_.compare_set("k", "", "second"), "first");
  EXPECT_EQ(a_.compare_set("k", "first", "second"), "second");
}

TEST_P(StoreContract, AKeyThatIsMadeAgainIsNotTakenForTheOldOne) {
  a_.append("k", "old");
  EXPECT_TRUE(b_.delete_key("k"));
  EXPECT_FALSE(b_.delete_key("k"));
  b_.append("k", "new");
  a_.append("k", "er");
  EXPECT_EQ(b_.get("k"), "newer");
}

TEST_P(StoreContract, EveryChangeWakesThoseWhoWait) {
  const std::vector<std::function<void(const Store&)>> changes{
      [](const Store& s) { s.set("k", "1"); }, [](const Store& s) { s.add("k", 1); },
      [](const Store& s) { s.append("k", "1"); },
      [](const Store& s) { s.compare_set("k", "", "1"); },
      [](const Store& s) { s.multi_set({"j", "k"}, {"0", "1"}); }};
  a_.set("there", "");
  for (const auto& change : changes) {
    // A waiter that is not woken would sit out the hour.
    const Store patient = a_.with_timeout(1h);
    auto got = std::async(std::launch::async, [&] { return patient.get("k"); });
    auto waited = std::async(std::launch::async, [&] { patient.wait({"there", "k"}); });
    ASSERT_EQ(got.wait_for(20ms), std::future_status::timeout);
    change(b_);
    EXPECT_EQ(got.get(), "1");
    waited.get();
    b_.delete_key("k");
  }
}

TEST_P(StoreContract, AWaitEndsAndNamesTheKeyThatDidNotCome) {
  a_.set("there", "1");
  const auto began = std::chrono::steady_clock::now();
  EXPECT_THAT(
      [&] { a_.with_timeout(50ms).multi_get({"there", "late"}); },
      ThrowsMessage<StoreTimeout>(HasSubstr("\"late\" has not come into the store in 0.05 s")));
  EXPECT_GE(std::chrono::steady_clock::now() - began, 50ms);
  EXPECT_THROW(a_.with_timeout(0ms).wait({"late"}), StoreTimeout);
  EXPECT_EQ(a_.with_timeout(0ms).get("there"), "1");
  EXPECT_EQ(a_.with_timeout(Store::Timeout::max()).get("there"), "1");
}

TEST_P(StoreContract, CallsOfNoKeysSucceed) {
  a_.multi_set({}, {});
  a_.wait({});
  EXPECT_TRUE(a_.check({}));
  EXPECT_TRUE(a_.multi_get({}).empty());
  EXPECT_TRUE(a_.pipeline().run().empty());
}

TEST_P(StoreContract, PrefixesNest) {
  const Store inner = a_.prefixed("x").prefixed("y");
  inner.multi_set({"k", "j", "k"}, {"0", "1", "2"});
  a_.set("xy", "3");
  EXPECT_THAT(b_.multi_get({"x/y/k", "x/y/j"}), ElementsAre("2", "1"));
  EXPECT_THAT(b_.prefixed("x").list_keys(), ElementsAre("y/j", "y/k"));
  EXPECT_EQ(inner.num_keys(), 3);
}

TEST_P(StoreContract, WhatIsPastALimitIsRefusedAndChangesNothing) {
  const std::string longest(Store::kLongestKey, 'k');
  const std::string largest(Store::kLargestValue, 'v');
  a_.set(longest, largest);
  expect_refusal([&] { a_.set(longest + "k", ""); }, "512 bytes in a key");
  expect_refusal([&] { a_.prefixed("p").get(longest); }, "512 bytes in a key");
  expect_refusal([&] { a_.peek(longest + "k"); }, "512 bytes in a key");
  expect_refusal([&] { a_.set("k", largest + "v"); }, "65536 bytes in a value");
  expect_refusal([&] { a_.append("k", largest + "v"); }, "65536 bytes in a value");
  expect_refusal([&] { a_.compare_set("k", "", largest + "v"); }, "65536 bytes in a value");
  expect_refusal([&] { b_.append(longest, "v"); }, "65536 bytes in a value");
  expect_refusal([&] { a_.multi_set({"j", "k"}, {largest, "v"}); }, "values in one call");
  expect_refusal([&] { a_.multi_set({"j", "k"}, {"v"}); }, "2 keys to 1 values");
  expect_refusal([&] { a_.check(Store::Strings(257, "k")); }, "256 keys");
  expect_refusal([&] { a_.wait(Store::Strings(33, longest)); }, "bytes of keys");
  EXPECT_EQ(b_.num_keys(), 1);
  EXPECT_EQ(b_.get(longest), largest);
}

TEST_P(StoreContract, AFullStoreTakesOnlyDeletionsUntilThereIsRoom) {
  const std::string largest(Store::kLargestValue, 'v');
  const auto fill = [&](const Store& store, int first, int end) {
    Store::Pipeline sets = store.pipeline();
    for (int i = first; i < end; ++i) sets.set(std::to_string(i), largest);
    sets.run();
  };
  fill(a_, 0, 600);
  expect_refusal([&] { fill(b_, 600, 1100); }, "the store is full, as it holds over 64 MiB");
  EXPECT_NEAR(a_.num_keys(), 1020, 4);
  expect_refusal([&] { a_.add("n", 1); }, "full");
  expect_refusal([&] { client().append("log", "x"); }, "full");
  expect_refusal([&] { b_.compare_set("k", "", "x"); }, "full");
  EXPECT_EQ(b_.get("0"), largest);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(a_.delete_key(std::to_string(i)));
  EXPECT_EQ(b_.add("n", 1), 1);
  // To replace a value takes no more room.
  for (const Store& store : {a_, b_}) fill(store, 5, 25);
}

TEST_P(StoreContract, APipelineKeepsItsOrderAndGoesOnAfterAnError) {
  Store::Pipeline calls = a_.prefixed("p").pipeline();
  EXPECT_THAT(calls.set("k", "1").append("k", "0").get("k").add("k", 5).get("k").run(),
              ElementsAre("", "", "10", "15", "15"));
  EXPECT_THROW(calls.get("absent").add("k", 1).run(), StoreTimeout);
  EXPECT_EQ(b_.get("p/k"), "16");
}

TEST_P(StoreContract, AnOldKeyAmongManyNewOnesKeepsItsValue) {
  b_.multi_set({"100", "900"}, {"10", "20"});
  Store::Pipeline adds = a_.pipeline();
  for (int i = 0; i < 1000; ++i) adds.add(std::to_string(i), 1);
  Store::Strings totals(1000, "1");
  totals[100] = "11";
  totals[900] = "21";
  EXPECT_EQ(adds.run(), totals);
}

TEST_P(StoreContract, ManyKeysAndLargeValuesComeAndGo) {
  const auto value = [](int i) { return std::string(i % 100 == 0 ? 60000 : 3, 'a' + i % 26); };
  Store::Pipeline sets = a_.pipeline(), gets = b_.pipeline();
  for (int i = 0; i < 5000; ++i) sets.set(std::to_string(i), value(i));
  sets.run();
  const int step = name_.empty() ? 3 : 100;
  for (int i = 1; i < 5000; i += step) ASSERT_TRUE(a_.delete_key(std::to_string(i)));
  Store::Strings expected;
  for (int i = 0; i < 5000; ++i) {
    if (i % step == 1) continue;
    gets.get(std::to_string(i));
    expected.push_back(value(i));
  }
  EXPECT_TRUE(gets.run() == expected);
  EXPECT_EQ(b_.num_keys(), expected.size());
}

TEST_P(StoreContract, RacingAddsEachGetTheirOwnTotal) {
  const std::vector clients{a_, a_, b_, b_, client(), client()};
  std::vector<std::future<std::vector<int64_t>>> racers;
  racers.reserve(clients.size());
  for (const Store& store : clients) {
    racers.push_back(std::async(std::launch::async, [store] {
      std::vector<int64_t> totals(25);
      for (int64_t& total : totals) total = store.add("n", 1);
      return totals;
    }));
  }
  std::set<int64_t> totals;
  for (auto& racer : racers) std::ranges::copy(racer.get(), std::inserter(totals, totals.end()));
  EXPECT_EQ(totals.size(), 150);
  EXPECT_EQ(a_.get("n"), "150");
}

TEST_P(StoreContract, APeekFollowsTheKey) {
  const auto comes_to = [&](const std::optional<std::string>& value) {
    const auto limit = std::chrono::steady_clock::now() + 60s;
    while (a_.peek("k") != value && std::chrono::steady_clock::now() < limit)
      std::this_thread::sleep_for(1ms);
    return a_.peek("k") == value;
  };
  EXPECT_EQ(a_.peek("k"), std::nullopt);
  b_.set("k", "");
  EXPECT_TRUE(comes_to(""));
  b_.add("k", 2);
  EXPECT_TRUE(comes_to("2"));
  b_.delete_key("k");
  EXPECT_TRUE(comes_to(std::nullopt));
}

TEST(ZooKeeperStore, AnotherSecretNeitherReadsNorWrites) {
  const std::string name = real_stores().make();
  real_stores().connect(name).set("k", "private");
  const Store stranger = real_stores().connect(name, "theirs");
  const auto is_refused = ThrowsMessage<StoreError>(HasSubstr("another secret"));
  EXPECT_THAT([&] { stranger.get("k"); }, is_refused);
  EXPECT_THAT([&] { stranger.list_keys(); }, is_refused);
  EXPECT_THAT([&] { stranger.set("j", ""); }, is_refused);
  EXPECT_EQ(stranger.peek("k"), std::nullopt);
}

}  // namespace
}  // namespace bsp::test
