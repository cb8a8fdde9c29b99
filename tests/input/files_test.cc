// Folders, globs, compression, encodings and files that change.
#include <bzlib.h>
#include <malloc.h>
#include <zlib.h>
#include <zstd.h>

#include <atomic>
#include <filesystem>
#include <random>
#include <thread>

#include "io/base/error.h"
#include "io/table/columns/limits.h"
#include "io/table/plan/files.h"
#include "io/table/text/text_window.h"
#include "tests/input/harness.h"

namespace bsp::io {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using Files = InputTest;

std::string gzip(std::string text) {
  std::string out(text.size() + 1000, 0);
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(text.data()),
                  .avail_in = static_cast<uInt>(text.size()),
                  .next_out = reinterpret_cast<Bytef*>(out.data()),
                  .avail_out = static_cast<uInt>(out.size())};
  deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return out.substr(0, stream.total_out);
}

std::string zstd(std::string text) {
  std::string out(text.size() + 1000, 0);
  return out.substr(0, ZSTD_compress(out.data(), out.size(), text.data(), text.size(), 1));
}

std::string bzip2(std::string text) {
  std::string out(text.size() + 1000, 0);
  unsigned size = out.size();
  BZ2_bzBuffToBuffCompress(out.data(), &size, text.data(), text.size(), 1, 0, 0);
  return out.substr(0, size);
}

TEST_F(Files, FoldersAndGlobs) {
  write("d/0.csv", "");
  write("d/1.csv", "a,b\n");
  write("d/2.csv", "a,b\n1,x");
  write("d/sub/3.csv", "b,a\ny,2\n");
  write("d/sub/4.txt", "3,z\n");
  write("d/_SUCCESS", "no");
  write("d/.2.csv.crc", "no");
  EXPECT_EQ(load(folder_ + "/d", {.partitions = 3}).rows(), (Strings{"1|x", "2|y", "3|z"}));
  EXPECT_EQ(load(folder_ + "/d/*").layout.rows(), 3);
  EXPECT_EQ(load(folder_ + "/?/*/[0-9].csv").rows(), Strings{"y|2"});
  EXPECT_THAT(refusal(folder_ + "/d/*.tsv"), HasSubstr("matches no file"));
  EXPECT_THAT(refusal(folder_ + "/d/[01].csv"), HasSubstr("no rows"));
  write("d/sub/5.csv", "a,c\n1,x\n");
  EXPECT_THAT(refusal(folder_ + "/d"), HasSubstr("5.csv line 1"));
}

TEST_F(Files, ALinkDoesNotCountRowsTwice) {
  const std::string first = write("june/a.csv", "n\n1\n");
  std::filesystem::create_hard_link(first, folder_ + "/june/deduplicated.csv");
  EXPECT_EQ(load(folder_).layout.rows(), 2);
  std::filesystem::create_directory_symlink("june", folder_ + "/latest");
  EXPECT_THAT(refusal(folder_), HasSubstr("/june/a.csv and as " + folder_ + "/latest/a.csv"));
}

TEST_F(Files, HeaderInAFileOfItsOwn) {
  write("d/part-0", "1|x\n2|y\n");
  EXPECT_EQ(load(folder_ + "/d").names(), (Strings{"1", "2"}));
  write("d/.pig_header", "n|c\n");
  EXPECT_EQ(load(folder_ + "/d").names(), (Strings{"n", "c"}));
  const Loaded named = load(folder_ + "/d", {{{"header", write("names", "p\nq\n")}}});
  EXPECT_EQ(named.names(), (Strings{"p", "q"}));
  EXPECT_EQ(named.layout.rows(), 2);
}

