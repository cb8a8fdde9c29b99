// Requests to one HDFS cluster: they find its active name node, and follow it to a data node.
#pragma once

#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "io/storage/location.h"
#include "io/storage/remote/http.h"

namespace bsp::io {

// Where the WebHDFS of this URL's name nodes is, each like "http://host:9870", by the files in
// `config_folder` (which may be none). Throws Error with Status::kBadInput.
std::vector<std::string> find_name_nodes(const Url& url, const std::string& config_folder);

[[noreturn]] void refuse_kerberos(const std::string& cluster);

struct HdfsCall {
  const char* verb = "";  // For messages.
  std::string method;
  std::string url;
  Fields parameters;
  // The simple names of the exceptions that are answers, not failures.
  std::set<std::string> expected;
  std::string_view body;
  std::span<char> into;
  std::function<std::string()> url_of_try;  // If each try is for another file than `url`.
  std::function<void()> after_failure = [] {};
};

class WebHdfs {
 public:
  explicit WebHdfs(const Url& cluster);

  // A success, or one of the expected exceptions.
  HttpReply call(const HdfsCall& call);

 private:
  HttpReply ask_name_node(const HdfsCall& call, const Fields& parameters);

  std::vector<std::string> name_nodes_;
  std::string user_;
  std::atomic<size_t> active_ = 0;
};

}  // namespace bsp::io
