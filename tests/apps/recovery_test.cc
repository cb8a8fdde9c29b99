// Apps that keep a Cache must give the same bytes when every process dies after every step.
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

// One partition of sparse rows with two labels.
std::pair<Schema, Table> make_input(uint32_t features) {
  constexpr uint64_t kRows = 700;
  const Column label{.name = "y", .role = Column::Role::kLabel, .count = kRows, .values = {0, 1}};
  Table table{.rows = kRows, .numbers = {{}}, .codes = {{}}, .sparse = {.offsets = {0}}};
  Random random(5, 0, 0);
  for (uint64_t row = 0; row < kRows; ++row) {
    table.numbers[0].push_back(random.below(2));
    for (uint32_t index = 0; index < features; index += 1 + random.below(features / 4)) {
      table.sparse.indices.push_back(index);
      table.sparse.values.push_back(random.normal());
    }
    table.sparse.offsets.push_back(table.sparse.indices.size());
  }
  return {{.rows = kRows, .columns = {label}, .sparse = true, .sparse_features = features}, table};
}

// The State after each step.
std::vector<std::string> play(const App& app, uint32_t features, bool crashing) {
  const auto [schema, table] = make_input(features);
  Context context{.schema = schema};
  ValuePtr data = app.load(table, {}, context);
  ValuePtr state = app.make(App::Kind::kState);
  app.init(*state, context);
  const auto reload = [&](ValuePtr& value, App::Kind kind) {
    const std::string bytes = bytes_of(*value);
    value = app.make(kind);
    value->load(bytes);
  };

  std::vector<std::string> states;
  ValuePtr cache;
  ValuePtr broadcast;
  ValuePtr partial;
  for (Next next = Next::kContinue; next == Next::kContinue || next == Next::kSetUp;) {
    if (++context.step == 1 || crashing) {
      reload(data, App::Kind::kData);
      reload(state, App::Kind::kState);
      broadcast = app.make(App::Kind::kBroadcast);
      partial = app.make(App::Kind::kPartial);
      cache = app.make(App::Kind::kCache);
      app.restore(*data, *state, *cache, context);
    }
    app.broadcast(*state, *broadcast);
    app.compute(*data, cache.get(), *broadcast, *partial, context);
    NoResults none;
    next = app.update(*state, *partial, none, context);
    states.push_back(bytes_of(*state));
  }
  return states;
}

TEST(Recovery, RestoredCachesGiveTheSameBytes) {
  for (const char* name : {"logreg", "kmeans"}) {
    const std::unique_ptr<App> app = open_app(name);
    ASSERT_TRUE(app->traits().data_is_storable) << name;
    for (const uint32_t features : {8, 1500}) {
      const std::vector<std::string> undisturbed = play(*app, features, false);
      EXPECT_GE(undisturbed.size(), 3) << name;
      EXPECT_TRUE(play(*app, features, true) == undisturbed) << name << ", " << features;
    }
  }
}

}  // namespace
}  // namespace bsp::test
