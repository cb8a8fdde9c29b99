#include "tests/apps/harness.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

#include "io/base/error.h"

namespace bsp::test {

std::string plugin_path(const std::string& app) {
  const bool is_example = app == "mean" || app == "mixture" || app == "sparse_fit" ||
                          app == "influence" || app == "vertex_probe" || app == "table_misuse";
  return fmt::format("{}/{}/lib{}.so", BSP_BUILD_DIR, is_example ? "tests" : "lib/bsp", app);
}

AppTest::AppTest() {
  std::string name = testing::TempDir() + "bsp-apps-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  folder_ = name;
}

AppTest::~AppTest() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string AppTest::file(const std::string& text, const std::string& extension) {
  const std::filesystem::path path = folder_ / (std::to_string(++files_) + extension);
  std::ofstream(path) << text;
  return path;
}

std::string AppTest::csv(const Rows& rows) {
  std::string text = "x0";
  for (size_t j = 1; j < rows[0].size(); ++j) text += fmt::format(",x{}", j);
  for (const Row& row : rows) {
    for (size_t j = 0; j < row.size(); ++j) {
      text += j == 0 ? '\n' : ',';
      if (!std::isnan(row[j])) text += fmt::to_string(row[j]);
    }
  }
  return file(text + "\n");
}

std::string AppTest::libsvm(const Rows& rows) {
  std::string text;
  for (const Row& row : rows) {
    text += fmt::to_string(row.back());
    for (size_t j = 0; j + 1 < row.size(); ++j) {
      if (row[j] != 0) text += fmt::format(" {}:{}", j + 1, row[j]);
    }
    text += '\n';
  }
  return file(text, ".libsvm");
}

std::string AppTest::saved(const Outcome& outcome) {
  const std::filesystem::path path = folder_ / std::to_string(++files_);
  std::filesystem::create_directory(path);
  for (const auto& [name, bytes] : outcome.files) std::ofstream(path / name) << bytes;
  return path;
}

Outcome AppTest::run(DriverJob job) {
  job.plugin = plugin_path(job.plugin);
  Outcome outcome{runtime::run_in_process(job)};
  outcome.result = Json::parse(outcome.files.at("result.json"));
  return outcome;
}

std::string AppTest::refusal(const DriverJob& job) {
  try {
    ADD_FAILURE() << "the job was accepted: " << run(job).summary;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::kBadInput) << error.what();
    return error.what();
  }
  return "";
}

void SharedDataTest::SetUp() {
  std::ifstream in(BSP_SHARED_DATA "/expected.json");
  if (!in) GTEST_SKIP() << "no reference data in " BSP_SHARED_DATA;
  expected_ = Json::parse(in);
}

std::vector<std::string> SharedDataTest::paths(const std::string& key) {
  const size_t plus = key.find(" + ");
  const auto first =
      (std::filesystem::path(BSP_SHARED_DATA) / key.substr(0, plus)).lexically_normal();
  if (plus == std::string::npos) return {first};
  return {first, first.parent_path() / key.substr(plus + 3)};
}

}  // namespace bsp::test
