#pragma once

#include <algorithm>

#include "deploy/backends/kubernetes/kubectl.h"
#include "deploy/job/line_buffer.h"

namespace bsp::deploy {

// The lines of a kubectl that is started again whenever it ends, as the server ends every watch.
class KubectlStream {
 public:
  struct Handlers {
    std::function<void(std::string_view line)> line;
    std::function<bool(const ToolResult&)> exited;  // False if that was all.
  };

  KubectlStream(io::UvLoop& loop, Kubectl::Words command, Handlers handlers)
      : loop_(loop),
        command_(std::move(command)),
        handlers_(std::move(handlers)),
        restart_(loop.timer([this] { start(); })) {
    restart_->start({});
  }

 private:
  static constexpr Duration kRetryDelay = 1s;
  static constexpr Duration kLongestRetryDelay = 16s;

  void start() {
    lines_ = {};
    const auto said = [this](std::string_view bytes) { lines_.add(bytes, handlers_.line); };
    const auto exited = [this](const ToolResult& result) {
      delay_ = result.ok ? kRetryDelay : std::min(2 * delay_, kLongestRetryDelay);
      if (handlers_.exited(result)) restart_->start(delay_);
    };
    try {
      tool_.emplace(loop_, command_, "", Tool::Handlers{said, exited});
    } catch (const Error& error) {
      exited({.errors = error.what()});
    }
  }

  io::UvLoop& loop_;
  Kubectl::Words command_;
  Handlers handlers_;
  LineBuffer lines_;
  Duration delay_ = kRetryDelay / 2;
  std::optional<Tool> tool_;
  std::unique_ptr<io::Timer> restart_;
};

}  // namespace bsp::deploy
