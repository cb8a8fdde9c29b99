#include "io/storage/remote/web_hdfs.h"

#include <fmt/core.h>
#include <strings.h>

#include <filesystem>
#include <pugixml.hpp>
#include <sstream>

#include "io/base/error.h"
#include "io/storage/remote/http.h"

namespace bsp::io {
namespace {

namespace fs = std::filesystem;

// Hadoop's own limit on references within a value, and ours on includes within includes.
constexpr int kMostNesting = 20;

class Config {
 public:
  explicit Config(const std::string& folder) {
    if (folder.empty()) return;
    if (!fs::is_directory(folder)) refuse("HADOOP_CONF_DIR names no folder: " + folder);
    for (const char* name : {"core-site.xml", "hdfs-site.xml"}) {
      if (fs::exists(fs::path(folder) / name)) read(fs::path(folder) / name, 0);
    }
  }

  // With ${other.property} and ${env.VARIABLE} filled in.
  std::string get(const std::string& name) const {
    std::string value = value_in(properties_, name);
    for (int round = 0; round < kMostNesting; ++round) {
      const size_t open = value.rfind("${");
      const size_t close = value.find('}', open);
      if (close == std::string::npos) break;
      const std::string inner = value.substr(open + 2, close - open - 2);
      value.replace(
          open, close + 1 - open,
          inner.starts_with("env.") ? variable(inner.c_str() + 4) : value_in(properties_, inner));
    }
    return value;
  }

  // The endings, such as ".service.node", of the properties that start with `stem`.
  std::vector<std::string> endings(const std::string& stem) const {
    std::vector<std::string> found;
    for (const auto& [name, value] : properties_) {
      if (name.starts_with(stem)) found.push_back(name.substr(stem.size()));
    }
    return found;
  }

 private:
  void read(const fs::path& path, int depth) {
    pugi::xml_document document;
    const pugi::xml_parse_result parsed = document.load_file(path.c_str());
    if (!parsed) refuse("cannot read {}: {}", path.string(), parsed.description());
    if (depth > kMostNesting) refuse(path.string() + " includes itself");
    for (const pugi::xpath_node& match : document.select_nodes("//property | //*[@href]")) {
      const pugi::xml_node node = match.node();
      if (const pugi::xml_attribute included = node.attribute("href")) {
        const fs::path other = path.parent_path() / included.value();
        const bool has_fallback = !node.first_child().empty();
        if (!has_fallback || fs::exists(other)) read(other, depth + 1);
      } else {
        properties_[trimmed(node.child_value("name"))] = trimmed(node.child_value("value"));
      }
    }
  }

  Fields properties_;
};

std::string host_of(const std::string& address) {
  return address.ends_with(']') ? address : address.substr(0, address.rfind(':'));
}

// The endings of the properties that describe the name nodes of `authority`.
std::vector<std::string> nodes_of(const Config& config, const std::string& authority) {
  std::vector<std::string> nodes;
  std::istringstream pair(config.get("dfs.ha.namenodes." + authority));
  for (std::string node; std::getline(pair, node, ',');) {
    nodes.push_back(fmt::format(".{}.{}", authority, trimmed(node)));
  }
  if (!nodes.empty()) return nodes;
  const std::string stem = "dfs.namenode.rpc-address";
  for (const std::string& ending : config.endings(stem)) {
    const std::string address = config.get(stem + ending);
    if (ending == "." + authority || address == authority || host_of(address) == authority)
      return {ending};
  }
  const std::string usual = config.get("fs.defaultFS");
  if (is_url(usual) && host_of(Url::parse(usual).authority) == host_of(authority)) return {""};
  return {};
}

}  // namespace

void refuse_kerberos(const std::string& cluster) {
  refuse("{} needs Kerberos, which bsp-run does not support", cluster);
}

std::vector<std::string> find_name_nodes(const Url& url, const std::string& config_folder) {
  const bool is_web = url.scheme != "hdfs";
  bool is_secure = url.scheme == "swebhdfs";
  const auto origin = [&](const std::string& address) {
    const char* port = host_of(address) != address ? "" : is_secure ? ":9871" : ":9870";
    return fmt::format("{}://{}{}", is_secure ? "https" : "http", address, port);
  };
  if (is_web && host_of(url.authority) != url.authority) return {origin(url.authority)};

  const Config config(config_folder);
  std::string authority = url.authority;
  if (authority.empty()) {
    const std::string usual = config.get("fs.defaultFS");
    if (!usual.starts_with("hdfs://")) {
      refuse(
          "{0}:/// needs HADOOP_CONF_DIR, with an hdfs:// URL as fs.defaultFS; or "
          "write {0}://HOST/",
          url.scheme);
    }
    authority = Url::parse(usual).authority;
  }
  const std::vector<std::string> nodes = nodes_of(config, authority);
  if (nodes.empty()) return {origin(host_of(authority))};
  if (strcasecmp(config.get("hadoop.security.authentication").c_str(), "kerberos") == 0) {
    refuse_kerberos(fmt::format("{}://{}", url.scheme, authority));
  }
  if (!is_web) is_secure = config.get("dfs.http.policy") == "HTTPS_ONLY";

  std::vector<std::string> origins;
  for (const std::string& node : nodes) {
    const std::string rpc = config.get("dfs.namenode.rpc-address" + node);
    const std::string host = host_of(rpc.empty() ? authority : rpc);
    const std::string stem = is_secure ? "dfs.namenode.https-address" : "dfs.namenode.http-address";
    std::string address = config.get(stem + node);
    if (address.empty() && nodes.size() == 1) address = config.get(stem);
    if (address.empty()) address = host;
    // That says where the server listens, not where it is.
    if (host_of(address) == "0.0.0.0") address.replace(0, host_of(address).size(), host);
    origins.push_back(origin(address));
  }
  return origins;
}

}  // namespace bsp::io
