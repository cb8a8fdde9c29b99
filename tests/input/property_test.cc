// Seeded tests over generated input. --gtest_repeat with --gtest_shuffle tries other seeds.
#include <fmt/core.h>
#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <random>

#include "io/table/columns/cells.h"
#include "io/table/columns/packed_numbers.h"
#include "io/table/columns/scan.h"
#include "io/table/text/text_window.h"
#include "tests/input/harness.h"

namespace bsp::io {
namespace {

class Property : public InputTest {
 protected:
  size_t below(size_t bound) { return random_() % bound; }
  std::string any_of(const Strings& choices) { return choices[below(choices.size())]; }

  // Text cells imitate rows and record ends, to mislead a partition that starts inside them.
  std::pair<std::string, Strings> make_table(size_t rows) {
    std::pair<std::string, Strings> table{"n,t\n", {}};
    for (size_t row = 0; row < rows; ++row) {
      std::string cell = "w";
      std::string written = "w";
      for (size_t pieces = below(5); pieces > 0; --pieces) {
        const std::string piece = any_of({"\n", "\r\n", "\r", "\"", ",", "\n7,x\n", "\n#", "é"});
        cell += piece;
        written += piece == "\"" ? "\"\"" : piece;
      }
      table.first += fmt::format("{},\"{}\"{}", row, written, any_of({"\n", "\r\n", "\r", "\n\n"}));
      table.second.push_back(fmt::format("{}|{}", row, cell));
    }
    return table;
  }

  std::mt19937 random_{GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed()
                                               : 1U};
};

TEST_F(Property, EveryCutGivesTheSameRows) {
  for (int trial = 0; trial < 5; ++trial) {
    const auto [text, rows] = make_table(8);
    const std::string path = file(text);
    for (uint32_t partitions = 1; partitions < text.size() + 3; ++partitions) {
      ASSERT_EQ(load(path, {.partitions = partitions}).rows(), rows) << partitions << "\n" << text;
    }
  }
}

TEST_F(Property, RecordsMaySpanReads) {
  const auto [text, rows] = make_table(50'000);
  for (const uint32_t partitions : {1, 16}) {
    const Loaded loaded = load(file(text), {.partitions = partitions});
    EXPECT_TRUE(loaded.rows() == rows);
    EXPECT_LE(loaded.rounds, 3);
  }
}

TEST_F(Property, MutatedFilesFareAlikeHoweverTheyAreCut) {
  const Strings pieces = {",", "\"", "\n",   "\r", " ",    "\t", "#", ":", ";", "-",     ".",  "e",
                          "0", "x",  "\xff", "NA", {'\0'}, "\\", "/", "%", "$", "Total", "N/A"};
  for (int trial = 0; trial < 1200; ++trial) {
    std::string text = any_of({make_table(5).first, repeat("1 1:0.5 7:-2 12:3\n", 5),
                               "Title\na;b;c\n" + repeat("1,5;x;2\n", 6), repeat(" 1  2.5 w\n", 6),
                               "d,p,c\n" + repeat("13/01/2020 10:05,\"$1,200\",\"NA\"\n", 12),
                               ",k,n\n0,a,1\n1,\"b\\\"\",2\n2,c,4\nTotal,,7\n\nSource: us\n",
                               "k,n,m\na,1,2\nb,2,2\nc,4,3\nd,3,1\nTotal,10,8\nas of today,,\n"});
    for (size_t edits = 1 + below(6); edits > 0; --edits) {
      text.replace(below(text.size()), below(3), any_of(pieces));
    }
    const std::string path = file(text);
    Request request{{{"bad-rows", any_of({"stop", "skip"})}}, 1};
    const std::string whole = outcome(path, request);
    request.partitions = 2 + below(30);
    ASSERT_EQ(outcome(path, request), whole) << testing::PrintToString(text);
  }
}

TEST_F(Property, ShortDecimalsHaveTheBitsOfTheFullParser) {
  std::string text(kTextPadding, '7');
  std::vector<uint32_t> starts;
  for (int cell = 0; cell < 50'001; ++cell) {
    starts.push_back(text.size());
    std::string word;
    for (size_t digits = below(19); digits > 0; --digits)
      word += static_cast<char>('0' + below(10));
    for (const char* mark : {".", below(8) == 0 ? ".-e:/ " + below(6) : ""}) {
      if (below(4) > 0 && *mark != 0) word.insert(below(word.size() + 1), 1, *mark);
    }
    text += any_of({"", "-"}) + word + ",";
  }
  starts.push_back(text.size());
  text.append(kTextPadding, '7');
  const CellRun cells{text, starts.data(), 1, 1, starts.size() - 1};
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    std::vector<double> values(cells.count);
    parse_short_decimals(cells, '.', values.data());
    size_t parsed = 0;
    for (size_t at = 0; at < cells.count; ++at) {
      if (std::isnan(values[at])) continue;
      ++parsed;
      const double expected = parse_number(cells[at]).value_or(NAN);
      ASSERT_EQ(std::bit_cast<uint64_t>(values[at]), std::bit_cast<uint64_t>(expected))
          << cells[at];
    }
    EXPECT_TRUE(parsed > cells.count / 2 || target == HWY_SCALAR) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_F(Property, PackedNumbersKeepEveryBitInHalfTheRoom) {
  const auto bits = [](const std::vector<double>& numbers) {
    std::vector<uint64_t> all;
    all.reserve(numbers.size());
    for (const double number : numbers) all.push_back(std::bit_cast<uint64_t>(number));
    return all;
  };
  std::vector<double> numbers;
  for (size_t count = 5000 + below(256); count > 0; --count) {
    const std::string text =
        fmt::format("{}{}e-{}", any_of({"", "-"}), 1 + below(999'999), below(14));
    numbers.push_back(below(10) == 0 ? NAN : std::stod(text));
  }
  std::vector<int32_t> room(2 * numbers.size());
  numbers.insert(numbers.end(), {0, 1e8, -99'999'999});
  EXPECT_EQ(PackedNumbers::of(numbers, room.data()).value().bytes(), 4 * numbers.size());
  numbers.insert(numbers.end(), {-0.0, 0x1p27, -0x1p27, 1.7e9, 1e300, 5e-324, 1.0 / 3, INFINITY});
  EXPECT_EQ(bits(PackedNumbers::of(numbers, room.data()).value().unpack()), bits(numbers));
  EXPECT_FALSE(PackedNumbers::of(std::vector(1000, 1.0 / 3), room.data()));
}

}  // namespace
}  // namespace bsp::io
