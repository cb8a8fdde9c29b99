// For libFuzzer. Any bytes, under any flags, must be read or refused, and alike however they are
// cut.
#include <algorithm>
#include <fstream>

#include "io/base/temporary_folder.h"
#include "tests/input/harness.h"

namespace bsp::io {
namespace {

constexpr std::pair<const char*, const char*> kFlags[] = {
    {"bad-rows", "skip"},    {"header", "no"},           {"header", "yes"},
    {"format", "libsvm"},    {"delimiter", ","},         {"delimiter", "::"},
    {"delimiter", "space"},  {"decimal", "comma"},       {"missing", "0,x"},
    {"comment", "%"},        {"categorical", "1"},       {"skip-lines", "1"},
    {"label", "1"},          {"encoding", "latin1"},     {"encoding", "UTF-16LE"},
    {"quotes", "backslash"}, {"quotes", "none"},         {"dates", "month-first"},
    {"totals", "skip"},      {"not-missing", "NA,None"}, {"weight", "2"},
};

// The first bytes choose the number of partitions and up to three flags; "0" chooses none.
void try_file(std::string_view bytes) {
  constexpr size_t kChoices = 4;
  if (bytes.size() < kChoices) return;
  Request request{.partitions = 1};
  for (const unsigned char choice : bytes.substr(1, kChoices - 1)) {
    if (choice % 64 < std::size(kFlags)) request.flags.emplace_back(kFlags[choice % 64]);
  }
  if (bytes[0] % 2 != 0 && !request.flags.empty() && request.flags[0].first == "label") {
    request.use = proto::InputOptions::LABELLED;
  }
  const auto is_weight = [](const auto& flag) { return flag.first == "weight"; };
  if (request.use == proto::InputOptions::TABLE && std::ranges::any_of(request.flags, is_weight))
    request.use = proto::InputOptions::WEIGHTED;
  static const TemporaryFolder kFolder(testing::TempDir());
  const std::string path = kFolder.path() + "/input";
  std::ofstream(path, std::ios::binary) << bytes.substr(kChoices);
  const std::string whole = outcome(path, request);
  request.partitions = 2 + static_cast<unsigned char>(bytes[0]) % 11;
  EXPECT_EQ(outcome(path, request), whole);
}

}  // namespace
}  // namespace bsp::io

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  GTEST_FLAG_SET(break_on_failure, true);
  bsp::io::try_file({reinterpret_cast<const char*>(data), size});
  return 0;
}
