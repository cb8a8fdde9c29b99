// The limits of the readers. docs/input.md states them for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bsp::io {

inline constexpr size_t kMaxRecordBytes = size_t{64} << 20;
inline constexpr size_t kMaxColumns = 100'000;
inline constexpr uint32_t kMaxFeatureIndex = (uint32_t{1} << 31) - 1;
inline constexpr size_t kMaxCategories = 100'000;  // In one column.
inline constexpr size_t kMaxCategoryBytes = size_t{8} << 20;
inline constexpr size_t kMaxLabelValues = 1000;
inline constexpr int kMaxListedLines = 50;  // Of one kind, in the summary.

}  // namespace bsp::io
