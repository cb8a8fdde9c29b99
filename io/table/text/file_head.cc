#include "io/table/text/file_head.h"

#include <algorithm>
#include <future>
#include <map>

#include "io/table/columns/cells.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/columns/scan.h"
#include "io/table/plan/files.h"
#include "io/table/text/decoder.h"
#include "io/table/text/splitter.h"
#include "io/table/text/text_window.h"

namespace bsp::io {
namespace {

constexpr size_t kAmpleHeadBytes = 4 << 20;
// Enough for the ratio of text to file to be judged: bzip2 reads 900 kB of text at a time.
constexpr size_t kDecodedHeadBytes = 128 << 10;
constexpr size_t kBzip2HeadBytes = 1500 << 10;

void identify(FileReader& reader, const std::string& path, proto::InputFile& file) {
  char bytes[32];
  const std::string_view first(bytes, reader.read(0, bytes));
  if (file.size() == 0 && !first.empty()) refuse("{} is not a regular file", path);
  const auto compression = identify_file(first, path);
  if (compression != proto::InputFile::NONE) file.set_compression(compression);
}

void refuse_unless_text(std::string_view text, const proto::InputPlan& plan,
                        const std::string& path) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    refuse("{} is UTF-16 text; read it with --encoding UTF-16", path);
  }
  if (identify_file(text, path) != proto::InputFile::NONE) refuse("{} is compressed twice", path);
  if (!has_fields(plan.options().use())) return;
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  if (line.find('\0') != std::string_view::npos) {
    refuse("{} line 1 holds a NUL byte: the file is binary, or needs --encoding", path);
  }
}

}  // namespace

FileHead::FileHead(Storage& storage, const proto::InputPlan& plan, proto::InputFile& file,
                   size_t bytes, size_t lines, uint32_t skip_lines)
    : file_(&file), path_(path_of(plan, file)), padded_text_(kTextPadding, '\n') {
  std::unique_ptr<FileReader> reader = open_unchanged(storage, plan, file);
  identify(*reader, path_, file);
  file.clear_is_estimate();
  const bool wants_only_lines = bytes == 0;
  if (file.has_compression() || plan.has_encoding()) {
    const bool is_bzip2 = file.compression() == proto::InputFile::BZIP2;
    bytes = std::max(bytes, is_bzip2 ? kBzip2HeadBytes : kDecodedHeadBytes);
  }
  TextWindow window(std::move(reader), plan, file);
  window.start_at(0, bytes);
  window.extend();
  refuse_unless_text(window.lines(), plan, path_);
  if (window.lines().starts_with(kByteOrderMark)) window.consume(kByteOrderMark.size());
  for (; lines_before_ < skip_lines; ++lines_before_) {
    if (window.lines().empty() && !window.extend()) break;
    window.consume(next_line(window.lines(), 0));
  }
  offset_ = window.offset();
  size_t lines_held = 0;
  do {
    const std::string_view text = window.lines();
    uint32_t at = 0;
    for (; at < text.size() && lines_held < lines; at = next_line(text, at)) ++lines_held;
    padded_text_ += wants_only_lines ? text.substr(0, at) : text;
    window.consume(text.size());
    const size_t held = window.offset() - offset_;
    if (held >= bytes && (lines_held == lines || (held >= kAmpleHeadBytes && lines_held > 2)))
      break;
  } while (window.extend());
  is_whole_file_ =
      window.holds_last_line() && padded_text_.size() - kTextPadding == window.offset() - offset_;
  if (window.offset() == offset_ && !window.holds_last_line()) {
    refuse("{} line {}: the line is longer than the limit of {} MiB", path_, lines_before_ + 1,
           kMaxRecordBytes >> 20);
  }
  padded_text_.append(kTextPadding, '\n');
  window.measure(file);
  if (offset_ > 0) file.set_data_start(offset_);
  if (lines_before_ > 0) file.set_lines_before(lines_before_);
}

std::string_view FileHead::text() const {
  return std::string_view(padded_text_)
      .substr(kTextPadding, padded_text_.size() - 2 * kTextPadding);
}

