// The table's rules, on partitions whose letters the test carries itself.
#include "bsp/sparse_table.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "bsp/detail/shard_access.h"

namespace bsp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Keys = std::vector<uint64_t>;
using Floats = std::vector<float>;
using Method = RowOptimizer::Method;

struct Place {
  std::string& letter_to(uint32_t to) { return sent[to]; }
  void for_each_letter(const auto& take) {
    for (const auto& [from, bytes] : received) take(Letter{from, bytes});
  }

  detail::TableUses& table_uses() { return uses; }

  detail::TableUses uses;
  TableShard shard;
  TableShard other_shard;
  std::map<uint32_t, std::string> received;
  std::map<uint32_t, std::string> sent;
};

struct World {
  // Returns the bytes of all letters.
  size_t step(const std::function<void(Place&, const Context&)>& compute) {
    ++steps;
    const auto size = static_cast<uint32_t>(places.size());
    for (uint32_t p = 0; p < size; ++p) {
      places[p].uses = {};
      compute(places[p], {schema, seed, size, 0, steps, p});
    }
    for (Place& place : places) place.received.clear();
    size_t bytes = 0;
    for (uint32_t from = 0; from < size; ++from) {
      for (auto& [to, letter] : std::exchange(places[from].sent, {})) {
        bytes += letter.size();
        places[to].received[from] = std::move(letter);
      }
    }
    return bytes;
  }
  size_t with_table(const std::function<void(SparseTable&, uint32_t)>& use = [](auto&, auto) {}) {
    return step([&](Place& here, const Context& context) {
      SparseTable table(here, here.shard, spec, context);
      use(table, context.partition);
    });
  }
  Floats read(const Keys& keys, void (SparseTable::*ask)(std::span<const uint64_t>)) {
    with_table([&](SparseTable& table, uint32_t p) { p == 0 ? (table.*ask)(keys) : void(); });
    with_table();
    Floats all;
    with_table([&](SparseTable& table, uint32_t) {
      for (size_t i = 0; i < table.pulled(); ++i) {
        all.insert(all.end(), table.row(i).begin(), table.row(i).end());
      }
    });
    return all;
  }
  size_t rows() const {
    size_t all = 0;
    for (const Place& place : places) all += place.shard.size();
    return all;
  }

  std::vector<Place> places;
  TableSpec spec;
  uint64_t seed = 1;
  uint64_t steps = 0;
  Schema schema;
};

World world(size_t partitions, TableSpec spec) {
  return {std::vector<Place>(partitions), std::move(spec)};
}

void draw(Random& random, std::span<float> row) {
  for (float& value : row) value = static_cast<float>(random.uniform());
}

// One map in one process, by the rules as the manual states them.
struct Reference {
  Floats& row(uint64_t key) { return rows.try_emplace(key, 3, 0.0F).first->second; }
  void barrier(Method method) {
    for (const auto& [key, sum] : std::exchange(pushed, {})) {
      Floats& own = squares.try_emplace(key, 3, 2.0F).first->second;
      for (size_t i = 0; i < sum.size(); ++i) {
        own[i] += sum[i] * sum[i];
        row(key)[i] -= 0.5F * sum[i] / (method == Method::kSgd ? 1 : std::sqrt(own[i]));
      }
    }
  }

  std::map<uint64_t, Floats> rows;
  std::map<uint64_t, Floats> squares;
  std::map<uint64_t, Floats> pushed;
};

// Gradients are whole numbers, so their sums are exact and the comparison can be too.
void compare_with_reference(Method method, uint32_t partitions) {
  World tables = world(partitions, {"t", 3, {method, 0.5F, 2}});
  Reference reference;
  std::map<std::pair<uint64_t, uint32_t>, Keys> asked;
  std::map<uint64_t, Reference> at_barrier;
  size_t compared = 0;
  while (tables.steps < 60) {
    tables.with_table([&](SparseTable& table, uint32_t p) {
      Random random(partitions, tables.steps, p);
      const Keys& keys = asked[{tables.steps - 2, p}];
      ASSERT_EQ(table.pulled(), keys.size());
      for (size_t i = 0; i < keys.size(); ++i, ++compared) {
        ASSERT_THAT(at_barrier[tables.steps - 2].row(keys[i]),
                    testing::ElementsAreArray(table.row(i)));
        Floats& sum = reference.pushed.try_emplace(keys[i], 3, 0.0F).first->second;
        for (size_t j = 0; j < 3; ++j) {
          const auto gradient = static_cast<float>(random.below(9)) - 4;
          table.gradient(i)[j] += gradient;
          sum[j] += gradient;
        }
      }
      table.push();
      if (random.below(4) == 0) return;
      Keys& next = asked[{tables.steps, p}];
      for (size_t left = random.below(80); left > 0; --left) next.push_back(-random.below(150));
      table.pull(next);
    });
    reference.barrier(method);
    at_barrier[tables.steps] = reference;
  }
  EXPECT_GT(compared, 1000U);
}

TEST(SparseTable, APullSeesTheBarrierBehindItsStepWithEveryPushAppliedOnce) {
  for (const uint32_t partitions : {1, 2, 7}) {
    compare_with_reference(Method::kSgd, partitions);
    compare_with_reference(Method::kAdaGrad, partitions);
  }
}

TEST(SparseTable, PushesAreSummedInTheOrderOfTheirSendersAfterSetAndAdd) {
  World tables = world(3, {"t", 1, {Method::kSgd, 1}});
  tables.with_table([](SparseTable& table, uint32_t p) {
    // In another order the 1 would be rounded away.
    table.push(Keys{5, 6}, Floats{std::array{1e9F, -1e9F, 1.0F}[p], 1});
    if (p == 1) table.set(Keys{6, 6}, Floats{50, 100});
    table.add(Keys{6, 6}, Floats{4, 6});
  });
  EXPECT_THAT(tables.read({5, 6}, &SparseTable::pull), ElementsAre(-1, 100 + 10 + 10 - 3));
}

