#pragma once

#include <uv.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "io/base/loop.h"

namespace bsp::io {

// Throws Error with Status::kUnavailable if `result` is a libuv error.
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
  // Something that can bring events without the kernel's help.
  class PolledSource {
   public:
    // Handles what has come. True if anything had.
    virtual bool poll() = 0;
    // While the loop is not awake, senders must wake it through a socket.
    virtual void set_awake(bool awake) = 0;
    virtual bool awaits_socket() const = 0;

   protected:
    ~PolledSource() = default;
  };

  UvLoop();
  ~UvLoop() override;

  Time now() override;
  void post(Callback callback) override;
  std::unique_ptr<Timer> timer(Callback callback) override;

  // Until stop(). An exception in a callback ends the process.
  void run();
  // From any thread.
  void stop();
  // The next message often comes sooner than a thread could sleep and wake. So after each
  // expect_more(), a loop that may spin polls a number of times before it sleeps.
  void allow_spinning() { spins_ = true; }
  bool spins() const { return spins_; }
  void expect_more() { has_traffic_ = true; }
  void add(PolledSource& source);
  void remove(PolledSource& source) { std::erase(polled_sources_, &source); }

  uv_loop_t* uv() { return &loop_; }

 private:
  void spin();
  bool poll_sources();
  void run_posted();

  uv_loop_t loop_{};
  uv_async_t wake_{};
  std::mutex mutex_;
  std::vector<Callback> posted_;
  std::vector<Callback> running_;
  bool stopping_ = false;
  bool spins_ = false;
  Time no_spin_until_{};
  Duration spin_backoff_{};
  bool has_traffic_ = false;
  std::atomic<bool> has_posts_ = false;
  std::vector<PolledSource*> polled_sources_;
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
