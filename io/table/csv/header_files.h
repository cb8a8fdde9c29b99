// Column names that stand in a file of their own: that of --header, or a folder's .pig_header.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/table/csv/header.h"
#include "io/table/plan/source.h"

namespace bsp::io {

class HeaderFiles {
 public:
  HeaderFiles(const PlanContext& context, const HeaderFinder& finder)
      : storage_(context.storage),
        plan_(context.plan),
        finder_(finder),
        header_flag_(context.flags.text("header").value_or("")) {}

  // Nothing if no such file names this one's columns.
  const std::optional<Names>& names_for(const proto::InputFile& file);

 private:
  Names read(const std::string& path, const FileInfo& info) const;

  Storage& storage_;
  const proto::InputPlan& plan_;
  const HeaderFinder& finder_;
  const std::string header_flag_;
  std::map<uint32_t, std::optional<Names>> by_folder_;
  std::vector<std::optional<FileInfo>> pig_headers_;
};

}  // namespace bsp::io
