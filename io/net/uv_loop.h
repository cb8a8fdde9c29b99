#pragma once

#include <uv.h>

#include <mutex>
#include <vector>

#include "io/loop.h"

namespace bsp::io {

// Throws Error with Status::kSurroundings if `result` is a libuv error.
void check_uv(int result, const char* action);

// Owns a libuv handle, which must be initialised before this is destroyed. Its memory lasts until
// libuv has closed it.
template <class Handle>
class UvHandle {
 public:
  explicit UvHandle(void* owner) { handle_->data = owner; }
  UvHandle(const UvHandle&) = delete;
  UvHandle& operator=(const UvHandle&) = delete;
  ~UvHandle() {
    uv_close(reinterpret_cast<uv_handle_t*>(handle_),
             [](uv_handle_t* closed) { delete reinterpret_cast<Handle*>(closed); });
  }

  Handle* get() const { return handle_; }
  uv_stream_t* stream() const { return reinterpret_cast<uv_stream_t*>(handle_); }

 private:
  Handle* handle_ = new Handle{};
};

class UvLoop final : public Loop {
 public:
  UvLoop();
  ~UvLoop() override;

  Time now() override;
  void post(Callback callback) override;
  std::unique_ptr<Timer> timer(Callback callback) override;

  // Until stop(). An exception in a callback ends the process.
  void run();
  // From any thread.
  void stop();
  // The reply to what was just sent is expected so soon that to sleep would cost more than to look.
  void expect_reply() { spin_until_ = now() + spin_; }
  void set_spin(Duration spin) { spin_ = spin; }

  uv_loop_t* uv() { return &loop_; }

 private:
  void run_posted();

  uv_loop_t loop_{};
  uv_async_t wake_{};
  std::mutex mutex_;
  std::vector<Callback> posted_;
  std::vector<Callback> running_;
  bool stopping_ = false;
  Duration spin_{};
  Time spin_until_{};
};

// Calls back on the loop for as long as it lives.
class SignalWatch {
 public:
  SignalWatch(UvLoop& loop, int signal, Callback callback);

 private:
  UvHandle<uv_signal_t> handle_{this};
  Callback callback_;
};

}  // namespace bsp::io
