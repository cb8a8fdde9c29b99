#include "io/storage/location.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <filesystem>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "io/base/error.h"

namespace bsp::io {
namespace {

constexpr std::string_view kSeparator = "://";
constexpr size_t kRequestsAtOnce = 16;

bool is_made_of(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(text, [marks](unsigned char c) {
    return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

}  // namespace

Url Url::parse(std::string_view text) {
  const size_t separator = text.find(kSeparator);
  const std::string_view rest = text.substr(separator + kSeparator.size());
  const size_t slash = std::min(rest.find('/'), rest.size());
  return {std::string(text.substr(0, separator)), std::string(rest.substr(0, slash)),
          std::string(rest.substr(std::min(slash + 1, rest.size())))};
}

bool is_url(std::string_view location) {
  const size_t separator = location.find(kSeparator);
  return separator != std::string_view::npos && separator > 0 &&
         is_made_of(location.substr(0, separator), "+-.");
}

std::string normal_url(std::string_view text) {
  Url url = Url::parse(text);
  for (char& c : url.scheme) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (url.scheme == "s3a" || url.scheme == "s3n") url.scheme = "s3";
  // No message repeats the URL, which may hold a password.
  if (url.scheme != "s3" && url.scheme != "hdfs" && url.scheme != "webhdfs" &&
      url.scheme != "swebhdfs") {
    refuse("{}:// is none of s3://, hdfs://, webhdfs:// and swebhdfs://", url.scheme);
  }
  const bool is_s3 = url.scheme == "s3";
  if (!is_made_of(url.authority, is_s3 ? "-._" : "-._:[]") || (is_s3 && url.authority.empty())) {
    refuse(is_s3 ? "write s3://BUCKET/KEY, with no credentials or host; those come from the AWS "
                   "variables or profile"
                 : fmt::format("write {}://HOST:PORT/PATH, with no user; that comes from "
                               "HADOOP_USER_NAME",
                               url.scheme));
  }
  std::string path = std::filesystem::path("/" + url.path).lexically_normal();
  if (path.ends_with('/')) path.pop_back();
  return fmt::format("{}://{}{}", url.scheme, url.authority, path);
}

std::string absolute_location(const std::string& text) {
  return is_url(text) ? normal_url(text) : std::filesystem::absolute(text).string();
}

void for_each_file(std::string_view location, size_t count,
                   const std::function<void(size_t)>& work) {
  if (!is_url(location) || count < 2) {
    for (size_t index = 0; index < count; ++index) work(index);
    return;
  }
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::map<size_t, std::exception_ptr> failures;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        next = count;
        const std::lock_guard lock(mutex);
        failures[index] = std::current_exception();
      }
    }
  };
  std::vector<std::jthread> threads(std::min(count, kRequestsAtOnce));
  for (std::jthread& thread : threads) thread = std::jthread(take_turns);
  threads.clear();
  if (!failures.empty()) std::rethrow_exception(failures.begin()->second);
}

}  // namespace bsp::io