TEST(SparseTable, AShortRowIsAddedToTheFirstFloats) {
  World tables = world(2, {"t", 3});
  tables.with_table([](SparseTable& table, uint32_t) { table.add(Keys{5, 6}, Floats{1, 2}, 1); });
  EXPECT_THAT(tables.read({5, 6}, &SparseTable::pull), ElementsAre(2, 0, 0, 4, 0, 0));
}

TEST(SparseTable, ANewRowDependsOnSeedNameAndKeyAlone) {
  const auto row = [](size_t partitions, const char* name, uint64_t seed, const Keys& keys) {
    World tables = world(partitions, {name, 2, {}, draw});
    tables.seed = seed;
    tables.steps = partitions;
    return tables.read(keys, &SparseTable::pull).back();
  };
  EXPECT_EQ(row(1, "a", 1, {9}), row(5, "a", 1, {1, 2, 3, 9}));
  EXPECT_NE(row(1, "a", 1, {9}), row(1, "b", 1, {9}));
  EXPECT_NE(row(1, "a", 1, {9}), row(1, "a", 2, {9}));
  EXPECT_NE(row(1, "a", 1, {9}), row(1, "a", 1, {8}));
}

TEST(SparseTable, APeekMakesNoRow) {
  World tables = world(3, {"t", 1, {}, draw});
  const float made = tables.read({7}, &SparseTable::pull).at(0);
  EXPECT_THAT(tables.read({1, 7, 2}, &SparseTable::peek), ElementsAre(0, made, 0));
  EXPECT_GT(made, 0);
  EXPECT_EQ(tables.rows(), 1U);
}

TEST(SparseTable, TrafficFollowsTheDistinctKeysAndNotTheTable) {
  const auto bytes_of_batch = [](uint64_t rows, uint64_t distinct, uint64_t repeats) {
    World tables = world(4, {"t", 16});
    Keys keys(rows);
    std::iota(keys.begin(), keys.end(), 0);
    tables.read(keys, &SparseTable::pull);
    EXPECT_EQ(tables.rows(), rows);
    keys.clear();
    for (uint64_t i = 0; i < distinct * repeats; ++i) keys.push_back(i % distinct);
    size_t bytes = tables.with_table([&](SparseTable& table, uint32_t) { table.pull(keys); });
    bytes += tables.with_table();
    bytes += tables.with_table([](SparseTable& table, uint32_t) {
      table.gradient(0)[0] = 1;
      table.push();
    });
    EXPECT_EQ(tables.with_table(), 0U);
    return bytes;
  };
  for (const size_t distinct : {100, 1000}) {
    const size_t bytes = bytes_of_batch(1000, distinct, 1);
    EXPECT_EQ(bytes, 4 * distinct * 2 * (8 + 16 * sizeof(float)) + size_t{3} * 4 * 4 * 16);
    EXPECT_EQ(bytes_of_batch(100'000, distinct, 5), bytes);
  }
}

TEST(SparseTable, AVariableSpreadsOverThePartitionsBesideATable) {
  constexpr uint32_t kSize = 10'001;
  World tables = world(3, {"t", 1, {Method::kSgd, 1}});
  Floats ramp(kSize);
  std::iota(ramp.begin(), ramp.end(), 0);
  for (int step = 1; step <= 3; ++step) {
    tables.step([&](Place& here, const Context& context) {
      SparseTable table(here, here.shard, tables.spec, context);
      DenseVariable dense(here, here.other_shard, {"v", kSize, {Method::kSgd, 0.25F}}, context);
      ASSERT_EQ(dense.values().size(), step == 3 ? kSize : 0);
      for (size_t i = 0; i < dense.values().size(); ++i) ASSERT_EQ(dense.values()[i], ramp[i] / 4);
      if (step > 1) return;
      table.push(Keys{0}, Floats{1});
      dense.set(ramp);
      dense.push(ramp);
      dense.pull();
    });
  }
  for (const Place& place : tables.places) EXPECT_GT(place.other_shard.size(), 0U);
  EXPECT_THAT(tables.read({0}, &SparseTable::peek), ElementsAre(-3));
}

TEST(SparseTable, MisuseIsNamed) {
  const auto fault = [](const std::function<void(World&)>& misuse) {
    World tables = world(2, {"t", 2});
    try {
      misuse(tables);
    } catch (const std::logic_error& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  const auto pull = [](SparseTable& table, uint32_t) { table.pull(Keys{1}); };
  EXPECT_THAT(fault([&](World& tables) {
                tables.with_table(pull);
                tables.step([](auto&, auto&) {});
                tables.with_table();
              }),
              HasSubstr("must open it once in every step"));
  EXPECT_THAT(fault([&](World& tables) {
                tables.with_table([&](SparseTable& table, uint32_t p) {
                  pull(table, p);
                  pull(table, p);
                });
              }),
              HasSubstr("pulled from twice"));
  EXPECT_THAT(fault([](World& tables) {
                tables.with_table();
                --tables.steps;
                tables.with_table();
              }),
              HasSubstr("opened twice"));
  EXPECT_THAT(fault([](World& tables) {
                tables.with_table();
                tables.spec.width = 3;
                tables.with_table();
              }),
              HasSubstr("changed its width"));
  EXPECT_THAT(
      fault([](World& tables) {
        tables.with_table([](SparseTable& table, uint32_t) { table.add(Keys{1}, Floats{1}); });
      }),
      HasSubstr("do not have its width"));
}

}  // namespace
}  // namespace bsp
