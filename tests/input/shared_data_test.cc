// Published files, against reference answers made with other software.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using Json = nlohmann::ordered_json;

class SharedData : public testing::TestWithParam<uint32_t> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(path("expected.json"))) {
      GTEST_SKIP() << "the reference data is not at " BSP_SHARED_DATA;
    }
    expected_ = read_json("expected.json");
  }

  // "folder/a.txt + b.txt" stands for the folder.
  static std::string path(const std::string& name) {
    return BSP_SHARED_DATA "/" + name.substr(0, name.find("/a.txt + "));
  }
  static Json read_json(const std::string& name) { return Json::parse(std::ifstream(path(name))); }
  static Loaded read(const std::string& name) { return load(path(name), {{}, GetParam()}); }

  Json expected_;
};

TEST_P(SharedData, Shapes) {
  for (const char* section : {"logistic_regression", "gbdt"}) {
    for (const auto& [name, facts] : expected_[section].items()) {
      const Loaded loaded = read(name);
      const proto::Layout& layout = loaded.layout;
      EXPECT_EQ(layout.rows(), facts["rows"].get<size_t>()) << name;
      EXPECT_EQ(layout.columns_size() - 1 + layout.sparse_features(),
                facts["features"].get<size_t>());
      EXPECT_EQ(loaded.rounds, 1) << name;
    }
  }
  for (const auto& [name, facts] : expected_["kmeans"].items()) {
    EXPECT_EQ(read(name).layout.rows(), facts["rows"].get<size_t>()) << name;
  }
  EXPECT_EQ(read("ratings/movietweetings-100K.dat").layout.columns(2).max(), 10);
}

TEST_P(SharedData, ColumnSums) {
  for (const auto& [name, facts] : expected_["column_stats"].items()) {
    const Loaded loaded = read(name);
    size_t numeric = 0;
    for (int at = 0; at < loaded.layout.columns_size(); ++at) {
      const proto::Column& column = loaded.layout.columns(at);
      if (column.type() == proto::Column::TEXT) continue;
      ++numeric;
      const Json& wanted =
          facts["columns"].at(loaded.plan.named_fields() ? column.name() : std::to_string(at));
      double sum = 0;
      for (const Rows& part : loaded.parts) {
        for (const double cell : part.numbers[at]) sum += std::isnan(cell) ? 0 : cell;
      }
      EXPECT_NEAR(sum / wanted["sum"].get<double>(), 1, 1e-12) << column.name();
      EXPECT_NEAR(column.mean() * column.count() / sum, 1, 1e-12) << column.name();
      EXPECT_EQ(column.missing(), wanted["missing"].get<size_t>()) << column.name();
    }
    EXPECT_EQ(numeric, facts["columns"].size()) << name;
  }
}

TEST_P(SharedData, CsvSpectrum) {
  for (const auto& [name, facts] : expected_["csv_format"].items()) {
    Strings rows;
    std::string names;
    for (const Json& row : read_json(facts["expected"])) {
      std::string text;
      names.clear();
      for (const auto& [column, cell] : row.items()) {
        names += column + ",";
        text += "|" + (cell.get<std::string>().empty() ? "<>" : cell.get<std::string>());
      }
      rows.push_back(text.substr(1));
    }
    EXPECT_EQ(load(path(name), {{{"categorical", names}}, GetParam()}).rows(), rows) << name;
  }
}

TEST_P(SharedData, TheRaggedFileIsRefused) {
  EXPECT_THAT(refusal(path("guagua/nn"), {{}, GetParam()}), testing::HasSubstr("a.txt line 13,"));
}

INSTANTIATE_TEST_SUITE_P(Partitions, SharedData, testing::Values(1, 29));

}  // namespace
}  // namespace bsp::io
