// A job's private folder in HDFS, which stands in for the store of secrets and records that YARN
// lacks. See docs/formats.md.
#pragma once

#include <optional>
#include <string>

namespace bsp::deploy::yarn {

// The job's one current submission.
struct Claim {
  // Whether its launcher may still be handing it to YARN.
  bool is_recent() const;

  std::string id;
  std::string record;
  double made_at = 0;
};

class HdfsFolder {
 public:
  HdfsFolder(const std::string& folder, const std::string& job) : url_(folder + "/" + job) {}

  // URLs.
  std::string secret() const { return url_ + "/secret"; }
  std::string tarball(const std::string& id) const { return of(id) + "/bsp-run.tar.gz"; }
  std::string environment() const { return url_ + "/environment"; }
  std::string mailbox(const std::string& id) const { return of(id) + "/mailbox"; }

  // Returns the earlier one, if the job has one.
  std::optional<std::string> keep_secret(const std::string& fresh) const;
  // And the environment.
  void remove_secret() const;

  void make_submission_folder(const std::string& id) const;
  std::optional<Claim> claim() const;
  // False if there is one already.
  bool make_claim(const std::string& id, const std::string& record) const;
  void remove_submission(const std::string& id) const;

 private:
  std::string of(const std::string& id) const { return url_ + "/" + id; }
  std::string claim_url() const { return url_ + "/submission.json"; }

  std::string url_;
};

}  // namespace bsp::deploy::yarn
