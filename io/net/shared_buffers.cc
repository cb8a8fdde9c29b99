#include "io/net/shared_buffers.h"

#include <algorithm>

namespace bsp::io {
namespace {

constexpr size_t kMappingsKept = 3;

}  // namespace

void SharedBuffers::abandon() {
  for (const Payload& shared : unreleased_) shared.buffer()->retire();
  unreleased_.clear();
}

void SharedBuffers::write(std::string_view header, const Payload& payload) {
  if (!ring_.is_open() || payload.buffer() == nullptr || !payload.buffer()->file() ||
      payload.size() < kMinSharedBytes) {
    return send(Tag::kInline, header, payload);
  }
  const SharedFile file = SharedFile::of(*payload.buffer());
  unreleased_.push_back(payload);
  send(Tag::kShared, header, nullptr, file.bytes());
}

void SharedBuffers::send(Tag tag, std::string_view header, const Payload& payload,
                         std::string_view file) {
  header_.assign(header).append(file) += static_cast<char>(tag);
  Stage::write(header_, payload);
}

void SharedBuffers::read(std::string_view header, const Payload& payload) {
  switch (take_tag<Tag>(header)) {
    case Tag::kInline:
      return Stage::read(header, payload);
    case Tag::kShared: {
      const Payload borrowed = borrow(SharedFile::take_from(header));
      return Stage::read(header, borrowed);
    }
    case Tag::kReleased:
      return on_released(SharedFile::take_from(header));
  }
  throw ProtocolError("a header has an unknown tag");
}

std::shared_ptr<Mapping> SharedBuffers::map(const SharedFile& file) {
  const auto kept =
      std::ranges::find(mappings_, file.name, [](const auto& each) { return each->file().name; });
  if (kept != mappings_.end() && (*kept)->file().size >= file.size) return *kept;
  if (kept != mappings_.end()) mappings_.erase(kept);
  if (mappings_.size() == kMappingsKept) mappings_.erase(mappings_.begin());
  auto mapping = std::make_shared<Mapping>(file, /*writable=*/false);
  if (mapping->data() == nullptr) throw ProtocolError("a shared buffer is gone");
  if (receive_buffers_->keep_mapped(file.size)) {
    mappings_.emplace_back(mapping.get(),
                           [mapping, receive_buffers = receive_buffers_](Mapping* each) {
                             receive_buffers->unmapped(each->file().size);
                           });
  }
  return mapping;
}

Payload SharedBuffers::borrow(const SharedFile& file) {
  const std::shared_ptr<Mapping> mapping = map(file);
  auto release = lifetime_.guard([this, file] { send(Tag::kReleased, {}, nullptr, file.bytes()); });
  const std::shared_ptr<const char> shared(mapping->data(),
                                           [mapping, release](const char*) mutable { release(); });
  const std::string_view bytes(mapping->data(), file.size);
  const bool is_kept = std::ranges::find(mappings_, mapping) != mappings_.end();
  return is_kept ? Payload(bytes, shared) : Payload::briefly_mapped(bytes, shared);
}

void SharedBuffers::on_released(const SharedFile& file) {
  const auto shared = std::ranges::find(
      unreleased_, file.name.data(),
      [](const Payload& each) -> const std::string& { return each.buffer()->file().path(); });
  if (shared == unreleased_.end()) throw ProtocolError("a released buffer was never shared");
  unreleased_.erase(shared);
  if (unreleased_.empty()) all_released_();
}

}  // namespace bsp::io
