#include "runtime/worker/shard_files.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "bsp/archive.h"
#include "io/base/checksum.h"

namespace bsp::runtime {
namespace {

using Stored = proto::ShardFile::Section;

constexpr size_t kWriteBytes = size_t{1} << 20;

// Appends to a file in few writes, without ever holding much.
class BufferedWriter {
 public:
  explicit BufferedWriter(io::FileWriter& file) : file_(file) {}

  void append(std::string_view bytes) {
    size_ += bytes.size();
    if (buffer_.size() + bytes.size() > kWriteBytes) flush();
    if (bytes.size() > kWriteBytes) return file_.append(bytes);
    buffer_ += bytes;
  }
  void flush() {
    if (!buffer_.empty()) file_.append(buffer_);
    buffer_.clear();
  }
  uint64_t size() const { return size_; }

 private:
  io::FileWriter& file_;
  std::string buffer_;
  uint64_t size_ = 0;
};

// Returns their checksum.
uint64_t pack_letters(const std::vector<coord::Letter>& letters, BufferedWriter& out) {
  io::RunningChecksum sum;
  const auto put = [&](std::string_view bytes) {
    sum.add(bytes);
    out.append(bytes);
  };
  std::string buffer;
  for (const coord::Letter& letter : letters) {
    const std::array<uint64_t, 2> head{letter.from, letter.bytes->size()};
    put({reinterpret_cast<const char*>(head.data()), sizeof head});
    put(letter.bytes->read(buffer));
  }
  return sum.value();
}

coord::ShardFiles describe(const std::vector<SectionPtr>& sections) {
  coord::ShardFiles files;
  std::map<std::string_view, proto::ShardFile*> by_name;
  for (const SectionPtr& section : sections) {
    proto::ShardFile*& file = by_name[section->file];
    if (file == nullptr) (file = files.Add())->set_name(section->file);
    Stored& stored = *file->add_sections();
    stored.set_partition(section->partition);
    stored.set_kind(section->kind);
    stored.set_offset(section->offset);
    stored.set_size(section->size);
    stored.set_checksum(section->checksum);
  }
  return files;
}

}  // namespace

std::vector<SectionPtr> sections_of(const coord::ShardFiles& files,
                                    const coord::PartitionSet& partitions) {
  std::vector<SectionPtr> sections;
  for (const proto::ShardFile& file : files) {
    for (const Stored& stored : file.sections()) {
      if (!partitions.contains(stored.partition())) continue;
      sections.push_back(
          std::make_shared<Section>(Section{stored.partition(), stored.kind(), stored.size(),
                                            stored.checksum(), file.name(), stored.offset()}));
    }
  }
  return sections;
}

std::optional<std::string> ShardFolder::read(const Section& section) const {
  const auto file = storage_.open(path_ + "/" + section.file);
  if (!file) return std::nullopt;
  std::string bytes(section.size, '\0');
  file->will_read(section.offset, section.offset + section.size);
  if (file->read(section.offset, bytes) != bytes.size() || io::checksum(bytes) != section.checksum)
    return std::nullopt;
  return bytes;
}

// A Base outlasts many checkpoints, so it shares no file with what does not.
coord::ShardFiles ShardFolder::write(const std::string& stem,
                                     const std::vector<SectionPtr>& sections,
                                     const std::atomic<bool>& is_abandoned) const {
  std::map<std::string, std::vector<Section*>> unwritten;
  for (const SectionPtr& section : sections) {
    if (section->file.empty())
      unwritten[stem + (section->kind == Stored::BASE ? "-bases" : "-shards")].push_back(&*section);
  }
  for (const auto& [name, file_sections] : unwritten) write_file(name, file_sections, is_abandoned);
  return describe(sections);
}

void ShardFolder::write_file(const std::string& name, const std::vector<Section*>& sections,
                             const std::atomic<bool>& is_abandoned) const {
  if (is_abandoned) return;
  const auto file = storage_.create(path_ + "/" + name);
  BufferedWriter out(*file);
  std::string buffer;
  for (Section* section : sections) {
    if (is_abandoned) return;
    section->file = name;
    section->offset = out.size();
    if (section->kind == Stored::MAIL) {
      section->checksum = pack_letters(std::exchange(section->letters, {}), out);
      section->size = out.size() - section->offset;
    } else {
      for (io::SpillStore::Handle& piece : section->pieces)
        out.append(std::exchange(piece, nullptr)->read(buffer));
    }
  }
  out.flush();
  file->sync();
}

bool ShardFolder::copy_to(const std::string& folder, const coord::ShardFiles& files) const {
  std::set<std::string> names;
  for (const proto::ShardFile& file : files) names.insert(file.name());
  // They may come from a folder that somebody has sent, and must not lead out of ours.
  const auto is_path = [](const std::string& name) {
    return !name.starts_with('e') || name.find('/') != std::string::npos;
  };
  if (std::ranges::any_of(names, is_path)) return false;
  const ShardFolder copy(storage_, folder);
  const bool is_whole =
      std::ranges::all_of(names,
                          [&](const std::string& name) { return copy_file(folder, name); }) &&
      std::ranges::all_of(
          sections_of(files, coord::PartitionSet({0, UINT32_MAX})),
          [&](const SectionPtr& section) { return copy.read(*section).has_value(); });
  if (is_whole) return true;
  for (const std::string& name : names) storage_.remove(folder + "/" + name);
  return false;
}

bool ShardFolder::copy_file(const std::string& folder, const std::string& name) const {
  const auto from = storage_.open(path_ + "/" + name);
  if (!from) return false;
  const auto to = storage_.create(folder + "/" + name);
  std::string buffer(8 * kWriteBytes, '\0');
  for (uint64_t offset = 0, size = buffer.size(); size == buffer.size(); offset += size) {
    size = from->read(offset, buffer);
    to->append({buffer.data(), size});
  }
  to->sync();
  return true;
}

std::vector<coord::Letter> unpack_letters(std::string_view bytes, uint32_t to,
                                          io::SpillStore& spill_store) {
  std::vector<coord::Letter> letters;
  for (detail::Reader in(bytes); !in.is_done();) {
    const auto from = static_cast<uint32_t>(detail::load_new<uint64_t>(in));
    letters.push_back({from, to, spill_store.keep(detail::load_new<std::string>(in))});
  }
  return letters;
}

}  // namespace bsp::runtime
