#include "io/base/spill.h"

#include <fcntl.h>

namespace bsp::io {

void throw_spill_error(const Error& cause) {
  throw Error(cause.status(),
              "spilling failed: {}; make room, name another --scratch or raise --memory",
              cause.what());
}

SpillFile::Extent SpillFile::append(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  const Extent extent{take_place(bytes.size()), bytes.size()};
  try {
    if (!file_) file_ = make_nameless_file(folder_);
    file_.write_at(extent.offset, bytes);
  } catch (const Error& error) {
    throw_spill_error(error);
  }
  written_ += bytes.size();
  return extent;
}

uint64_t SpillFile::take_place(uint64_t size) {
  const auto gap = gaps_by_size_.lower_bound({size, 0});
  if (gap == gaps_by_size_.end()) return std::exchange(end_, end_ + size);
  const auto [room, offset] = *gap;
  remove_gap(offset, room);
  if (room > size) add_gap(offset + size, room - size);
  return offset;
}

void SpillFile::add_gap(uint64_t offset, uint64_t size) {
  gaps_.emplace(offset, size);
  gaps_by_size_.emplace(size, offset);
}

void SpillFile::remove_gap(uint64_t offset, uint64_t size) {
  gaps_.erase(offset);
  gaps_by_size_.erase({size, offset});
}

std::string_view SpillFile::read(Extent extent, std::string& buffer) const {
  if (buffer.size() < extent.size) buffer.resize(extent.size);
  BSP_CHECK(file_.read_at(extent.offset, {buffer.data(), extent.size}) == extent.size);
  return {buffer.data(), extent.size};
}

// Only whole blocks are freed, so the hole takes in the gaps on both sides.
void SpillFile::release(Extent extent) {
  if (extent.size == 0) return;
  const std::lock_guard lock(mutex_);
  uint64_t begin = extent.offset;
  uint64_t end = extent.offset + extent.size;
  if (const auto next = gaps_.find(end); next != gaps_.end()) {
    end += next->second;
    remove_gap(next->first, next->second);
  }
  if (auto before = gaps_.lower_bound(begin); before != gaps_.begin()) {
    const auto [offset, size] = *--before;
    if (offset + size == begin) remove_gap(begin = offset, size);
  }
  add_gap(begin, end - begin);
  ::fallocate(file_.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, begin, end - begin);
}

void SpillFile::rewind() {
  const std::lock_guard lock(mutex_);
  end_ = 0;
  gaps_.clear();
  gaps_by_size_.clear();
}

uint64_t SpillFile::take_bytes_written() {
  const std::lock_guard lock(mutex_);
  return std::exchange(written_, 0);
}

void SpillList::put(size_t key, std::string_view bytes) {
  Entry& entry = entries_[key];
  if (bytes.size() > entry.memory.capacity()) {
    reserved_ -= entry.memory.capacity() - std::string().capacity();
    std::string().swap(entry.memory);
    if (reserved_ + bytes.size() <= budget_) entry.memory.reserve(bytes.size());
    reserved_ += entry.memory.capacity() - std::string().capacity();
  }
  entry.on_disk = bytes.size() > entry.memory.capacity();
  if (entry.on_disk) {
    entry.extent = file_.append(bytes);
  } else {
    entry.memory.assign(bytes);
  }
  entry.generation = generation_;
}

std::optional<std::string_view> SpillList::get(size_t key) {
  const Entry& entry = entries_[key];
  if (entry.generation != generation_) return std::nullopt;
  return entry.on_disk ? file_.read(entry.extent, read_buffer_) : entry.memory;
}

void SpillList::clear() {
  ++generation_;
  file_.rewind();
}

SpillStore::Item::~Item() {
  shared_->budget.charge(charged_, 0);
  if (spilled_) shared_->file.release(*spilled_);
}

SpillStore::Handle SpillStore::keep(std::string bytes) {
  auto item = std::make_shared<Item>(shared_);
  if (!shared_->budget.charge(item->charged_, bytes.size())) return spill(bytes);
  item->bytes_ = std::move(bytes);
  return item;
}

SpillStore::Handle SpillStore::spill(std::string_view bytes) {
  auto item = std::make_shared<Item>(shared_);
  if (!bytes.empty()) item->spilled_ = shared_->file.append(bytes);
  return item;
}

}  // namespace bsp::io
