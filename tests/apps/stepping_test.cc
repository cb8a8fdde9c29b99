// Steps apps by hand, to do to them what the driver never does.
#include <dlfcn.h>

#include "bsp/bsp.h"
#include "tests/apps/harness.h"

namespace bsp::test {
namespace {

using detail::App;
using detail::ValuePtr;

struct Bytes final : detail::Writer {
  void write(const void* from, size_t size) override {
    text.append(static_cast<const char*>(from), size);
  }
  std::string text;
};

struct NoResults final : detail::ResultSource {
  uint32_t partitions() const override { return 0; }
  std::optional<std::string_view> read(uint32_t) override { return {}; }
};

std::string bytes_of(const detail::Value& value) {
  Bytes bytes;
  value.save(bytes);
  return bytes.text;
}

std::unique_ptr<App> open_app(const std::string& name) {
  void* library = dlopen(plugin_path(name).c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return std::unique_ptr<App>(reinterpret_cast<App* (*)()>(dlsym(library, "bsp_plugin_create"))());
}

// One partition of sparse rows with two labels or more.
std::pair<Schema, Table> make_input(uint32_t features, uint32_t classes) {
  constexpr uint64_t kRows = 700;
  Column label{.name = "y", .role = Column::Role::kLabel, .count = kRows};
  for (uint32_t k = 0; k < classes; ++k) label.values.push_back(k);
  Table table{.rows = kRows, .numbers = {{}}, .codes = {{}}, .sparse = {.offsets = {0}}};
  Random random(5, 0, 0);
  for (uint64_t row = 0; row < kRows; ++row) {
    table.numbers[0].push_back(random.below(classes));
    for (uint32_t index = 0; index < features; index += 1 + random.below(features / 4)) {
      table.sparse.indices.push_back(index);
      table.sparse.values.push_back(random.normal());
    }
    table.sparse.offsets.push_back(table.sparse.indices.size());
  }
  return {{.rows = kRows, .columns = {label}, .sparse = true, .sparse_features = features}, table};
}

// Plays master and worker for one partition.
class Player {
 public:
  Player(const std::string& name, uint32_t features, uint32_t classes = 2,
         const std::map<std::string, std::string>& options = {})
      : app_(open_app(name)) {
    Flags flags;
    app_->declare(flags);
    for (Flag& flag : flags) {
      if (options.contains(flag.name())) flag.set(options.at(flag.name()));
    }
    std::tie(schema_, table) = make_input(features, classes);
    data_ = app_->load({table, select_rows(table, {})}, context_);
    state_ = app_->make(App::Kind::kState);
    app_->init(*state_, context_);
    crash();
  }

  // Keeps only what is stored.
  void crash() {
    for (const auto& [value, kind] :
         {std::pair(&data_, App::Kind::kData), std::pair(&state_, App::Kind::kState)}) {
      const std::string bytes = bytes_of(**value);
      *value = app_->make(kind);
      (*value)->load(bytes);
    }
    broadcast_ = app_->make(App::Kind::kBroadcast);
    partial_ = app_->make(App::Kind::kPartial);
    cache_ = app_->make(App::Kind::kCache);
    app_->restore(*data_, *state_, *cache_, context_);
  }

  void go_on_from(const Player& other) {
    state_->load(other.state());
    context_.step = other.steps();
    crash();
  }

  void reload_table() {
    data_ = app_->load({table, select_rows(table, {})}, context_);
    crash();
  }

  // Returns whether the job goes on.
  bool step() {
    ++context_.step;
    app_->broadcast(*state_, *broadcast_);
    app_->clear(*partial_);
    app_->compute(*data_, cache_.get(), *broadcast_, *partial_, context_);
    NoResults none;
    const Next next = app_->update(*state_, *partial_, none, context_);
    return next == Next::kContinue || next == Next::kSetUp;
  }

  uint64_t steps() const { return context_.step; }
  std::string state() const { return bytes_of(*state_); }
  bsp::Json result() const {
    bsp::Json result;
    Output output{schema_, context_.step, result};
    app_->finish(*state_, output);
    return result;
  }

  Table table;

 private:
  std::unique_ptr<App> app_;
  Schema schema_;
  Context context_{.schema = schema_};
  ValuePtr data_, state_, broadcast_, partial_, cache_;
};

TEST(Stepping, ACrashAfterEveryStepChangesNoByte) {
  for (const char* name : {"logreg", "kmeans", "mlp"}) {
    for (const uint32_t features : {8, 1500}) {
      // Each takes only the options that it has.
      const std::map<std::string, std::string> options{
          {"epochs", "2"}, {"hidden", "8"}, {"local-steps", "3"}};
      Player calm(name, features, 2, options);
      Player crashing(name, features, 2, options);
      for (bool more = true; more; crashing.crash()) {
        more = calm.step();
        crashing.step();
        ASSERT_TRUE(calm.state() == crashing.state()) << name << ", step " << calm.steps();
      }
      EXPECT_GE(calm.steps(), 3) << name;
    }
  }
}

TEST(Stepping, GbdtRebuildsItsMarginsToTheBitAtEveryLevelOfEveryTree) {
  for (const uint32_t classes : {2, 3}) {
    for (const auto& [name, value] : {std::pair("subsample", "0.8"), {"forest", "true"}}) {
      const std::map<std::string, std::string> options{{"trees", "4"},
                                                       {"depth", "4"},
                                                       {"holdout", "0.2"},
                                                       {"early-stopping", "9"},
                                                       {name, value}};
      Player calm("gbdt", 30, classes, options);
      Player crashing("gbdt", 30, classes, options);
      Player sometimes("gbdt", 30, classes, options);
      for (bool more = true; more; crashing.crash()) {
        if (calm.steps() % 7 == 6) sometimes.crash();
        more = calm.step();
        for (Player* player : {&crashing, &sometimes}) {
          player->step();
          ASSERT_TRUE(calm.state() == player->state()) << name << ", step " << calm.steps();
        }
      }
      EXPECT_GE(calm.steps(), 20);
    }
  }
}

TEST(Stepping, GbdtGoesOnWithMoreTreesFromEveryStep) {
  const auto play = [](const char* trees) {
    return std::make_unique<Player>(
        "gbdt", 30, 2,
        std::map<std::string, std::string>{
            {"trees", trees}, {"depth", "2"}, {"holdout", "0.2"}, {"early-stopping", "4"}});
  };
  const auto finished = [](Player& player) {
    for (bool more = true; more;) more = player.step();
    return player.state();
  };
  const std::string expected = finished(*play("5"));
  for (const auto shorter = play("2"); shorter->step();) {
    const auto longer = play("5");
    longer->go_on_from(*shorter);
    EXPECT_TRUE(finished(*longer) == expected) << shorter->steps();
  }
}

// Good seeds hardly ever lose all their rows, so this moves the rows away from them.
TEST(Stepping, KmeansRestartsEmptyClusters) {
  Player player("kmeans", 8);
  while (player.steps() < 6) ASSERT_TRUE(player.step());
  for (double& value : player.table.sparse.values) value = 1e-3 * value;
  player.reload_table();
  player.step();
  ASSERT_THAT(player.result()["sizes"].get<Row>(), testing::Contains(0));
  while (player.step()) continue;
  EXPECT_THAT(player.result()["sizes"].get<Row>(),
              testing::AllOf(testing::SizeIs(8), testing::Each(testing::Gt(0))));
}

}  // namespace
}  // namespace bsp::test
