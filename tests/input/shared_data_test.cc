// Published files, against reference answers made with other software.
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using Json = nlohmann::ordered_json;

std::vector<double> numbers_in(const std::string& path, int lines_above) {
  std::vector<double> numbers;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (lines_above-- > 0) continue;
    for (char* word = std::strtok(line.data(), ",;|: \t\r"); word;
         word = std::strtok(nullptr, ",;|: \t\r")) {
      char* end = nullptr;
      const double number = std::strtod(word, &end);
      if (*end == 0) numbers.push_back(number);
    }
  }
  return numbers;
}

std::vector<double> numbers_of(const Loaded& loaded) {
  std::vector<double> numbers;
  for (const Table& part : loaded.parts) {
    for (size_t row = 0; row < part.rows; ++row) {
      for (const std::vector<double>& column : part.numbers) {
        if (!column.empty() && !std::isnan(column[row])) numbers.push_back(column[row]);
      }
      if (!loaded.layout.sparse()) continue;
      for (size_t at = part.sparse.offsets[row]; at < part.sparse.offsets[row + 1]; ++at) {
        numbers.push_back(part.sparse.indices[at] + loaded.layout.index_base());
        numbers.push_back(part.sparse.values[at]);
      }
    }
  }
  return numbers;
}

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
      for (const Table& part : loaded.parts) {
        for (const double cell : part.numbers[at]) sum += std::isnan(cell) ? 0 : cell;
      }
      EXPECT_NEAR(sum / wanted["sum"].get<double>(), 1, 1e-12) << column.name();
      EXPECT_NEAR(column.mean() * column.count() / sum, 1, 1e-12) << column.name();
      EXPECT_EQ(column.missing(), wanted["missing"].get<size_t>()) << column.name();
    }
    EXPECT_EQ(numeric, facts["columns"].size()) << name;
  }
}

// Against a reading that is too simple to be wrong, for the files that need no more.
TEST_P(SharedData, EveryNumberOfThePlainFiles) {
  const std::pair<const char*, int> files_and_lines_above[] = {
      {"csv/iris.csv", 1},
      {"csv/penguins.csv", 1},
      {"csv/winequality-red.csv", 1},
      {"derived/nist/Filip.csv", 1},
      {"derived/nist/Longley.csv", 1},
      {"derived/nist/Norris.csv", 1},
      {"derived/nist/Wampler1.csv", 1},
      {"derived/nist/Wampler3.csv", 1},
      {"nist/Filip.dat", 60},
      {"nist/Longley.dat", 60},
      {"nist/Norris.dat", 60},
      {"nist/Wampler1.dat", 60},
      {"nist/Wampler3.dat", 60},
      {"derived/ratings/movietweetings.test.libsvm", 0},
      {"derived/ratings/movietweetings.train.libsvm", 0},
      {"libsvm/agaricus.txt.test", 0},
      {"libsvm/agaricus.txt.train", 0},
      {"libsvm/heart_scale", 0},
      {"guagua/kmeans/a.txt", 0},
      {"guagua/kmeans/b.txt", 0},
      {"guagua/lr/a.txt", 0},
      {"guagua/nn/b.txt", 0},
      {"graphs/as20graph.txt", 4},
      {"graphs/ldbc/example/example-directed.e", 0},
      {"ratings/movietweetings-100K.dat", 0},
      {"tsv/binary.test", 0},
      {"tsv/binary.train", 0},
      {"shifu/adult/eval/part-00000", 0},
      {"shifu/adult/train/part-00000", 0},
      {"shifu/cancer-judgement/eval/part-00", 0},
      {"shifu/cancer-judgement/train/part-00", 0},
  };
  for (const auto& [name, lines_above] : files_and_lines_above) {
    Request request{{}, GetParam()};
    if (lines_above == 60) request.flags = {{"skip-lines", "60"}};
    EXPECT_TRUE(numbers_of(load(path(name), request)) == numbers_in(path(name), lines_above))
        << name;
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

INSTANTIATE_TEST_SUITE_P(Partitions, SharedData, testing::Values(1, 4, 29));

}  // namespace
}  // namespace bsp::io
