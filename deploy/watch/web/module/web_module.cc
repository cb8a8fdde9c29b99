#include <httplib.h>
#include <prometheus/text_serializer.h>

#include <future>

#include "deploy/watch/web/web.h"

namespace bsp::deploy {
namespace {

constexpr size_t kThreads = 8;
// A client that holds its connection open must not hold up the command's exit.
constexpr std::chrono::milliseconds kFarewellLimit(20);

class Listener final : public httplib::Server {
 public:
  explicit Listener(WebServer::Handler handler) {
    new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    // The library's default, SO_REUSEPORT, would let two commands share one port unawares.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    set_keep_alive_max_count(1);
    set_default_headers({{"Cache-Control", "no-store"},
                         {"Referrer-Policy", "no-referrer"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"X-Frame-Options", "DENY"}});
    // Before the library would read a body.
    set_pre_routing_handler([handler = std::move(handler)](const httplib::Request& request,
                                                           httplib::Response& response) {
      const WebResponse answer =
          request.method == "GET" || request.method == "HEAD"
              ? handler({request.path, request.get_header_value("Host"),
                         request.get_header_value("Authorization"), request.params})
              : WebResponse{.status = 405, .body = "Only GET is served here.\n"};
      response.status = answer.status;
      // To the library, a provider of no bytes is one of unknown length.
      if (answer.body.empty()) {
        response.set_content("", answer.type);
        return HandlerResponse::Handled;
      }
      // Through a provider, or the library would compress it: brotli takes seconds for a large job.
      response.set_content_provider(
          answer.body.size(), answer.type,
          [body = answer.body](size_t offset, size_t size, httplib::DataSink& sink) {
            return offset <= body.size() &&
                   sink.write(body.data() + offset, std::min(size, body.size() - offset));
          });
      return HandlerResponse::Handled;
    });
  }

  // Unlike stop(), this also holds for a thread that has yet to begin listening.
  void hang_up() {
    const socket_t socket = svr_sock_.exchange(INVALID_SOCKET);
    shutdown(socket, SHUT_RDWR);
    close(socket);
  }
};

class RunningServer final : public WebServer {
 public:
  RunningServer(const std::shared_ptr<Listener>& listener, uint16_t port)
      : listener_(listener), port_(port) {
    std::packaged_task<void()> listen([listener] { listener->listen_after_bind(); });
    ended_ = listen.get_future();
    std::thread(std::move(listen)).detach();
  }

  ~RunningServer() override {
    listener_->hang_up();
    ended_.wait_for(kFarewellLimit);
  }

  uint16_t port() const override { return port_; }

 private:
  std::shared_ptr<Listener> listener_;
  uint16_t port_;
  std::future<void> ended_;
};

class Libraries final : public Web {
 public:
  std::unique_ptr<WebServer> serve(const std::string& host, uint16_t port,
                                   WebServer::Handler handler) const override {
    const auto listener = std::make_shared<Listener>(std::move(handler));
    errno = 0;
    const int bound = port == 0                            ? listener->bind_to_any_port(host)
                      : listener->bind_to_port(host, port) ? port
                                                           : -1;
    if (bound < 0) return nullptr;
    return std::make_unique<RunningServer>(listener, bound);
  }

  std::string prometheus_text(const std::vector<MetricFamily>& families) const override {
    std::vector<prometheus::MetricFamily> all;
    for (const MetricFamily& family : families) {
      if (family.values.empty()) continue;
      const auto type = family.name.ends_with("_total") ? prometheus::MetricType::Counter
                                                        : prometheus::MetricType::Gauge;
      all.push_back({family.name, family.help, type, {}});
      for (const auto& [labels, value] : family.values) {
        prometheus::ClientMetric& metric = all.back().metric.emplace_back();
        for (const auto& [name, text] : labels) metric.label.push_back({name, text});
        metric.counter.value = metric.gauge.value = value;
      }
    }
    return prometheus::TextSerializer().Serialize(all);
  }
};

}  // namespace

const Web* bsp_web() {
  static const Libraries libraries;
  return &libraries;
}

}  // namespace bsp::deploy
