#include "deploy/cli/ui_command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "deploy/cli/backends.h"
#include "deploy/watch/ui/ui.h"
#include "deploy/watch/web/listen.h"
#include "io/net/secret.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {

Outcome serve_ui(const Arguments& arguments) {
  constexpr size_t kTokenBytes = 16;
  Arguments words;
  uint16_t port = 0;
  Options options("ui");
  options.positional("JOB", "", words);
  options.count("port", "The port on 127.0.0.1 (default: any free one)", 0, UINT16_MAX,
                [&](uint64_t n) { port = n; });
  options.parse(arguments);
  if (words.size() > 1) refuse("usage: bsp-run ui [JOB]");

  const std::string token = io::to_hex(io::random_bytes(kTokenBytes));
  Ui ui(token, backend_named);
  if (!words.empty()) ui.job_named(words[0]);
  io::UvLoop loop;
  // There is nothing to save, and threads that follow a cluster cannot be called back.
  const io::SignalWatch interrupt(loop, SIGINT, [] { _exit(0); });
  const io::SignalWatch terminate(loop, SIGTERM, [] { _exit(0); });
  const auto server =
      listen_on(kLoopback, port, [&ui](const WebRequest& request) { return ui.answer(request); });
  // No browser is started, since every user of the machine could read its command line.
  fmt::print("http://{}:{}/?token={}{}\n", kLoopback, server->port(), token,
             words.empty() ? "" : "&job=" + words[0]);
  std::fflush(stdout);
  fmt::print(stderr,
             "bsp-run: open that address; Ctrl-C ends the dashboard, and no job. From another "
             "machine: ssh -L {0}:{1}:{0} {2}\n",
             server->port(), kLoopback, runtime::host_name());
  for (;;) loop.run();
}

}  // namespace bsp::deploy
