// Signed requests to one bucket.
#pragma once

#include <ctime>
#include <pugixml.hpp>
#include <set>
#include <string>

#include "io/storage/remote/http.h"
#include "io/storage/storage.h"

namespace bsp::io {

struct S3Call {
  const char* verb = "";  // For messages.
  std::string method;
  std::string url;  // s3://BUCKET/KEY
  Fields query;
  Fields headers;
  std::set<long> expected;  // The statuses that are answers, not failures.
  std::string_view body;
  std::span<char> into;
  bool is_for_bucket = false;  // The key is only for messages.
  // Of a call that is answered with 200 at once and may still fail: its root if it has not.
  const char* result = nullptr;
  uint64_t bytes_to_process = 0;
  // If these are set: the server's time, and how long after it the call is void.
  time_t issued = 0;
  int lifetime_seconds = 0;
};

class S3Client {
 public:
  explicit S3Client(const std::string& bucket);

  // A success, or one of the expected statuses.
  HttpReply call(const S3Call& call) const;
  // One try of that, for use within insist().
  HttpReply attempt(const S3Call& call) const;

 private:
  [[noreturn]] void fail(const S3Call& call, const HttpReply& reply, bool is_signed) const;

  std::string bucket_url_;
  std::string region_;
  std::string trusted_certificates_;
};

// Throws Error unless the reply is XML with this root.
pugi::xml_document parse_s3_reply(const HttpReply& reply, const char* root, const std::string& url);

// A small object goes in one request, and a large one in parts, several at a time.
std::unique_ptr<FileWriter> make_s3_writer(const S3Client& client, std::string url);

}  // namespace bsp::io
