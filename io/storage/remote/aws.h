// What every request to AWS needs: the user's settings, credentials and a signature.
#pragma once

#include <ctime>
#include <string>

#include "io/storage/remote/http.h"

namespace bsp::io {

// What the user has told AWS's tools: in variables, or else in a profile.
class AwsSettings {
 public:
  // Reads the profile's files as they are now. Throws Error with Status::kBadInput.
  AwsSettings();

  // Empty if the profile does not have it.
  std::string in_profile(const std::string& key) const { return value_in(profile_, key); }
  std::string region() const;
  std::string trusted_certificates() const { return given("AWS_CA_BUNDLE", "ca_bundle"); }
  // Where the objects of a bucket are, or STS: a URL without a final slash.
  std::string bucket_url(const std::string& bucket) const;
  std::string sts_url() const;

 private:
  std::string given(const char* variable_name, const std::string& key) const;
  std::string endpoint(const char* variable_name) const;
  std::string amazon_host(const std::string& service) const;

  Fields profile_;
};

struct AwsCredentials {
  std::string key_id;  // Empty: the user has given none, and requests go unsigned.
  std::string secret;
  std::string session_token;
};

// From the variables, a web-identity token or the profile, in that order, and renewed in time.
// It never asks an instance's metadata service.
AwsCredentials current_aws_credentials();
// Has the next call look for new ones.
void renew_aws_credentials();

// AWS Signature Version 4, for S3. libcurl has its own, but cannot make one that expires.
// `request.url` has an escaped path and no query yet; the names of its headers are in lower case.
// With `lifetime_seconds`, the server refuses the request from that long after `time`.
void sign(HttpRequest& request, Fields query, const AwsCredentials& credentials,
          const std::string& region, time_t time, int lifetime_seconds = 0);

}  // namespace bsp::io
