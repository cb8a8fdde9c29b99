// What planning works on.
#pragma once

#include <cstdint>
#include <memory>

#include "bsp/memory_table.h"
#include "io/storage/storage.h"
#include "io/table/plan/flags.h"
#include "proto/input.pb.h"

namespace bsp::io {

class FileHead;

// The version of the rules for reading delimited text. A job keeps its version, since its State
// depends on how the rows were read. Format 1 has no dates, formatted numbers, words such as N/A,
// footers or columns in folders' names, and it keeps pandas' index as a column.
inline constexpr uint32_t kPlanFormat = 2;

// Where the paths of an input are looked up: among the tables, and then in the files.
struct InputStorage {
  // NOLINTNEXTLINE(google-explicit-constructor): most callers have only files.
  InputStorage(Storage& storage, const MemoryTables* in_memory = nullptr)
      : files(storage), tables(in_memory) {}

  Storage& files;
  const MemoryTables* tables;
};

struct PlanContext {
  InputStorage storage;
  const ReaderFlags& flags;
  proto::InputPlan& plan;
  uint32_t plan_version = kPlanFormat;
  const proto::Layout* model = nullptr;        // Set if it dictates the columns.
  const proto::InputPlan* training = nullptr;  // Set for a validation input.
  std::shared_ptr<const FileHead> head;        // Cached, since several text formats look at it.
};

}  // namespace bsp::io
