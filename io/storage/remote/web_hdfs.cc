#include "io/storage/remote/web_hdfs.h"

#include <fmt/format.h>
#include <netdb.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

namespace bsp::io {
namespace {

constexpr long kRedirect = 307;

std::string user_name() {
  if (std::string given = variable("HADOOP_USER_NAME"); !given.empty()) return given;
  std::array<char, 4096> room{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(geteuid(), &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(geteuid());
}

// The name node knows its data nodes by IP address, although it redirects to their names.
std::string address_in(const std::string& url) {
  const std::string authority = Url::parse(url).authority;
  std::string host = authority.substr(0, authority.rfind(':'));
  const addrinfo wanted{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) return host;
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
              NI_NUMERICHOST);
  freeaddrinfo(found);
  return text.data();
}

bool is_lasting(const std::string& exception) {
  static const std::set<std::string> kLasting{"AccessControlException",
                                              "AuthorizationException",
                                              "DSQuotaExceededException",
                                              "FileAlreadyExistsException",
                                              "FileNotFoundException",
                                              "InvalidPathException",
                                              "NSQuotaExceededException",
                                              "MaxDirectoryItemsExceededException",
                                              "ParentNotDirectoryException",
                                              "PathComponentTooLongException",
                                              "SecurityException"};
  return kLasting.contains(exception);
}

HttpReply judged(HttpReply reply, const HdfsCall& call) {
  if (reply.ok() || (reply.status == kRedirect && is_url(reply.header("location")))) return reply;
  if (reply.status == 401 && reply.header("www-authenticate").starts_with("Negotiate")) {
    refuse_kerberos(call.url);
  }
  const auto body = nlohmann::json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (!body.contains("RemoteException")) {
    const std::string cause = fmt::format("the server answers with HTTP status {}", reply.status);
    if (reply.status >= 500) throw Transient(cause);
    throw Refusal(cause + "; is that the name node's HTTP port?");
  }
  const std::string exception = body["RemoteException"].value("exception", "");
  if (call.expected.contains(exception)) return reply;
  const nlohmann::json message = body["RemoteException"].value("message", nlohmann::json());
  std::string cause = message.is_string() ? message.get<std::string>() : exception;
  cause.resize(std::min(cause.find('\n'), cause.size()));  // A stack trace may follow.
  // libcurl sends a request again by itself if a kept connection turns out to be closed.
  if (call.url_of_try && exception == "FileAlreadyExistsException") throw Transient(cause);
  if (is_lasting(exception) || reply.status == 400) throw Refusal(cause);
  throw Transient(cause);
}

}  // namespace

WebHdfs::WebHdfs(const Url& cluster)
    : name_nodes_(find_name_nodes(cluster, variable("HADOOP_CONF_DIR"))), user_(user_name()) {}

HttpReply WebHdfs::ask_name_node(const HdfsCall& call, const Fields& parameters) {
  const std::string url = call.url_of_try ? call.url_of_try() : call.url;
  const std::string target =
      fmt::format("/webhdfs/v1/{}?{}", escape_path(Url::parse(url).path), query_of(parameters));
  std::vector<std::string> causes;
  const size_t first = active_;
  for (size_t turn = 0; turn < name_nodes_.size(); ++turn) {
    const size_t node = (first + turn) % name_nodes_.size();
    try {
      // A gateway sends a file's bytes itself.
      HttpReply reply = judged(
          send({.method = call.method, .url = name_nodes_[node] + target, .into = call.into}),
          call);
      active_ = node;
      return reply;
    } catch (const Transient& failure) {
      causes.push_back(fmt::format("{}: {}", name_nodes_[node], failure.what()));
    }
  }
  throw Transient(fmt::to_string(fmt::join(causes, "; ")));
}

HttpReply WebHdfs::call(const HdfsCall& call) {
  // A name node goes on offering a dead data node for ten minutes, unless it is told not to.
  std::set<std::string> failed_nodes;
  std::string data_node_failure;
  return insist(fmt::format("{} {}", call.verb, call.url), [&] {
    Fields parameters = call.parameters;
    parameters["user.name"] = user_;
    if (!failed_nodes.empty()) {
      parameters["excludedatanodes"] = fmt::to_string(fmt::join(failed_nodes, ","));
    }
    std::string data_node;
    try {
      HttpReply reply = ask_name_node(call, parameters);
      if (reply.status != kRedirect) {
        if (!call.body.empty()) throw Refusal("the server names no data node to take the bytes");
        return reply;
      }
      data_node = reply.header("location");
      if (name_nodes_.front().starts_with("https:") && !data_node.starts_with("https:"))
        throw Refusal("the name node redirects to a data node without TLS");
      reply = judged(
          send({.method = call.method, .url = data_node, .body = call.body, .into = call.into}),
          call);
      if (reply.status == kRedirect) throw Refusal("the data node redirects too");
      return reply;
    } catch (const Transient& failure) {
      call.after_failure();
      if (!data_node.empty()) {
        failed_nodes.insert(address_in(data_node));
        data_node_failure =
            fmt::format("data node {}: {}", Url::parse(data_node).authority, failure.what());
      } else if (std::exchange(failed_nodes, {}).empty()) {
        throw;
      }
      throw Transient(data_node_failure);
    }
  });
}

}  // namespace bsp::io
