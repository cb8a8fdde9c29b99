#include "coordinator/zookeeper/native_client.h"

#include <gtest/gtest.h>

namespace bsp::coord {
namespace {

constexpr uint64_t kMost = DroppedWrites::kMaxConnections;

TEST(DroppedWrites, SmallWritesThatGetThroughDoNotExcuseALargeOne) {
  DroppedWrites writes;
  for (uint64_t connection = 1; connection <= kMost; ++connection) {
    writes.answered(100);
    EXPECT_EQ(writes.lost(connection, 60'000), connection == kMost);
    EXPECT_FALSE(writes.lost(connection, 100));
  }
}

TEST(DroppedWrites, LossesAreForgottenOnceSuchAWriteGetsThrough) {
  DroppedWrites writes;
  for (uint64_t connection = 1; connection < 100 * kMost; ++connection) {
    EXPECT_FALSE(writes.lost(connection, 60'000));
    if (connection % (kMost - 1) == 0) writes.answered(60'000);
  }
}

TEST(DroppedWrites, OneConnectionCountsOnce) {
  DroppedWrites writes;
  for (uint64_t write = 0; write < 100 * kMost; ++write) EXPECT_FALSE(writes.lost(1, 60'000));
}

}  // namespace
}  // namespace bsp::coord
