#include "coordinator/protocol/transfer/result_buffer.h"

#include <gmock/gmock.h>

namespace bsp::coord {
namespace {

using testing::ElementsAre;

// An answer is one array of letters, and to combine is to append.
class Letters final : public WorkerJob {
 public:
  struct Text final : Answer {
    explicit Text(std::string from) : letters(std::move(from)) {}
    std::string letters;
  };
  static const std::string& of(const Answer& answer) {
    return static_cast<const Text&>(answer).letters;
  }

  JobShape shape() const override { return {.partitions = 16}; }
  void encode(Answer& answer, io::Buffer& bytes, bool) override { bytes.append(of(answer)); }
  std::vector<std::string_view> arrays(const Answer& answer) const override { return {of(answer)}; }
  void combine(Answer& into, AnswerPtr next) override {
    static_cast<Text&>(into).letters += of(*next);
  }

  void adopt_layout(std::string_view) override {}
  void open(const proto::Round&, std::string_view) override {}
  bool accumulates() const override { return true; }
  bool needs_state(uint32_t) const override { return false; }
  void adopt_state(std::string_view) override {}
  void drop(uint32_t) override {}
  void recycle(AnswerPtr) override {}
  void reduce(size_t, std::string&, std::string_view) const override {}
  proto::Usage take_usage() override { return {}; }
  void prepare(uint32_t) override {}
  AnswerPtr answer(uint32_t, const std::atomic<bool>&, AnswerPtr) override { return nullptr; }
};

struct ResultBufferTest : testing::Test {
  ResultBufferTest() {
    proto::Round round;
    round.set_phase(proto::COMPUTE);
    round.set_holds(true);
    outbox.open(round);
  }

  void pool(Range partitions, std::string letters) {
    ResultBuffer::Pool pool{PartitionSet(partitions),
                            std::make_unique<Letters::Text>(std::move(letters))};
    outbox.give_back(pool);
  }

  Letters job;
  ResultBuffer outbox{job};
  proto::Result result;
};

TEST_F(ResultBufferTest, SendsAllPoolsAsOneAnswerUnderTheFirstNode) {
  pool({8, 9}, "b");
  pool({1, 4}, "a");
  EXPECT_EQ(*outbox.take(result), "ab");
  EXPECT_TRUE(result.is_pooled());
  EXPECT_THAT(result.nodes(), ElementsAre(1, 2, 2, 4, 8, 9));
  EXPECT_THAT(result.sizes(), ElementsAre(2, 0, 0));
}

// The leader drops a pool that overlaps another's, and asks for the rest of it again.
TEST_F(ResultBufferTest, TellsApartKeptPoolsThatStartWithTheSameNode) {
  pool({8, 9}, "b");
  pool({0, 4}, "a");
  outbox.take(result);
  const uint32_t first = result.number();
  pool({0, 4}, "a");
  outbox.take(result);
  EXPECT_EQ(*outbox.kept_arrays({0, 4}, first).at(0), "ab");
  EXPECT_EQ(*outbox.kept_arrays({0, 4}, result.number()).at(0), "a");
}

}  // namespace
}  // namespace bsp::coord
