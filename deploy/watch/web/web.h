// HTTP and Prometheus' text format. They live in a module that is loaded on demand, so that masters
// and workers, which are the same program, do not pay for their libraries.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace bsp::deploy {

struct WebRequest {
  std::string path;
  std::string host;           // The header.
  std::string authorization;  // The header.
  std::multimap<std::string, std::string> query;

  std::string parameter(const std::string& name) const {
    const auto found = query.find(name);
    return found == query.end() ? "" : found->second;
  }
};

struct WebResponse {
  int status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
};

// Answers GET on threads of its own, for as long as it lives.
class WebServer {
 public:
  using Handler = std::function<WebResponse(const WebRequest&)>;

  virtual ~WebServer() = default;
  virtual uint16_t port() const = 0;
};

struct MetricFamily {
  using Labels = std::vector<std::pair<std::string, std::string>>;

  std::string name;  // That of a counter ends in _total.
  std::string help;
  std::vector<std::pair<Labels, double>> values;
};

class Web {
 public:
  // Port 0 is any free one. Null if it cannot listen there, and errno says why.
  virtual std::unique_ptr<WebServer> serve(const std::string& host, uint16_t port,
                                           WebServer::Handler handler) const = 0;
  virtual std::string prometheus_text(const std::vector<MetricFamily>& families) const = 0;

 protected:
  ~Web() = default;
};

// The module's one entry.
extern "C" [[gnu::visibility("default")]] const Web* bsp_web();

inline constexpr char kLoopback[] = "127.0.0.1";

// These two load the module, and throw Error.
const Web& web();
// On loopback, it serves only requests that name loopback as their host: any other comes from a
// foreign web page whose name has been pointed at this machine.
std::unique_ptr<WebServer> listen_on(const std::string& host, uint16_t port,
                                     WebServer::Handler handler);

}  // namespace bsp::deploy
