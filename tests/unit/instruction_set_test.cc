#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "io/base/error.h"
#include "runtime/plan/planning.h"

namespace bsp::runtime {
namespace {

#if HWY_ARCH_X86_64

constexpr int64_t kHaswell = HWY_AVX2 | HWY_SSE4 | HWY_SSSE3 | HWY_EMU128 | HWY_SCALAR;
constexpr int64_t kSkylake = kHaswell | HWY_AVX3;
constexpr int64_t kIceLake = kSkylake | HWY_AVX3_DL;

class InstructionSet : public testing::Test {
 protected:
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    hwy::DisableTargets(0);
  }
};

TEST_F(InstructionSet, AJobGetsOnlyOneThatTheBuildHasCodeFor) {
  hwy::SetSupportedTargetsForTest(kIceLake);
  EXPECT_EQ(best_instruction_set(), HWY_AVX3);
}

TEST_F(InstructionSet, AStoredJobThatNamesAnotherGoesOnWithTheCodeThatItRan) {
  hwy::SetSupportedTargetsForTest(kSkylake);
  EXPECT_NO_THROW(pin_instruction_set(HWY_AVX3_DL));
  EXPECT_EQ(best_instruction_set(), HWY_AVX3);
  hwy::SetSupportedTargetsForTest(kHaswell);
  EXPECT_THROW(pin_instruction_set(HWY_AVX3_DL), Error);
}

#endif

}  // namespace
}  // namespace bsp::runtime
