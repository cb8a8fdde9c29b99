#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "bsp/archive.h"
#include "bsp/detail/reductions.h"
#include "bsp/flags.h"
#include "bsp/output.h"
#include "bsp/reduce.h"
#include "proto/stored.pb.h"

namespace bsp {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

template <class T>
std::string saved(const T& value) {
  struct Sink final : detail::Writer {
    void write(const void* from, size_t size) override {
      bytes.append(static_cast<const char*>(from), size);
    }
    std::string bytes;
  } sink;
  detail::save(sink, value);
  return sink.bytes;
}

struct Inner {
  std::array<float, 2> pair;
  std::optional<std::string> maybe;
  bool operator==(const Inner&) const = default;
};

struct Everything {
  char padded;
  double number;
  std::vector<bool> bits;
  std::vector<Inner> inners;
  std::map<std::string, std::pair<int, std::vector<int>>> table;
  bool operator==(const Everything&) const = default;
};

TEST(Archive, OverwritesEveryFieldOfAUsedValue) {
  const Everything value{
      'a', 0.1, {true, false}, {{{1, 2}, "x"}, {{3, 4}, {}}}, {{"k", {1, {2, 3}}}}};
  Everything used{'b', 2, {true}, {{{0, 0}, "a"}, {{0, 0}, "b"}, {}}, {{"old", {}}}};
  const std::string bytes = saved(value);
  detail::Reader reader(bytes);
  detail::load(reader, used);
  EXPECT_EQ(used, value);
}

TEST(Archive, RefusesBytesThatAreCutShort) {
  const std::string bytes = saved(std::vector<double>{1, 2});
  detail::Reader reader(std::string_view(bytes).substr(0, bytes.size() - 1));
  EXPECT_THROW(detail::load_new<std::vector<double>>(reader), std::runtime_error);
}

TEST(Archive, TakesProtobufMessagesAsTheyAre) {
  proto::Address address;
  address.set_port(7);
  const std::string bytes = saved(address);
  detail::Reader reader(bytes);
  EXPECT_EQ(detail::load_new<proto::Address>(reader).port(), 7);
}

TEST(Reductions, SlicesReduceAsWholeArraysDo) {
  MinArray<float> shorter(1);
  MinArray<float> longer(3);
  shorter[0] = -1;
  longer[1] = 5;
  const auto bytes_of = [](const auto& array) { return saved(array).substr(sizeof(uint64_t)); };
  std::string slice = bytes_of(shorter);
  MinArray<float>::reduce_slice(slice, bytes_of(longer));
  shorter.reduce(longer);
  EXPECT_THAT(std::vector(shorter.begin(), shorter.end()), testing::ElementsAre(-1, 5, INFINITY));
  EXPECT_EQ(slice, bytes_of(shorter));
}

TEST(Flags, ParseAndNameWhatIsWrong) {
  Flags flags;
  int64_t count = 3;
  ByteSize size;
  Flag& count_flag = flags.add("k", count, "Clusters").at_least(1);
  Flag& size_flag = flags.add("bytes", size, "");
  EXPECT_EQ(count_flag.help(), "Clusters (at least 1; default 3)");
  count_flag.set("9007199254740993");
  EXPECT_EQ(count, 9007199254740993);
  size_flag.set("1.5 kib");
  EXPECT_EQ(size.bytes, 1536);
  EXPECT_THAT([&] { count_flag.set("0"); },
              ThrowsMessage<InputError>("--k: must be at least 1, not 0"));
  EXPECT_THAT([&] { count_flag.set("2.5"); }, ThrowsMessage<InputError>(HasSubstr("whole number")));
  EXPECT_THAT([&] { size_flag.set("3 apples"); },
              ThrowsMessage<InputError>(HasSubstr("not a size")));
}

TEST(PartFile, KeepsTextText) {
  PartFile file;
  file.row("plain", "a,\"b\"", "=1+1", -2, 0.1, INFINITY);
  EXPECT_EQ(file.bytes(), "plain,\"a,\"\"b\"\"\",\"'=1+1\",-2,0.1,Infinity\n");
}

TEST(PartFile, EscapesAndCountsOnlyWhatCouldCallSomething) {
  PartFile ids;
  ids.row("-Xk3_a9Qz", "+44 20 7946 0000", "@ann", "-", "\tx", "f(x)=1!");
  EXPECT_EQ(ids.bytes(), "-Xk3_a9Qz,+44 20 7946 0000,@ann,-,\tx,f(x)=1!\n");
  EXPECT_EQ(ids.formulas(), 0);

  for (const std::string text : {"=A1", " =A1", "\t=A1", "+SUM(1)", "-1+cmd|x", "@Sheet!A1"}) {
    PartFile file;
    file.cell(text);
    EXPECT_EQ(file.bytes(), std::string("\"'").append(text).append("\""));
    EXPECT_EQ(file.formulas(), 1);
  }
}

TEST(Reductions, KeepANaNWhereverItComes) {
  for (size_t place = 0; place < 3; ++place) {
    Min<double> least;
    Max<double> greatest;
    MaxArray<float> array;
    for (size_t i = 0; i < 3; ++i) {
      MaxArray<float> next(1);
      next[0] = i == place ? NAN : static_cast<float>(i);
      least.reduce(next[0]);
      greatest.reduce(next[0]);
      array.reduce(next);
    }
    EXPECT_TRUE(std::isnan(least) && std::isnan(greatest) && std::isnan(array[0])) << place;
  }
}

}  // namespace
}  // namespace bsp
