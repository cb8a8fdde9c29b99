#include "io/storage/remote/aws.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sodium.h>

#include <array>

#include "io/storage/location.h"

namespace bsp::io {
namespace {

using Digest = std::array<unsigned char, crypto_hash_sha256_BYTES>;

constexpr char kAlgorithm[] = "AWS4-HMAC-SHA256";
constexpr char kUnsigned[] = "UNSIGNED-PAYLOAD";

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

Digest mac(std::span<const unsigned char> key, std::string_view text) {
  crypto_auth_hmacsha256_state state;
  Digest digest{};
  crypto_auth_hmacsha256_init(&state, key.data(), key.size());
  crypto_auth_hmacsha256_update(&state, bytes_of(text), text.size());
  crypto_auth_hmacsha256_final(&state, digest.data());
  return digest;
}

}  // namespace

void sign(HttpRequest& request, Fields query, const AwsCredentials& credentials,
          const std::string& region, time_t time, int lifetime_seconds) {
  const Url url = Url::parse(request.url);
  const std::string stamp = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(time));
  const std::string day = stamp.substr(0, 8);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const bool is_in_query = lifetime_seconds > 0;

  Fields& headers = request.headers;
  headers["host"] = url.authority;
  (is_in_query ? query["X-Amz-Date"] : headers["x-amz-date"]) = stamp;
  if (!credentials.session_token.empty()) {
    (is_in_query ? query["X-Amz-Security-Token"] : headers["x-amz-security-token"]) =
        credentials.session_token;
  }
  if (!is_in_query) headers["x-amz-content-sha256"] = kUnsigned;
  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }
  if (is_in_query) {
    query["X-Amz-Algorithm"] = kAlgorithm;
    query["X-Amz-Credential"] = credentials.key_id + "/" + scope;
    query["X-Amz-Expires"] = std::to_string(lifetime_seconds);
    query["X-Amz-SignedHeaders"] = names;
  }

  const std::string canonical = fmt::format("{}\n/{}\n{}\n{}\n{}\n{}", request.method, url.path,
                                            query_of(query), lines, names, kUnsigned);
  Digest hash{};
  crypto_hash_sha256(hash.data(), bytes_of(canonical), canonical.size());
  const std::string root = "AWS4" + credentials.secret;
  const Digest key =
      mac(mac(mac(mac({bytes_of(root), root.size()}, day), region), "s3"), "aws4_request");
  const std::string signature =
      hex(mac(key, fmt::format("{}\n{}\n{}\n{}", kAlgorithm, stamp, scope, hex(hash))));

  if (is_in_query) {
    query["X-Amz-Signature"] = signature;
  } else {
    headers["authorization"] = fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}",
                                           kAlgorithm, credentials.key_id, scope, names, signature);
  }
  if (!query.empty()) request.url += "?" + query_of(query);
}

}  // namespace bsp::io
