#include "io/storage/remote/http.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "io/base/error.h"

namespace bsp::io {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

constexpr long kConnectSeconds = 5;
constexpr uint64_t kSlowServersBytesPerSecond = uint64_t{8} << 20;
constexpr size_t kLargestReply = size_t{64} << 20;

std::atomic<microseconds> retry_timeout;

// Each handle keeps its connections open.
class Handle {
 public:
  Handle() {
    const std::lock_guard lock(pool().mutex);
    if (pool().idle.empty()) pool().idle.push_back(curl_easy_init());
    curl_ = pool().idle.back();
    pool().idle.pop_back();
  }
  Handle(const Handle&) = delete;
  ~Handle() {
    curl_easy_reset(curl_);
    const std::lock_guard lock(pool().mutex);
    pool().idle.push_back(curl_);
  }

  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(curl_, option, value);
  }
  CURL* get() const { return curl_; }

 private:
  struct CurlHandles {
    std::mutex mutex;
    std::vector<CURL*> idle;
  };
  static CurlHandles& pool() {
    // Threads may still use it while the process exits.
    static CurlHandles& shared = *new CurlHandles;
    return shared;
  }

  CURL* curl_;
};

struct Transfer {
  CURL* curl;
  std::span<char> into;
  HttpReply reply;
};

size_t receive(char* bytes, size_t /*one*/, size_t count, void* user) {
  auto& [curl, into, reply] = *static_cast<Transfer*>(user);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  if (reply.ok() && !into.empty()) {
    if (count > into.size() - reply.filled) return 0;
    std::memcpy(into.data() + reply.filled, bytes, count);
    reply.filled += count;
  } else {
    if (reply.body.size() > kLargestReply) return 0;
    reply.body.append(bytes, count);
  }
  return count;
}

void configure(const Handle& handle, const HttpRequest& request) {
  handle.set(CURLOPT_URL, request.url.c_str());
  handle.set(CURLOPT_PROTOCOLS_STR, "http,https");
  handle.set(CURLOPT_PATH_AS_IS, 1L);
  handle.set(CURLOPT_NOSIGNAL, 1L);
  handle.set(CURLOPT_USERAGENT, "bsp-run");
  handle.set(CURLOPT_BUFFERSIZE, 256L << 10);
  handle.set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  const long silence = std::clamp<long>(retry_timeout.load() / 3s, 3, 20);
  handle.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  handle.set(CURLOPT_LOW_SPEED_TIME,
             silence + static_cast<long>(request.bytes_to_process / kSlowServersBytesPerSecond));
  if (!request.may_use_proxy) handle.set(CURLOPT_PROXY, "");
  const std::string& given = request.trusted_certificates;
  const std::string trusted = given.empty() ? variable("SSL_CERT_FILE") : given;
  if (!trusted.empty()) handle.set(CURLOPT_CAINFO, trusted.c_str());
  if (request.method == "PUT" || request.method == "POST") {
    handle.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    handle.set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (request.method == "HEAD") handle.set(CURLOPT_NOBODY, 1L);
  handle.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
}

bool is_lasting(CURLcode code) {
  return code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT ||
         code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
}

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

}  // namespace

HttpReply send(const HttpRequest& request) {
  const Handle handle;
  configure(handle, request);
  Fields headers = request.headers;
  headers.try_emplace("content-type", "application/octet-stream");
  curl_slist* lines = nullptr;
  for (const auto& [name, value] : headers) {
    lines = curl_slist_append(lines, fmt::format("{}: {}", name, value).c_str());
  }
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> owner(lines,
                                                                          curl_slist_free_all);
  Transfer transfer{handle.get(), request.into};
  std::array<char, CURL_ERROR_SIZE> cause{};
  handle.set(CURLOPT_HTTPHEADER, lines);
  handle.set(CURLOPT_WRITEFUNCTION, receive);
  handle.set(CURLOPT_WRITEDATA, &transfer);
  handle.set(CURLOPT_ERRORBUFFER, cause.data());

  const CURLcode code = curl_easy_perform(handle.get());
  if (code == CURLE_WRITE_ERROR) throw Refusal("the server sends more than it was asked for");
  if (is_lasting(code)) throw Refusal(cause.data());
  if (code != CURLE_OK) throw Transient(cause[0] != '\0' ? cause.data() : curl_easy_strerror(code));

  HttpReply& reply = transfer.reply;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  for (curl_header* at = nullptr;
       (at = curl_easy_nextheader(handle.get(), CURLH_HEADER, -1, at)) != nullptr;) {
    std::string name = at->name;
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    reply.headers[name] = at->value;
  }
  return std::move(reply);
}

void set_timeout(microseconds timeout) { retry_timeout = timeout; }

HttpReply insist(const std::string& action, const std::function<HttpReply()>& attempt) {
  // Pauses and attempts are added up, each attempt for no more than a share, so that a process
  // that was suspended does not give up as it wakes.
  microseconds spent{};
  microseconds pause = 20ms;
  for (int attempts = 1;; ++attempts) {
    const auto began = std::chrono::steady_clock::now();
    try {
      return attempt();
    } catch (const Refusal& refusal) {
      throw Error(Status::kUnavailable, "cannot {}: {}", action, refusal.what());
    } catch (const Transient& failure) {
      const microseconds timeout = retry_timeout;
      const auto took = std::chrono::steady_clock::now() - began;
      spent += std::min(std::chrono::duration_cast<microseconds>(took), timeout / 2);
      if (spent >= timeout) {
        throw Error(Status::kUnavailable, "cannot {}: {} (tried {} times)", action, failure.what(),
                    attempts);
      }
    }
    // At random, or all who failed together would come back together.
    const microseconds wait = pause / 2 + microseconds(std::random_device()() % pause.count());
    std::this_thread::sleep_for(wait);
    spent += wait;
    pause = std::min<microseconds>(2 * pause, 2s);
  }
}

std::string escape(std::string_view text) {
  if (text.empty()) return "";
  return CurlText(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free)
      .get();
}

std::string escape_path(std::string_view path) {
  const size_t slash = path.find('/');
  if (slash == std::string_view::npos) return escape(path);
  return escape(path.substr(0, slash)) + "/" + escape_path(path.substr(slash + 1));
}

std::string unescape(std::string text) {
  std::ranges::replace(text, '+', ' ');
  return CurlText(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr), curl_free).get();
}

std::string query_of(const Fields& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, escape(value));
  }
  return query;
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpace) + 1));
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : trimmed(value);
}

}  // namespace bsp::io
