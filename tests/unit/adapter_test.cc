// Ways of writing an app that compile, and so must work or be refused.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bsp/partition.h"

namespace bsp::detail {
namespace {

using Kind = App::Kind;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Sound {
  struct State {
    int start = 0;
  };
  struct Partial {
    Sum<int> sum;
  };
  Next update(State&, const Partial&, Context&) const { return Next::kConverged; }
  void finish(const State&, Output&) const {}
};

struct Plain : Sound {
  Partial compute(const Table&, const State&, Context&) const { return {}; }
};

template <class T>
T& unbox(const ValuePtr& value) {
  return static_cast<Box<T>&>(*value).value;
}

template <class A>
int start_of() {
  const Adapter<A> app("app", "");
  const Schema schema;
  Context context{schema};
  const ValuePtr state = app.make(Kind::kState);
  app.init(*state, context);
  return unbox<Sound::State>(state).start;
}

struct Generic : Plain {
  auto init(auto& context) const { return State{static_cast<int>(context.partitions) + 1}; }
};
struct Overloaded : Plain {
  State init(int start) const { return {start}; }
  State init(Context&) const { return init(3); }
};
struct Final final : Plain {
  State init(auto&) const { return {4}; }
};

TEST(Adapter, CallsAMemberThatIsATemplateOrOverloaded) {
  EXPECT_EQ(start_of<Generic>(), 2);
  EXPECT_EQ(start_of<Overloaded>(), 3);
  EXPECT_EQ(start_of<Final>(), 4);
}

struct AddsItsSum : Plain {
  void combine(Partial& into, const Partial& next) const { into.sum += next.sum; }
};

TEST(Adapter, CountsASumOnceThoughCombineAddsItToo) {
  const Adapter<AddsItsSum> app("app", "");
  const ValuePtr into = app.make(Kind::kPartial);
  const ValuePtr next = app.make(Kind::kPartial);
  unbox<Sound::Partial>(into) = {1};
  unbox<Sound::Partial>(next) = {2};
  app.combine(*into, *next);
  EXPECT_EQ(unbox<Sound::Partial>(into).sum, 3);
  EXPECT_EQ(unbox<Sound::Partial>(next).sum, 2);
}

// As `Posted`, it has the app call send() instead; as `Collected`, receive().
struct ByKey {};

template <class Posted, class Collected>
struct Mailing : Sound {
  using Message = int;
  struct Shard {};

  Partial compute(Partition<Mailing>& here, const State&, Context&) const {
    if constexpr (std::is_same_v<Posted, ByKey>) {
      here.send(1, 2);
    } else {
      here.post(0, Posted{});
    }
    if constexpr (std::is_same_v<Collected, ByKey>) {
      here.receive([](uint64_t, int) {});
    } else {
      here.template collect<Collected>([](uint32_t, const Collected&) {});
    }
    return {};
  }
};

template <class Posted, class Collected>
void load_app() {
  const Adapter<Mailing<Posted, Collected>> app("app", "");
}

TEST(Adapter, RefusesAnAppThatReadsItsMailAsWhatItIsNot) {
  const auto says = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT((load_app<int, float>), says("posts, but never collects, values of type int32"));
  EXPECT_THAT((load_app<ByKey, int>), says("calls send() but never receive()"));
  EXPECT_THAT((load_app<int, ByKey>), says("receive() reads only what send() was given"));
  EXPECT_NO_THROW((load_app<std::tuple<int>, Sound::State>()));
}

TEST(Archive, LoadsAValueFromBeforeItsTypeGainedAnOptional) {
  Box<std::pair<char, std::optional<int>>> box;
  box.value.second = 1;
  box.load("x");
  EXPECT_EQ(box.value.first, 'x');
  EXPECT_EQ(box.value.second, std::nullopt);
}

}  // namespace
}  // namespace bsp::detail
