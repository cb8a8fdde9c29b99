#include "coordinator/protocol/worker/result_buffer.h"

#include <gmock/gmock.h>

namespace bsp::coord {
namespace {

using testing::ElementsAre;

// An answer is one array of letters, and to combine is to append.
class Letters final : public WorkerApp {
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
    round.set_keeps_arrays(true);
    buffer.open(round);
  }

  void accumulate(Range partitions, std::string letters) {
    ResultBuffer::Accumulator accumulator{PartitionSet(partitions),
                                          std::make_unique<Letters::Text>(std::move(letters))};
    buffer.put_accumulator(accumulator);
  }

  Letters app;
  ResultBuffer buffer{app};
  proto::Result result;
};

TEST_F(ResultBufferTest, SendsAllAccumulatorsAsOneAnswerUnderTheFirstNode) {
  accumulate({8, 9}, "b");
  accumulate({1, 4}, "a");
  EXPECT_EQ(*buffer.take(result), "ab");
  EXPECT_TRUE(result.is_accumulated());
  EXPECT_THAT(result.nodes(), ElementsAre(1, 2, 2, 4, 8, 9));
  EXPECT_THAT(result.sizes(), ElementsAre(2, 0, 0));
}

// The leader drops an accumulated result that overlaps another's, and asks for the rest of it
// again.
TEST_F(ResultBufferTest, TellsApartKeptAccumulatorsThatStartWithTheSameNode) {
  accumulate({8, 9}, "b");
  accumulate({0, 4}, "a");
  buffer.take(result);
  const uint32_t first = result.number();
  accumulate({0, 4}, "a");
  buffer.take(result);
  EXPECT_EQ(*buffer.kept_arrays({0, 4}, first).at(0), "ab");
  EXPECT_EQ(*buffer.kept_arrays({0, 4}, result.number()).at(0), "a");
}

}  // namespace
}  // namespace bsp::coord
