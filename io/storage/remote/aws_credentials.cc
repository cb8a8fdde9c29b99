#include "io/storage/remote/aws.h"

#include <fmt/core.h>

#include <atomic>
#include <ctime>
#include <mutex>
#include <pugixml.hpp>

#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::io {
namespace {

// Another program may renew the keys in the profile's file.
constexpr time_t kRereadSeconds = 60;
constexpr time_t kSecondsAfterFailure = 10;

struct Lease {
  AwsCredentials credentials;
  time_t renew_at = 0;
  time_t good_until = 0;  // Without a renewal.
};

Lease assume_role(const AwsSettings& settings, const std::string& role, const std::string& file,
                  const std::string& session) {
  if (role.empty()) refuse("a web-identity token needs a role: set AWS_ROLE_ARN");
  pugi::xml_document answer;
  const auto text_of = [&answer](const char* name) -> std::string {
    return answer.select_node(fmt::format("//{}", name).c_str()).node().child_value();
  };
  insist("assume the role " + role, [&] {
    // Read for each try, as Kubernetes replaces it.
    const auto token = local_storage().read_all(file);
    if (!token) refuse("the web-identity token {} is missing", file);
    const std::string form = query_of({{"Action", "AssumeRoleWithWebIdentity"},
                                       {"Version", "2011-06-15"},
                                       {"RoleArn", role},
                                       {"RoleSessionName", session.empty() ? "bsp-run" : session},
                                       {"WebIdentityToken", trimmed(*token)}});
    HttpReply reply = send({.method = "POST",
                            .url = settings.sts_url() + "/",
                            .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                            .body = form,
                            .trusted_certificates = settings.trusted_certificates(),
                            .may_use_proxy = true});
    answer.load_buffer(reply.body.data(), reply.body.size());
    if (reply.ok() && !text_of("AccessKeyId").empty()) return reply;
    // Not its message, which may quote the token.
    const std::string code = text_of("Code");
    const std::string cause = fmt::format("STS answers {} {}", reply.status, code);
    if (reply.status >= 500 || code == "Throttling" || code == "IDPCommunicationError")
      throw Transient(cause);
    throw Refusal(cause);
  });
  std::tm expiry{};
  const time_t now = std::time(nullptr);
  const bool is_dated =
      strptime(text_of("Expiration").c_str(), "%Y-%m-%dT%H:%M:%S", &expiry) != nullptr;
  const time_t life = is_dated ? timegm(&expiry) - now : 2 * kRereadSeconds;
  return {{text_of("AccessKeyId"), text_of("SecretAccessKey"), text_of("SessionToken")},
          now + life / 2,
          now + life};
}

Lease of_keys(AwsCredentials keys, const char* source) {
  if (keys.key_id.empty() != keys.secret.empty()) {
    refuse("{} must give both an access key id and its secret", source);
  }
  if ((keys.key_id + keys.session_token).find_first_of("\r\n") != std::string::npos) {
    refuse("the credentials in {} hold a line break", source);
  }
  return {std::move(keys), std::time(nullptr) + kRereadSeconds};
}

Lease obtain() {
  const AwsCredentials given{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                             variable("AWS_SESSION_TOKEN")};
  if (!given.key_id.empty() || !given.secret.empty()) return of_keys(given, "the AWS variables");
  const AwsSettings settings;
  if (const std::string file = variable("AWS_WEB_IDENTITY_TOKEN_FILE"); !file.empty()) {
    return assume_role(settings, variable("AWS_ROLE_ARN"), file, variable("AWS_ROLE_SESSION_NAME"));
  }
  if (const std::string file = settings.in_profile("web_identity_token_file"); !file.empty()) {
    return assume_role(settings, settings.in_profile("role_arn"), file,
                       settings.in_profile("role_session_name"));
  }
  for (const char* key : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
    if (settings.in_profile(key).empty()) continue;
    refuse(
        "the AWS profile's `{}` is not supported; first run: eval \"$(aws configure "
        "export-credentials --format env)\"",
        key);
  }
  return of_keys(
      {settings.in_profile("aws_access_key_id"), settings.in_profile("aws_secret_access_key"),
       settings.in_profile("aws_session_token")},
      "the AWS profile");
}

std::atomic<bool> is_renewal_wanted = false;

}  // namespace

void renew_aws_credentials() { is_renewal_wanted = true; }

AwsCredentials current_aws_credentials() {
  static std::mutex mutex;
  static Lease& lease = *new Lease;  // Threads may still use it while the process exits.
  static std::exception_ptr& failure = *new std::exception_ptr;
  const std::lock_guard lock(mutex);
  if (is_renewal_wanted.exchange(false) || std::time(nullptr) >= lease.renew_at) {
    try {
      lease = obtain();
      failure = nullptr;
    } catch (const Error&) {
      // The threads that have waited meanwhile do not each go through it again.
      failure = std::current_exception();
      lease.renew_at = std::time(nullptr) + kSecondsAfterFailure;
    }
  }
  if (failure && std::time(nullptr) >= lease.good_until) std::rethrow_exception(failure);
  return lease.credentials;
}

}  // namespace bsp::io
