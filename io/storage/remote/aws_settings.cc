#include "io/storage/remote/aws.h"

#define SI_NO_CONVERSION
#include <SimpleIni.h>
#include <fmt/core.h>

#include <sstream>

#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::io {
namespace {

// Lines indented below a key without a value are for one service, such as dynamodb.
std::string without_blocks(const std::string& text) {
  std::istringstream lines(text);
  std::string kept;
  size_t block_indent = std::string::npos;
  for (std::string line; std::getline(lines, line);) {
    const std::string words = trimmed(line);
    const size_t indent = line.find_first_not_of(" \t");
    if (words.find_first_not_of("#;") != 0 || indent > block_indent) continue;
    block_indent = words.find('=') + 1 == words.size() ? indent : std::string::npos;
    kept += line + '\n';
  }
  return kept;
}

// False if there is no such file or section.
bool read_section(const char* path_variable, const char* usual_name, const std::string& section,
                  Fields& into) {
  std::string path = variable(path_variable);
  if (path.empty()) path = fmt::format("~/.aws/{}", usual_name);
  if (path.starts_with("~/")) path.replace(0, 1, variable("HOME"));
  CSimpleIniCaseA file;
  file.LoadData(without_blocks(local_storage().read_all(path).value_or("")));
  const auto* entries = file.GetSection(section.c_str());
  if (entries == nullptr) return false;
  for (const auto& [key, value] : *entries) into[key.pItem] = value;
  return true;
}

bool is_host_label(const std::string& text) {
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

}  // namespace

AwsSettings::AwsSettings() {
  std::string name = variable("AWS_PROFILE");
  if (name.empty()) name = "default";
  if (name == "default") read_section("AWS_CONFIG_FILE", "config", name, profile_);
  const bool is_configured = read_section("AWS_CONFIG_FILE", "config", "profile " + name, profile_);
  const bool has_keys = read_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", name, profile_);
  if (!is_configured && !has_keys && name != "default") {
    refuse("AWS_PROFILE is {}, but AWS's files have no such profile", name);
  }
}

std::string AwsSettings::given(const char* variable_name, const std::string& key) const {
  const std::string value = variable(variable_name);
  return value.empty() ? in_profile(key) : value;
}

std::string AwsSettings::region() const {
  std::string region = variable("AWS_REGION");
  if (region.empty()) region = given("AWS_DEFAULT_REGION", "region");
  return region.empty() ? "us-east-1" : region;
}

std::string AwsSettings::endpoint(const char* variable_name) const {
  std::string url = variable(variable_name);
  if (url.empty()) url = variable("AWS_ENDPOINT_URL");
  // To pass over it would send the requests to a server that the user did not mean.
  if (url.empty() && !in_profile("services").empty()) {
    refuse("the AWS profile's `services` is not supported; set {}", variable_name);
  }
  if (url.empty()) url = in_profile("endpoint_url");
  if (url.empty()) return url;
  if ((!url.starts_with("http://") && !url.starts_with("https://")) ||
      url.find_first_of("@?# ") != std::string::npos) {
    refuse("the AWS endpoint must be like https://HOST or http://HOST:PORT");
  }
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string AwsSettings::amazon_host(const std::string& service) const {
  if (!is_host_label(region())) refuse("'{}' is no AWS region", region());
  return fmt::format("{}.{}.amazonaws.com{}", service, region(),
                     region().starts_with("cn-") ? ".cn" : "");
}

std::string AwsSettings::bucket_url(const std::string& bucket) const {
  if (const std::string url = endpoint("AWS_ENDPOINT_URL_S3"); !url.empty()) {
    return url + "/" + bucket;
  }
  // Amazon's certificate does not cover a name with dots.
  return is_host_label(bucket) ? fmt::format("https://{}.{}", bucket, amazon_host("s3"))
                               : fmt::format("https://{}/{}", amazon_host("s3"), bucket);
}

std::string AwsSettings::sts_url() const {
  const std::string url = endpoint("AWS_ENDPOINT_URL_STS");
  return url.empty() ? "https://" + amazon_host("sts") : url;
}

}  // namespace bsp::io
