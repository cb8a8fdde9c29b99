#include "io/table/csv/header_files.h"

#include "io/storage/location.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/csv/sniff.h"
#include "io/table/plan/files.h"

namespace bsp::io {

constexpr char kPigHeader[] = ".pig_header";

const std::optional<Names>& HeaderFiles::names_for(const proto::InputFile& file) {
  const bool is_named = !header_flag_.empty() && header_flag_ != "yes" && header_flag_ != "no";
  const auto [entry, is_new] = by_folder_.try_emplace(is_named ? 0 : file.folder());
  if (!is_new || (!is_named && !header_flag_.empty())) return entry->second;
  if (!is_named && pig_headers_.empty())
    pig_headers_ = find_in_folders(storage_, plan_, kPigHeader);
  const std::string path =
      is_named ? absolute_location(header_flag_) : plan_.folders(file.folder()) + kPigHeader;
  const auto info = is_named ? storage_.stat(path) : pig_headers_[file.folder()];
  if (info && !info->is_folder) {
    entry->second = read(path, *info);
  } else if (is_named) {
    refuse("--header {}: there is no such file; the other values are yes and no", header_flag_);
  }
  return entry->second;
}

Names HeaderFiles::read(const std::string& path, const FileInfo& info) const {
  proto::InputPlan own;
  own.add_folders("");
  if (plan_.has_encoding()) own.set_encoding(plan_.encoding());
  proto::InputFile& file = *own.add_files();
  file.set_name(path);
  file.set_size(info.size);
  file.set_version(info.version);
  const FileHead head(storage_, own, file, 1 << 20, kTopLines, 0);
  proto::Dialect dialect;
  dialect.set_delimiter(plan_.dialect().delimiter());
  SampleRow all;  // The names may also stand one on a line, or between other delimiters.
  for (int attempt = 0; attempt < 2 && all.cells.size() != finder_.width(); ++attempt) {
    if (attempt == 1) dialect.set_delimiter(sniff_delimiter(head, dialect));
    all.cells.clear();
    for (const SampleRow& row : head.split(dialect, kMaxColumns + 1)) {
      all.cells.insert(all.cells.end(), row.cells.begin(), row.cells.end());
    }
  }
  if (all.cells.empty()) refuse("{} holds no column names", path);
  return finder_.names_in(all);
}

}  // namespace bsp::io