TEST_F(Files, ManySmallFilesShareAPartition) {
  for (int i = 0; i < 1000; ++i) write("part-" + std::to_string(i), "a,b\n1,2\n");
  const Loaded loaded = load(folder_);
  EXPECT_EQ(loaded.plan.partitions(), 1);
  EXPECT_EQ(loaded.layout.rows(), 1000);
  EXPECT_LT(loaded.plan.ByteSizeLong(), 50'000);
  EXPECT_EQ(plan_for(folder_).SerializeAsString(), loaded.plan.SerializeAsString());
}

TEST_F(Files, CompressedMembers) {
  for (const auto compress : {gzip, zstd, bzip2}) {
    const std::string bytes = compress("a,b\n1,2\n3,") + compress("4\n");
    EXPECT_EQ(rows_of(bytes), (Strings{"1|2", "3|4"}));
    EXPECT_THAT(refusal_of(bytes.substr(0, bytes.size() - 3)), HasSubstr("truncated"));
  }
  std::string damaged = gzip("1,2\n");
  damaged[damaged.size() - 6] ^= 1;  // The checksum.
  EXPECT_THAT(refusal_of(damaged), HasSubstr("damaged"));
}

TEST_F(Files, ZerosMayFollowTheLastMember) {
  for (const auto compress : {gzip, zstd, bzip2}) {
    const std::string padded = compress("1,2\n") + std::string(70'000, '\0');
    EXPECT_EQ(rows_of(padded), Strings{"1|2"});
    EXPECT_THAT(refusal_of(padded + compress("3,4\n")), HasSubstr("damaged"));
  }
}

TEST_F(Files, ASlowReaderDoesNotKeepTheTextOfAFastOne) {
  constexpr size_t kMiB = 1 << 20;
  std::string text;
  for (int row = 0; text.size() < kMiB; ++row)
    text += std::to_string(row) + "," + std::string(90, 'x') + "\n";
  const proto::InputPlan plan = plan_for(write("a.gz", repeat(gzip(text), 48)));
  const proto::InputFile& packed = plan.files(0);
  const auto reader = open_unchanged(local_storage(), plan, packed);
  const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = allocated();
  DecodedText slow(*reader, plan, packed, kEndOfFile);
  DecodedText fast(*reader, plan, packed, kEndOfFile);
  slow.go_to_offset(text.size());
  fast.go_to_offset(47 * text.size());
  EXPECT_LT(allocated(), before + 16 * kMiB);
  std::string got(text.size(), '\0');
  EXPECT_EQ(slow.read(text.size(), got), text.size());
  EXPECT_TRUE(got == text);
}

TEST_F(Files, AStoreIsToldWhichRangeWillBeRead) {
  using Range = std::pair<uint64_t, uint64_t>;
  struct Recorder final : FileReader {
    explicit Recorder(Range& range) : told(range) {}
    FileInfo info() override { return {}; }
    size_t read(uint64_t, std::span<char>) override { return 0; }
    void will_read(uint64_t begin, uint64_t end) override { told = {begin, end}; }
    Range& told;
  };
  const proto::InputPlan plan = plan_for(file(repeat("1,2\n", 50)));
  Range told;
  TextWindow(std::make_unique<Recorder>(told), plan, plan.files(0)).start_at(8, 100);
  EXPECT_EQ(told, Range(8, 100));
  TextWindow(std::make_unique<Recorder>(told), plan, plan.files(0)).start_after_cut(100, 150);
  EXPECT_EQ(told, Range(99, 150));
}

TEST_F(Files, ALargeCompressedFileIsSpread) {
  std::string text;
  for (int row = 0; row < 60'000; ++row) {
    text += std::to_string(row * 7919 % 100'003) + "," + std::string(70, 'x') + "\n";
  }
  const Loaded loaded = load(write("a.gz", gzip(text)), {.partitions = 6});
  EXPECT_EQ(loaded.rows(), load(file(text)).rows());
  for (const Table& part : loaded.parts) EXPECT_NEAR(part.rows, 10'000, 2000);
}

TEST_F(Files, AGzipHeaderMayLieAcrossTwoReads) {
  // A first member with a name of any length, and a second with a name and a comment.
  const auto named = [](std::string member, char flags, const std::string& names) {
    member[3] = flags;
    return member.insert(10, names);
  };
  const std::string second = named(gzip("3,4\n"), 0x18, "name\0comment\0"s);
  for (size_t length = (64 << 10) - 80; length < 64 << 10; ++length) {
    const std::string first = named(gzip("1,2\n"), 0x08, std::string(length, 'n') + '\0');
    ASSERT_EQ(load(file(first + second)).rows(), (Strings{"1|2", "3|4"})) << length;
  }
}

TEST_F(Files, NoDamageToCompressedDataGoesUnnoticed) {
  std::string text;
  for (int row = 0; row < 50; ++row) text += std::to_string(row * 7919) + ",1\n";
  for (const auto compress : {gzip, bzip2}) {
    const std::string member = compress(text);
    const std::string bytes = member + member;
    const std::string whole = outcome(file(bytes), {});
    for (size_t at = 12; at < bytes.size(); ++at) {
      if (at != member.size()) {
        ASSERT_THAT(refusal(file(bytes.substr(0, at))), HasSubstr("truncated")) << at;
      }
      std::string damaged = bytes;
      damaged[at] ^= 4;
      ASSERT_THAT(outcome(file(damaged), {}), testing::AnyOf(whole, HasSubstr("damaged"))) << at;
    }
  }
}

// The first lines pack badly, so that the plan takes the text for a fraction of its length.
std::string unevenly_packed_text(uint32_t seed) {
  std::mt19937 random(seed);
  std::string text;
  for (int row = 0; row < 100'000; ++row) {
    text += std::to_string(random()) + ",";
    text += row < 15'000 ? std::to_string(random()) + "\n" : "\"" + std::string(60, '0') + "\"\n";
  }
  return text;
}

TEST_F(Files, AWrongEstimateDoesNotBurdenTheLastPartition) {
  const std::string text = unevenly_packed_text(/*seed=*/1);
  const Strings rows = load(file(text)).rows();
  for (const auto compress : {gzip, zstd}) {
    const Loaded loaded = load(write("packed", compress(text)), {.partitions = 8});
    EXPECT_LT(loaded.plan.files(0).text_bytes(), text.size() / 2);
    EXPECT_TRUE(loaded.rows() == rows);
    for (const Table& part : loaded.parts)
      EXPECT_THAT(part.rows, testing::AllOf(testing::Gt(2000), testing::Lt(20'000)));
  }
}

TEST_F(Files, ThreadsShareACompressedFile) {
  const Loaded loaded =
      load(write("a.gz", gzip(unevenly_packed_text(/*seed=*/1))), {.partitions = 100});
  std::atomic<uint32_t> next = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (uint32_t at = next++; at < loaded.parts.size(); at = next++) {
        PartitionReader reader(local_storage(), loaded.plan, at);
        reader.survey({});
        EXPECT_TRUE(reader.finalise(loaded.layout).table.numbers == loaded.parts[at].numbers) << at;
      }
    });
  }
}

TEST_F(Files, LongDecodedTextMayBeCutAnywhere) {
  // Rows of two lines, with characters that lie across the decoder's blocks.
  std::string latin = "n,t\n";
  for (int row = 0; row < 30'000; ++row)
    latin += std::to_string(row) + ",\"\xe9\xe9\xe9\n7,\xe9\"\r\n";
  Request request{{{"encoding", "latin1"}, {"quotes", "doubled"}}, 1};
  const Strings rows = load(file(latin), request).rows();
  ASSERT_EQ(rows.size(), 30'000);
  EXPECT_EQ(rows.back(), "29999|ééé\n7,é");
  for (const std::string& bytes : {latin, gzip(latin)}) {
    for (const uint32_t partitions : {2, 5, 23}) {
      request.partitions = partitions;
      EXPECT_TRUE(load(file(bytes), request).rows() == rows);
    }
  }
}

TEST_F(Files, EachFileMayHaveItsOwnTop) {
  write("d/1.csv", "a,b\n1,x\n");
  write("d/2.csv",
        "\xef\xbb\xbf"
        "a,b\r\n2,y\r\n");
  write("d/3.csv", "\nTitle\n\"b\",a\nz,3\n");
  write("d/4.csv.gz", gzip("a,b\n4,x\n5\n"));
  const Loaded loaded = load(folder_ + "/d", {{{"bad-rows", "skip"}}});
  EXPECT_EQ(loaded.rows(), (Strings{"1|x", "2|y", "3|z", "4|x"}));
  EXPECT_THAT(loaded.notes(), HasSubstr("4.csv.gz line 3"));
}

TEST_F(Files, Encodings) {
  const std::string latin = "n,t\n1,caf\xe9\n";
  EXPECT_THAT(refusal_of(latin), HasSubstr("line 2, column \"t\": \"caf\\xe9\" is not UTF-8"));
  EXPECT_EQ(rows_of(gzip(latin), {{{"encoding", "latin1"}}}), Strings{"1|café"});
  const std::string wide = "\xff\xfe\x31\0,\0\x32\0\n\0"s;
  EXPECT_THAT(refusal_of(wide), HasSubstr("--encoding UTF-16"));
  EXPECT_EQ(rows_of(wide, {{{"encoding", "UTF-16"}}}), Strings{"1|2"});
}

TEST_F(Files, BinaryFormatsAreNamed) {
  EXPECT_THAT(refusal_of("PAR1\x15\x04"), HasSubstr("Parquet"));
  EXPECT_THAT(refusal_of("PK\x03\x04"), HasSubstr("Excel"));
  for (const std::string codec : {"deflate", "snappy", "lzo"}) {
    EXPECT_THAT(refusal(write("part-0." + codec, "x\x9c\xed\x01\n\x02")),
                HasSubstr(codec + " codec"));
  }
  const std::string tar =
      "a.csv" + std::string(252, '\0') + "ustar" + std::string(250, '\0') + "1,2\n";
  for (const std::string& bytes : {tar, gzip(tar)})
    EXPECT_THAT(refusal_of(bytes), HasSubstr("tar archive"));
  for (const char* json : {"{\"a\": 1}\n", "[\n  {\n    \"a\": 1\n  }\n]\n", "[1,2]\n[3,4]\n"}) {
    EXPECT_THAT(refusal_of(json), HasSubstr("is JSON"));
  }
}

TEST_F(Files, AChangedFileIsRefused) {
  const Loaded loaded = load(file("1,2\n"));
  file("1,2\n3,4\n");
  PartitionReader reader(local_storage(), loaded.plan, 0);
  EXPECT_THAT([&] { reader.finalise(loaded.layout); },
              testing::ThrowsMessage<Error>(HasSubstr("a.txt has changed")));
}

TEST_F(Files, AnOverlongLineIsRefused) {
  const std::string path = file(repeat("1,2\n", 100) + std::string(kMaxRecordBytes + 9, 'x'));
  EXPECT_THAT(refusal(path), HasSubstr("line 101: the line is longer"));
}

}  // namespace
}  // namespace bsp::io
