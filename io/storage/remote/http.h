// Blocking HTTP requests, from any thread, over connections that are kept.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace bsp::io {

using Fields = std::map<std::string, std::string>;

// Empty if there is no such field.
inline std::string value_in(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

struct HttpRequest {
  std::string method;
  std::string url;
  Fields headers;
  std::string_view body;
  std::span<char> into;  // If it is given, it takes the body of a success.
  std::string trusted_certificates;
  bool may_use_proxy = false;
  uint64_t bytes_to_process = 0;  // By the server, which may be silent meanwhile.
};

struct HttpReply {
  long status = 0;
  Fields headers;  // Their names in lower case.
  std::string body;
  size_t filled = 0;  // Of `into`.

  bool ok() const { return status / 100 == 2; }
  std::string header(const std::string& name) const { return value_in(headers, name); }
};

// A failure that another try may not meet.
class Transient : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One that it would.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Follows no redirect. Throws one of the two if there is no whole reply.
HttpReply send(const HttpRequest& request);

void set_timeout(std::chrono::microseconds timeout);
// Repeats `attempt`, with growing pauses, while it throws Transient and timeout lasts. Failures
// become Error: "cannot ACTION: cause". `action` is such as "read s3://bucket/key".
HttpReply insist(const std::string& action, const std::function<HttpReply()>& attempt);

std::string escape(std::string_view text);
std::string escape_path(std::string_view path);
// "+" is a space.
std::string unescape(std::string text);
// Sorted by name, as signatures need it.
std::string query_of(const Fields& parameters);

std::string trimmed(std::string_view text);
// Trimmed, as a value from a file often ends in a line break. Empty if it is not set.
std::string variable(const char* name);

}  // namespace bsp::io
