#include "io/table/plan/source.h"

#include <algorithm>
#include <future>

#include "io/table/columns/messages.h"

namespace bsp::io {

// The build defines BSP_FORMATS as FORMAT(NAME) for each formats/NAME.cc.
#define FORMAT(name) Format name##_format();
BSP_FORMATS
#undef FORMAT

std::span<const Format> all_formats() {
  static const std::vector<Format> kFormats = [] {
#define FORMAT(name) name##_format(),
    std::vector<Format> formats = {BSP_FORMATS};
#undef FORMAT
    std::ranges::stable_sort(formats, {}, &Format::kind);
    return formats;
  }();
  return kFormats;
}

const Format& format_of(const proto::InputPlan& plan) {
  const auto found = std::ranges::find(all_formats(), plan.format(), &Format::name);
  BSP_CHECK(found != all_formats().end());
  return *found;
}

// The first file with two lines of text, or else with one: Spark writes parts with just a header.
const FileHead& PlanContext::head() {
  constexpr size_t kBytes = 256 << 10;
  constexpr size_t kLines = 32;
  if (head_) return *head_;
  size_t most_lines = 0;
  for (int index = 0; index < plan.files_size() && most_lines < 2; ++index) {
    FileHead head(storage, plan, *plan.mutable_files(index), kBytes, kLines, flags.skip_lines());
    const size_t lines = head.split({}, 2).size();
    if (lines <= most_lines) continue;
    most_lines = lines;
    head_ = std::move(head);
    head_file_ = index;
  }
  if (!head_) refuse("the input has no rows: {}", plan.options().paths(0));
  return *head_;
}

int PlanContext::head_file() {
  head();
  return head_file_;
}

void PlanContext::for_each_first_line(const std::function<void(int, const FileHead&)>& visit) {
  // More threads than cores, as those on remote storage mostly wait.
  constexpr int kThreads = 16;
  constexpr int kMostFilesPerThread = 32;
  const uint32_t skip_lines = flags.skip_lines();
  const auto read_tops = [&](int from, int to) {
    std::vector<FileHead> tops;
    for (int index = from; index < to; ++index) {
      tops.emplace_back(storage, plan, *plan.mutable_files(index), 0, 1, skip_lines);
    }
    return tops;
  };
  const int files = plan.files_size();
  const int each = std::clamp(files / kThreads, 1, kMostFilesPerThread);
  for (int next = 0; next < files;) {
    std::vector<std::future<std::vector<FileHead>>> reads;
    for (int from = next; from < files && reads.size() < kThreads; from += each) {
      const auto policy = reads.empty() ? std::launch::deferred : std::launch::async;
      reads.push_back(std::async(policy, read_tops, from, std::min(from + each, files)));
    }
    // No visit starts before all reads have ended, since it may change the plan.
    for (const auto& read : reads) read.wait();
    for (auto& read : reads) {
      for (const FileHead& top : read.get()) visit(next++, top);
    }
  }
}

}  // namespace bsp::io
