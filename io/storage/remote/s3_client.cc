#include "io/storage/remote/s3_client.h"

#include <fmt/core.h>

#include "io/storage/location.h"
#include "io/storage/remote/aws.h"
#include "io/storage/remote_module.h"

namespace bsp::io {
namespace {

// Empty if the body is not whole.
pugi::xml_document xml_of(const HttpReply& reply) {
  pugi::xml_document document;
  if (!document.load_buffer(reply.body.data(), reply.body.size())) document.reset();
  return document;
}

std::string error_field(const HttpReply& reply, const char* name) {
  return xml_of(reply).child("Error").child_value(name);
}

}  // namespace

S3Client::S3Client(const std::string& bucket) {
  const AwsSettings settings;
  bucket_url_ = settings.bucket_url(bucket);
  region_ = settings.region();
  trusted_certificates_ = settings.trusted_certificates();
}

HttpReply S3Client::call(const S3Call& call) const {
  return insist(fmt::format("{} {}", call.verb, call.url), [&] { return attempt(call); });
}

HttpReply S3Client::attempt(const S3Call& call) const {
  const std::string key = call.is_for_bucket ? "" : Url::parse(call.url).path;
  HttpRequest request{.method = call.method,
                      .url = bucket_url_ + "/" + escape_path(key),
                      .headers = call.headers,
                      .body = call.body,
                      .into = call.into,
                      .trusted_certificates = trusted_certificates_,
                      .may_use_proxy = true,
                      .bytes_to_process = call.bytes_to_process};
  const AwsCredentials credentials = current_aws_credentials();
  const bool is_signed = !credentials.key_id.empty();
  if (is_signed) {
    sign(request, call.query, credentials, region_,
         call.issued != 0 ? call.issued : std::time(nullptr), call.lifetime_seconds);
  } else if (call.method != "GET" && call.method != "HEAD") {
    throw Refusal("to write needs credentials, in the AWS variables or profile");
  } else if (!call.query.empty()) {
    request.url += "?" + query_of(call.query);
  }

  HttpReply reply = send(request);
  if (!reply.ok() && error_field(reply, "Code") == "NoSuchBucket") {
    refuse("{}: there is no such bucket", call.url);
  }
  const bool is_answer = reply.ok()
                             ? call.result == nullptr || !xml_of(reply).child(call.result).empty()
                             : call.expected.contains(reply.status);
  if (!is_answer) fail(call, reply, is_signed);
  return reply;
}

void S3Client::fail(const S3Call& call, const HttpReply& reply, bool is_signed) const {
  const std::string code = error_field(reply, "Code");
  std::string cause = fmt::format("the server answers {}", reply.status);
  if (!code.empty()) cause += fmt::format(" {}: {}", code, error_field(reply, "Message"));
  if (code == "ExpiredToken") renew_aws_credentials();
  // The last two befall a process that was suspended after it had signed.
  if (reply.ok() || (reply.status >= 500 && reply.status != 501) || reply.status == 429 ||
      reply.status == 409 || code == "RequestTimeout" || code == "RequestTimeTooSkewed" ||
      code == "ExpiredToken") {
    throw Transient(cause);
  }
  if (call.method == "HEAD") {
    // Its reply has no body to give the cause in.
    attempt({.verb = call.verb,
             .method = "GET",
             .url = call.url,
             .headers = {{"range", "bytes=0-0"}},
             .expected = {404, 416}});
    throw Transient(cause);
  }
  std::string region = reply.header("x-amz-bucket-region");
  if (region.empty()) region = error_field(reply, "Region");
  if (!region.empty() && region != region_) {
    cause = fmt::format("the bucket is not in {}; set AWS_REGION={}", region_, region);
  } else if (!is_signed) {
    cause += " (no credentials were found in the AWS variables or profile)";
  }
  if (code == "AccessDenied")
    throw AccessDenied(fmt::format("cannot {} {}: {}", call.verb, call.url, cause));
  throw Refusal(cause);
}

pugi::xml_document parse_s3_reply(const HttpReply& reply, const char* root,
                                  const std::string& url) {
  pugi::xml_document document = xml_of(reply);
  if (document.child(root).empty())
    throw Error(Status::kUnavailable, "the server of {} does not speak S3", url);
  return document;
}

}  // namespace bsp::io
