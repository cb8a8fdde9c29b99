#include "runtime/worker/loaded_shards.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/base/checksum.h"

namespace bsp::runtime {
namespace {

using Stored = proto::ShardFile::Section;

// Measuring a value can cost as much as a pass over it.
constexpr uint64_t kStepsBetweenMeasures = 8;

// Copies a value in pieces, so that it is never in memory twice beyond the spill store's budget.
class SectionWriter final : public detail::Writer {
 public:
  SectionWriter(io::SpillStore& spill_store, Section& section, uint64_t expected)
      : spill_store_(spill_store), section_(section), expected_(expected) {}

  void write(const void* start, size_t size) override {
    for (std::string_view rest(static_cast<const char*>(start), size); !rest.empty();) {
      if (piece_.empty()) piece_.reserve(std::min(kPieceBytes, expected_));
      const std::string_view some = rest.substr(0, kPieceBytes - piece_.size());
      piece_ += some;
      rest.remove_prefix(some.size());
      if (piece_.size() == kPieceBytes) flush();
    }
  }

  void flush() {
    sum_.add(piece_);
    section_.checksum = sum_.value();
    section_.size += piece_.size();
    expected_ -= std::min<uint64_t>(expected_, piece_.size());
    section_.pieces.push_back(spill_store_.keep(std::exchange(piece_, {})));
  }

 private:
  static constexpr uint64_t kPieceBytes = 1 << 20;