Sample FileHead::split(const proto::Dialect& dialect, size_t max_rows) const {
  const std::string_view all = text();
  const Splitter splitter(dialect);
  const size_t max_cells = std::min(kMaxColumns + 1, all.size());
  std::vector<uint32_t> starts(Splitter::room(max_cells));
  std::string scratch;
  Sample rows;
  uint32_t lines_before = lines_before_;
  for (uint32_t at = 0; at < all.size() && rows.size() < max_rows;) {
    Record record = splitter.split(all, at, starts.data(), max_cells);
    const std::string_view line = all.substr(at, all.find_first_of("\r\n", at) - at);
    if (dialect.has_comment() && line.starts_with(dialect.comment())) {
      record = {.next = next_line(all, at)};
    } else if (record.flaw == Record::Flaw::kOpenQuote && !is_whole_file_ && at > 0) {
      break;
    } else {
      SampleRow row{{}, line, offset_ + at, lines_before, offset_ + record.next, record.lines};
      const CellRun cells{all, starts.data(), 1, splitter.gap(), record.cells};
      for (size_t i = 0; i < cells.count && record.flaw == Record::Flaw::kNone; ++i) {
        row.cells.emplace_back(unquote(cells[i], dialect.quotes(), scratch));
      }
      const bool is_empty =
          !row.cells.empty() && std::ranges::all_of(row.cells, &std::string::empty);
      if (!is_empty) rows.push_back(std::move(row));
    }
    lines_before += record.lines;
    at = record.next;
  }
  return rows;
}

size_t usual_width(const Sample& rows) {
  std::map<size_t, size_t> counts;
  for (const SampleRow& row : rows) {
    if (!row.cells.empty() && !row.starts_with_hash()) ++counts[row.cells.size()];
  }
  if (counts.empty()) return rows.empty() ? 0 : rows.back().cells.size();
  // Of two that are equally frequent, the wider.
  const auto rank = [](auto entry) { return std::pair(entry.second, entry.first); };
  return std::ranges::max_element(counts, {}, rank)->first;
}

// Prefers a file with two lines of text, since Spark writes parts that have only a header.
const FileHead& input_head(PlanContext& context) {
  constexpr size_t kBytes = 256 << 10;
  constexpr size_t kLines = 32;
  if (context.head) return *context.head;
  proto::InputPlan& plan = context.plan;
  size_t most_lines = 0;
  for (int index = 0; index < plan.files_size() && most_lines < 2; ++index) {
    FileHead head(context.storage.files, plan, *plan.mutable_files(index), kBytes, kLines,
                  context.flags.skip_lines());
    const size_t lines = head.split({}, 2).size();
    if (lines <= most_lines) continue;
    most_lines = lines;
    context.head = std::make_shared<FileHead>(std::move(head));
  }
  if (!context.head) refuse("the input has no rows: {}", plan.options().paths(0));
  return *context.head;
}

void for_each_first_line(PlanContext& context,
                         const std::function<void(proto::InputFile&, const FileHead&)>& visit) {
  // More threads than cores, as those on remote storage mostly wait.
  constexpr int kThreads = 16;
  constexpr int kMaxFilesPerThread = 32;
  proto::InputPlan& plan = context.plan;
  const uint32_t skip_lines = context.flags.skip_lines();
  const auto read_tops = [&](int from, int to) {
    std::vector<FileHead> tops;
    for (int index = from; index < to; ++index) {
      tops.emplace_back(context.storage.files, plan, *plan.mutable_files(index), 0, 1, skip_lines);
    }
    return tops;
  };
  const int files = plan.files_size();
  const int each = std::clamp(files / kThreads, 1, kMaxFilesPerThread);
  for (int next = 0; next < files;) {
    std::vector<std::future<std::vector<FileHead>>> reads;
    for (int from = next; from < files && reads.size() < kThreads; from += each) {
      const auto policy = reads.empty() ? std::launch::deferred : std::launch::async;
      reads.push_back(std::async(policy, read_tops, from, std::min(from + each, files)));
    }
    // No visit starts before all reads have ended, since it may change the plan.
    for (const auto& read : reads) read.wait();
    for (auto& read : reads) {
      for (const FileHead& top : read.get()) visit(*plan.mutable_files(next++), top);
    }
  }
}

}  // namespace bsp::io
