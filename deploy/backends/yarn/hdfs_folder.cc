#include "deploy/backends/yarn/hdfs_folder.h"

#include <nlohmann/json.hpp>

#include "deploy/backends/cluster/mailbox.h"
#include "deploy/backends/yarn/client.h"
#include "deploy/job/job_folder.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy::yarn {
namespace {

constexpr int kClaimFormat = 1;
constexpr auto kKeep = io::Storage::IfPresent::kKeep;

io::Storage& storage() { return io::any_storage(); }

}  // namespace

bool Claim::is_recent() const { return runtime::unix_seconds() - made_at < to_seconds(kCallLimit); }

std::optional<std::string> HdfsFolder::keep_secret(const std::string& fresh) const {
  // First, so that a folder that someone else has prepared is refused and not believed.
  make_private_folder(url_);
  if (!storage().stat(secret()) && write_whole(url_, secret(), fresh, kKeep)) return std::nullopt;
  if (auto earlier = storage().read_all(secret())) return earlier;
  throw Error(Status::kUnavailable, "another command is removing {}", url_);
}

void HdfsFolder::remove_secret() const {
  storage().remove(environment());
  storage().remove(secret());
  storage().remove_if_empty(url_);
}

void HdfsFolder::make_submission_folder(const std::string& id) const {
  make_private_folder(url_);
  storage().make_folder(of(id));
}

std::optional<Claim> HdfsFolder::claim() const {
  const auto text = storage().read_all(claim_url());
  if (!text) return std::nullopt;
  const auto json = nlohmann::json::parse(*text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("format", 0) != kClaimFormat) {
    refuse("{} was not written by this release of bsp-run", claim_url());
  }
  return Claim{json.at("id"), json.at("record"), json.at("made_at")};
}

bool HdfsFolder::make_claim(const std::string& id, const std::string& record) const {
  const nlohmann::json json{{"format", kClaimFormat},
                            {"id", id},
                            {"record", record},
                            {"made_at", runtime::unix_seconds()}};
  return write_whole(url_, claim_url(), json.dump(), kKeep);
}

void HdfsFolder::remove_submission(const std::string& id) const {
  storage().remove(of(id));
  if (const auto current = claim(); current && current->id == id) storage().remove(claim_url());
}

}  // namespace bsp::deploy::yarn
