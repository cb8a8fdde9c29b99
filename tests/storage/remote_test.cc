// The parts of the remote stores that need no server.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <random>

#include "io/base/error.h"
#include "io/base/temporary_folder.h"
#include "io/storage/location.h"
#include "io/storage/remote/aws.h"
#include "io/storage/remote/ranged_reader.h"
#include "io/storage/remote/web_hdfs.h"

namespace bsp::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Location, HasOneSpellingForEachPlace) {
  EXPECT_EQ(normal_url("S3A://bucket//a/./b/../c d%20/"), "s3://bucket/a/c d%20");
  EXPECT_EQ(normal_url("s3://bucket/"), "s3://bucket");
  EXPECT_EQ(normal_url("hdfs:///a"), "hdfs:///a");
  EXPECT_EQ(normal_url("webhdfs://[::1]:9870/../a"), "webhdfs://[::1]:9870/a");
  EXPECT_FALSE(is_url("folder/s3://a"));
  for (const char* bad :
       {"gs://a/b", "s3:///a", "s3://id:key@a/b", "s3://a:9000/b", "hdfs://u@a/"}) {
    EXPECT_THROW(normal_url(bad), Error) << bad;
  }
}

TEST(Location, OfManyFailuresTheFirstIsTold) {
  const auto fail_from_forty = [](size_t index) {
    if (index >= 40) throw std::runtime_error(std::to_string(index));
  };
  EXPECT_THAT([&] { for_each_file("s3://a", 100, fail_from_forty); },
              ThrowsMessage<std::runtime_error>("40"));
}

TEST(RangedReader, GivesTheFilesBytesHoweverItIsRead) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::string file(random() % 400'000, '\0');
    for (char& byte : file) byte = static_cast<char>(random());
    const auto reader = read_in_ranges(
        {.size = file.size()}, 20'000 + random() % 90'000, [&](uint64_t at, std::span<char> into) {
          ASSERT_EQ(file.copy(into.data(), into.size(), at), into.size());
        });
    uint64_t offset = 0;
    for (int turn = 0; turn < 20; ++turn) {
      if (random() % 4 == 0) offset = random() % (file.size() + 100);
      if (random() % 4 == 0) reader->will_read(offset, offset + random() % 300'000);
      std::string got(random() % 70'000, '\0');
      const std::string expected = file.substr(std::min(offset, file.size()), got.size());
      got.resize(reader->read(offset, got));
      ASSERT_TRUE(got == expected) << "seed " << seed;
      offset += got.size();
    }
  }
}

TEST(RangedReader, TurnsManySmallReadsIntoFewRequests) {
  constexpr uint64_t kMiB = 1 << 20;
  std::atomic<int> requests = 0;
  const auto reader =
      read_in_ranges({.size = 64 * kMiB}, 2 * kMiB, [&](uint64_t, std::span<char> into) {
        std::memset(into.data(), 0, into.size());
        ++requests;
      });
  std::string room(64 << 10, '\0');
  for (uint64_t at = 0; reader->read(at, room) > 0;) at += room.size();
  EXPECT_LE(requests, 32 + 6);
}

// The example in Amazon's "Authenticating Requests: Using Query Parameters".
TEST(AwsSignature, MatchesAmazonsExample) {
  HttpRequest request{.method = "GET", .url = "https://examplebucket.s3.amazonaws.com/test.txt"};
  sign(request, {}, {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
       "us-east-1", 1369353600, 86400);
  EXPECT_THAT(request.url,
              HasSubstr("=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404&"));
}

TEST(AwsSettings, NameAmazonsHostsUnlessThereIsAnEndpoint) {
  for (const char* name :
       {"AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS"})
    unsetenv(name);
  for (const char* name : {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"})
    setenv(name, "/dev/null", 1);
  setenv("AWS_REGION", "eu-west-1\n", 1);
  EXPECT_EQ(AwsSettings().bucket_url("a-b"), "https://a-b.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(AwsSettings().bucket_url("a.b"), "https://s3.eu-west-1.amazonaws.com/a.b");
  EXPECT_EQ(AwsSettings().sts_url(), "https://sts.eu-west-1.amazonaws.com");
  setenv("AWS_REGION", "other.example/", 1);
  EXPECT_THROW(AwsSettings().bucket_url("a"), Error);
  setenv("AWS_ENDPOINT_URL", "http://all:1/", 1);
  setenv("AWS_ENDPOINT_URL_S3", "http://s3:2", 1);
  EXPECT_EQ(AwsSettings().bucket_url("a"), "http://s3:2/a");
  EXPECT_EQ(AwsSettings().sts_url(), "http://all:1");
}

class HadoopConfig : public testing::Test {
 protected:
  void write(const std::string& name, const Fields& properties, const std::string& more = "") {
    std::string text = "<?xml version='1.0'?><configuration>" + more;
    for (const auto& [key, value] : properties) {
      text.append("<property><name>").append(key).append("</name><value>\n ");
      text.append(value).append("\n</value></property>");
    }
    local_storage().create(folder_.path() + "/" + name)->append(text + "</configuration>");
  }
  std::vector<std::string> find(const char* url) {
    return find_name_nodes(Url::parse(url), folder_.path());
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(HadoopConfig, WithoutFilesTheUrlSaysAll) {
  EXPECT_THAT(find("hdfs://nn:8020/a"), ElementsAre("http://nn:9870"));
  EXPECT_THAT(find("webhdfs://nn:14000/a"), ElementsAre("http://nn:14000"));
  EXPECT_THAT(find("swebhdfs://nn/a"), ElementsAre("https://nn:9871"));
  EXPECT_THAT([&] { find("hdfs:///a"); }, ThrowsMessage<Error>(HasSubstr("HADOOP_CONF_DIR")));
}

TEST_F(HadoopConfig, OneNameNode) {
  write("core-site.xml", {{"fs.defaultFS", "hdfs://${master}:8020"}, {"master", "nn"}});
  write("hdfs-site.xml", {{"dfs.namenode.http-address", "0.0.0.0:50070"}});
  EXPECT_THAT(find("hdfs:///a"), ElementsAre("http://nn:50070"));
  EXPECT_THAT(find("hdfs://nn/a"), ElementsAre("http://nn:50070"));
  EXPECT_THAT(find("hdfs://other:8020/a"), ElementsAre("http://other:9870"));
}

TEST_F(HadoopConfig, APairInAnIncludedFile) {
  write("hdfs-site.xml", {{"dfs.http.policy", "HTTPS_ONLY"}}, "<xi:include href='pair.xml'/>");
  write("pair.xml", {{"dfs.ha.namenodes.big", "a, b"},
                     {"dfs.namenode.rpc-address.big.a", "first:8020"},
                     {"dfs.namenode.rpc-address.big.b", "second:8020"},
                     {"dfs.namenode.https-address.big.a", "first:1"}});
  EXPECT_THAT(find("hdfs://big/a"), ElementsAre("https://first:1", "https://second:9871"));
  EXPECT_THAT(find("hdfs://first:8020/a"), ElementsAre("https://first:1"));
  write("pair.xml", {}, "<unclosed>");
  EXPECT_THAT([&] { find("hdfs://big/a"); }, ThrowsMessage<Error>(HasSubstr("pair.xml")));
}

}  // namespace
}  // namespace bsp::io
