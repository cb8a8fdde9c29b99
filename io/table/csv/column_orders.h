// The files of one table may order its columns in different ways.
#pragma once

#include <map>
#include <vector>

#include "io/table/csv/header.h"

namespace bsp::io {

class ColumnOrders {
 public:
  // `names` are the first file's, and must be settled before any call.
  ColumnOrders(proto::InputPlan& plan, const Names& names) : plan_(plan), names_(names) {}

  void add_named_file(proto::InputFile& file, Names names);
  // One with rows, and no names for them.
  void add_bare_file(const proto::InputFile& file, const SampleRow& first);
  // Such a file takes the first file's order only if its words rule out every other one. The
  // fields' types must have been guessed.
  void check_bare_files() const;

 private:
  struct BareFile {
    const proto::InputFile* file = nullptr;
    std::vector<bool> words;  // Which cells of its first row are.
  };

  proto::InputPlan& plan_;
  const Names& names_;
  std::map<Names, uint32_t> orders_;
  std::vector<BareFile> bare_files_;
};

}  // namespace bsp::io
