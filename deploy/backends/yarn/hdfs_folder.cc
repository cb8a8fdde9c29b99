#include "deploy/backends/yarn/hdfs_folder.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "deploy/backends/yarn/client.h"
#include "io/base/error.h"
#include "io/net/secret.h"
#include "io/storage/storage.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy::yarn {
namespace {

constexpr int kClaimFormat = 1;

io::Storage& storage() { return io::any_storage(); }

}  // namespace

bool Claim::is_recent() const { return runtime::unix_seconds() - made_at < to_seconds(kCallLimit); }

std::vector<std::string> HdfsFolder::jobs_in(const std::string& folder) {
  std::vector<std::string> jobs;
  for (const io::FileInfo& entry : storage().list(folder)) {
    if (entry.is_folder) jobs.push_back(entry.name);
  }
  return jobs;
}

void HdfsFolder::make() const {
  storage().make_folders(url_);
  storage().make_private(url_);
}

bool HdfsFolder::write_if_absent(const std::string& url, const std::string& bytes) const {
  const std::string draft = url_ + "/draft-" + io::to_hex(io::random_bytes(8));
  storage().write_all(draft, bytes);
  if (storage().move(draft, url, io::Storage::IfPresent::kKeep)) return true;
  storage().remove(draft);
  return false;
}

std::optional<std::string> HdfsFolder::keep_secret(const std::string& fresh) const {
  // First, so that a folder that someone else has prepared is refused and not believed.
  make();
  if (!storage().stat(secret()) && write_if_absent(secret(), fresh)) return std::nullopt;
  if (auto earlier = storage().read_all(secret())) return earlier;
  throw Error(Status::kUnavailable, fmt::format("another command is removing {}", url_));
}

void HdfsFolder::remove_secret() const {
  storage().remove(environment());
  storage().remove(secret());
  storage().remove_if_empty(url_);
}

void HdfsFolder::make_submission_folder(const std::string& id) const {
  make();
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
  return write_if_absent(claim_url(), json.dump());
}

void HdfsFolder::remove_submission(const std::string& id) const {
  storage().remove(of(id));
  if (const auto current = claim(); current && current->id == id) storage().remove(claim_url());
}

}  // namespace bsp::deploy::yarn