  io::SpillStore& spill_store_;
  Section& section_;
  uint64_t expected_;
  std::string piece_;
  io::RunningChecksum sum_;
};

}  // namespace

// Half of what the input and the values leave of the memory is for letters and copies.
LoadedShards::LoadedShards(const LoadedApp& app, LoadedPartitions& input)
    : app_(app),
      input_(input),
      folder_(app.environment().storage, app.spec().checkpoints()),
      spill_store_(app.environment().memory / 6, app.environment().scratch),
      slots_(app.shape().partitions) {}

void LoadedShards::restart(const proto::PartitionMap& map, const coord::PartitionSet& ours) {
  *std::exchange(is_abandoned_, std::make_shared<std::atomic<bool>>()) = true;
  is_checkpoint_damaged_ = false;
  unsaved_bytes_ = 0;
  std::vector<Slot> before = std::exchange(slots_, std::vector<Slot>(slots_.size()));
  for (const SectionPtr& section : sections_of(map.files(), ours)) {
    Slot& slot = slots_[section->partition];
    if (section->kind == Stored::MAIL) {
      slot.saved_letters = section;
      continue;
    }
    const auto which = section->kind == Stored::BASE ? &Slot::base : &Slot::shard;
    // What has not changed since need not be read again.
    ShardValue& held = before[section->partition].*which;
    if (held.saved && held.saved->size == section->size &&
        held.saved->checksum == section->checksum)
      std::swap(slot.*which, held);
    (slot.*which).saved = section;
    (slot.*which).bytes = section->size;
  }
  for (Slot& slot : before) {
    for (ShardValue* part : {&slot.shard, &slot.base}) {
      input_.budget().charge(part->charged, 0);
      input_.pager().release(part->paged);
    }
  }
}

void LoadedShards::deliver(std::vector<coord::Letter> letters) {
  for (coord::Letter& letter : letters) slots_.at(letter.to).inbox.push_back(std::move(letter));
  const auto order = [](const coord::Letter& letter) {
    return std::pair(letter.from, letter.batch);
  };
  for (Slot& slot : slots_) std::ranges::sort(slot.inbox, {}, order);
}

void LoadedShards::join_pieces(std::vector<coord::Letter>& letters) {
  for (size_t first = 0; first + 1 < letters.size(); ++first) {
    size_t end = first;
    uint64_t size = 0;
    for (; end < letters.size() && letters[end].from == letters[first].from; ++end)
      size += letters[end].bytes->size();
    if (end == first + 1) continue;
    std::string whole;
    std::string buffer;
    whole.reserve(size);
    for (size_t i = first; i < end; ++i)
      whole += std::exchange(letters[i].bytes, nullptr)->read(buffer);
    letters[first].bytes = spill_store_.keep(std::move(whole));
    letters.erase(letters.begin() + first + 1, letters.begin() + end);
  }
}

bool LoadedShards::take_outgoing(uint32_t partition, std::vector<coord::Letter>& letters) {
  Slot& slot = slots_[partition];
  std::ranges::move(slot.outbox, std::back_inserter(letters));
  slot.outbox.clear();
  return std::exchange(slot.has_voted, false);
}

void LoadedShards::copy(uint32_t partition) {
  Slot& slot = slots_[partition];
  for (auto [part, kind] : {std::pair(&slot.shard, Stored::SHARD), {&slot.base, Stored::BASE}}) {
    if (!part->saved && (part->value || part->spilled))
      part->saved = copy_of(*part, partition, kind);
  }
  if (!slot.inbox.empty()) {
    slot.saved_letters = std::make_shared<Section>(Section{partition, Stored::MAIL});
    slot.saved_letters->letters = slot.inbox;
  }
  set_unsaved(slot, 0);
}

SectionPtr LoadedShards::copy_of(ShardValue& part, uint32_t partition, Section::Kind kind) {
  auto section = std::make_shared<Section>(Section{partition, kind});
  if (!part.value) {
    std::string buffer;
    section->size = part.spilled->size();
    section->checksum = io::checksum(part.spilled->read(buffer));
    section->pieces = {part.spilled};
    return section;
  }
  SectionWriter writer(spill_store_, *section, part.bytes);
  part.value->save(writer);
  writer.flush();
  if (part.paged > 0) input_.pager().page_out(*part.value, part.paged);
  return section;
}

std::function<coord::ShardFiles()> LoadedShards::make_checkpoint_writer(const std::string& stem) {
  std::vector<SectionPtr> sections;
  for (Slot& slot : slots_) {
    for (SectionPtr section :
         {slot.shard.saved, slot.base.saved, std::exchange(slot.saved_letters, nullptr)}) {
      if (section) sections.push_back(std::move(section));
    }
  }
  return [folder = folder_, stem, sections, is_abandoned = is_abandoned_] {
    return call_app([&] { return folder.write(stem, sections, *is_abandoned); });
  };
}

std::string LoadedShards::read(const Section& section) {
  if (auto bytes = folder_.read(section)) return std::move(*bytes);
  is_checkpoint_damaged_ = true;
  throw Error(Status::kUnavailable, "{}/{} is damaged or gone", app_.spec().checkpoints(),
              section.file);
}

LoadedShards::Access::Access(LoadedShards& shards, uint32_t partition, const proto::Round& round)
    : shards_(shards),
      slot_(shards.slots_[partition]),
      partition_(partition),
      step_(round.step()),
      is_step_(round.phase() == proto::COMPUTE) {
  if (const SectionPtr saved = std::exchange(slot_.saved_letters, nullptr))
    slot_.inbox = unpack_letters(shards.read(*saved), partition, shards.spill_store_);
  shards.join_pieces(slot_.inbox);
}

const detail::Value& LoadedShards::Access::input() {
  if (input_ == nullptr) input_ = &shards_.input_.data(partition_, read_buffer_);
  return *input_;
}

void LoadedShards::Access::drop_input() {
  input_ = nullptr;
  shards_.input_.unload(partition_);
  read_buffer_ = {};
}

Letter LoadedShards::Access::letter(size_t index) {
  const coord::Letter& letter = slot_.inbox.at(index);
  return {letter.from, letter.bytes->read(buffer_)};
}

std::string& LoadedShards::Access::letter_to(uint32_t partition) {
  if (!is_step_) throw std::logic_error("write() cannot send");
  if (partition >= shards_.slots_.size())
    throw std::out_of_range(fmt::format("there is no partition {} to send to", partition));
  return outgoing_[partition];
}

detail::Value& LoadedShards::Access::use(ShardValue& part, detail::App::Kind kind, bool changes) {
  if (!part.value) {
    detail::ValuePtr value = shards_.app_.app().make(kind);
    if (std::string bytes; part.spilled) {
      value->load(part.spilled->read(bytes));
    } else if (part.saved) {
      value->load(shards_.read(*part.saved));
    }
    part.value = std::move(value);
  }
  // Whatever write() does to it must not outlast a rollback.
  if (changes) part.saved = nullptr;
  if (changes && is_step_) {
    has_changed_base_ |= &part == &slot_.base;
    part.spilled = nullptr;
  }
  return *part.value;
}

void LoadedShards::Access::end_use(ShardValue& part, bool measures) {
  if (!part.value) return;
  if (measures || part.charged == 0) part.bytes = encoded_size(*part.value);
  Pager& pager = shards_.input_.pager();
  if (shards_.input_.budget().charge(part.charged, part.bytes)) return pager.release(part.paged);
  if (pager.page_out(*part.value, part.paged)) return;
  if (!part.spilled) {
    std::string bytes;
    encode(*part.value, bytes);
    part.spilled = shards_.spill_store_.spill(bytes);
  }
  part.value = nullptr;
}

void LoadedShards::Access::end() {
  // The app may have caught the exception.
  if (shards_.is_checkpoint_damaged_) throw Error(Status::kUnavailable, "a checkpoint is damaged");
  slot_.inbox.clear();
  if (input_ != nullptr) shards_.input_.end_use(partition_);
  end_use(slot_.shard, step_ < kStepsBetweenMeasures || step_ % kStepsBetweenMeasures == 0);
  end_use(slot_.base, has_changed_base_);
  uint64_t unsaved = 0;
  for (const ShardValue* part : {&slot_.shard, &slot_.base})
    unsaved += part->saved ? 0 : part->bytes;
  for (auto& [to, bytes] : outgoing_) {
    unsaved += bytes.size();
    if (!bytes.empty())
      slot_.outbox.push_back({partition_, to, shards_.spill_store_.keep(std::move(bytes))});
  }
  shards_.set_unsaved(slot_, unsaved);
}

}  // namespace bsp::runtime
