// ThreadSanitizer follows memory by its address, so here both ends use one mapping.
#include "io/net/frame_queue.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <memory>
#include <string>
#include <thread>

#include "io/base/descriptor.h"

namespace bsp::io {
namespace {

constexpr int kFrames = 50'000;

// Sizes that make records wrap at many different places.
std::string payload_of(int frame) {
  std::string payload(frame * 37 % 3000, static_cast<char>('a' + frame % 26));
  return payload;
}

TEST(FrameQueue, CarriesEveryFrameInOrderToAReaderThatSleeps) {
  const auto queue = std::make_unique<FrameQueue>();
  const Descriptor wake_ups(eventfd(0, EFD_NONBLOCK), "wake-ups");
  const std::jthread writer([&] {
    for (int frame = 0; frame < kFrames; ++frame) {
      while (!queue->push(0, std::to_string(frame), payload_of(frame))) std::this_thread::yield();
      if (queue->must_wake_reader()) eventfd_write(wake_ups.fd(), 1);
    }
  });

  int received = 0;
  const auto pop = [&] {
    return queue->pop_all(0, [&](std::string_view header, std::string_view payload) {
      EXPECT_EQ(header, std::to_string(received));
      EXPECT_EQ(payload, payload_of(received));
      ++received;
    });
  };
  while (received < kFrames) {
    queue->set_reader_awake(true);
    pop();
    queue->set_reader_awake(false);
    if (pop() == FrameQueue::Popped::kNothing && received < kFrames) {
      pollfd sleep{.fd = wake_ups.fd(), .events = POLLIN};
      EXPECT_EQ(poll(&sleep, 1, 30'000), 1) << "a wake-up was lost";
      eventfd_t count = 0;
      eventfd_read(wake_ups.fd(), &count);
    }
  }
}

TEST(FrameQueue, HoldsBackAFrameUntilTheSocketFrameBeforeItHasCome) {
  const auto queue = std::make_unique<FrameQueue>();
  ASSERT_TRUE(queue->push(0, "first", ""));
  ASSERT_TRUE(queue->push(1, "third", ""));
  std::string seen;
  const auto note = [&](std::string_view header, std::string_view) { seen += header; };
  queue->pop_all(0, note);
  EXPECT_EQ(seen, "first");
  queue->pop_all(1, note);
  EXPECT_EQ(seen, "firstthird");
}

}  // namespace
}  // namespace bsp::io
