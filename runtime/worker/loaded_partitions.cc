#include "runtime/worker/loaded_partitions.h"

#include <utility>

namespace bsp::runtime {

LoadedPartitions::LoadedPartitions(const LoadedApp& app)
    : app_(app),
      slots_(app.shape().partitions),
      spill_(app.environment().scratch),
      pager_(app.environment().memory / 12, app.environment().scratch) {}

io::PartitionReader& LoadedPartitions::reader(uint32_t partition) {
  auto& reader = slots_[partition].reader;
  const io::InputStorage storage(app_.environment().storage, app_.environment().tables);
  if (!reader) reader = std::make_unique<io::PartitionReader>(storage, app_.plan(), partition);
  return *reader;
}

std::string LoadedPartitions::survey(uint32_t partition, const proto::SurveyHints& hints) {
  Slot& slot = slots_[partition];
  std::string report = reader(partition).survey(hints);
  if (slot.is_loaded || !charge(slot, slot.reader->bytes_held())) slot.reader->release();
  return report;
}

detail::ValuePtr LoadedPartitions::read(uint32_t partition, Telemetry* telemetry) {
  detail::PartitionInput input;
  if (app_.shape().has_input) {
    reader(partition);
    input = std::exchange(slots_[partition].reader, nullptr)->finalise(app_.layout());
  }
  if (!app_.plan().has_validation()) input.validation = empty_table(app_.schema());
  if (app_.sampler())
    std::tie(input.table, input.validation) = app_.sampler()->take(input.table, input.validation);
  Context context = app_.context(0, partition, telemetry);
  return app_.app().load(std::move(input), context);
}

void LoadedPartitions::observe(uint32_t partition) {
  Slot& slot = slots_[partition];
  if (slot.is_observed) return;
  slot.telemetry.clear();
  slot.telemetry.set_partition(partition);
  slot.observers = app_.app().observers(detail::Side::kWorker);
  Context context = app_.context(0, partition, &slot.telemetry);
  if (slot.observers) slot.observers->notify(detail::Moment::kBeforeJob, nullptr, context);
  slot.is_observed = true;
}

void LoadedPartitions::load(uint32_t partition) {
  Slot& slot = slots_[partition];
  if (slot.is_loaded) return;
  observe(partition);
  // Data that cannot be stored cannot be measured either, so the size of its input is charged.
  const bool storable = app_.traits().data_is_storable;
  detail::ValuePtr data = read(partition, slot.has_load_telemetry ? nullptr : &slot.telemetry);
  if (charge(slot, storable ? encoded_size(*data) : app_.plan().bytes() / slots_.size()) ||
      pager_.page_out(*data, slot.paged)) {
    slot.data = std::move(data);
  } else if (storable) {
    spill(slot, *data);
    bytes_spilled_ += slot.spilled->size;
  }
  slot.is_loaded = slot.has_load_telemetry = true;
}

const detail::Value& LoadedPartitions::data(uint32_t partition, ReadBuffer& read_buffer) {
  load(partition);
  const Slot& slot = slots_[partition];
  if (slot.data) return *slot.data;
  if (slot.spilled) {
    if (!read_buffer.data) read_buffer.data = app_.app().make(detail::App::Kind::kData);
    read_buffer.data->load(spill_.read(*slot.spilled, read_buffer.bytes));
  } else {
    read_buffer.data = nullptr;
    read_buffer.data = read(partition, nullptr);
  }
  return *read_buffer.data;
}

void LoadedPartitions::end_use(uint32_t partition) {
  Slot& slot = slots_[partition];
  if (slot.paged > 0) pager_.page_out(*slot.data, slot.paged);
}

void LoadedPartitions::spill_if_large(uint32_t partition) {
  constexpr uint64_t kMinBytes = 256 << 10;  // A small job needs no scratch disk.
  Slot& slot = slots_[partition];
  if (std::exchange(slot.was_offered_to_spill, true) || slot.charged < kMinBytes) return;
  try {
    spill(slot, *slot.data);
  } catch (const Error&) {
    return;  // It is within the budget where it is.
  }
  slot.data = nullptr;
  charge(slot, 0);
}

void LoadedPartitions::spill(Slot& slot, const detail::Value& data) {
  std::string bytes;
  encode(data, bytes);
  slot.spilled = spill_.append(bytes);
}

void LoadedPartitions::unload(uint32_t partition) {
  Slot& slot = slots_[partition];
  charge(slot, 0);
  pager_.release(slot.paged);
  if (const auto spilled = std::exchange(slot.spilled, std::nullopt)) spill_.release(*spilled);
  slot.reader = nullptr;
  slot.data = nullptr;
  slot.is_loaded = false;
}

void LoadedPartitions::drop(uint32_t partition) {
  unload(partition);
  slots_[partition] = {};
}

}  // namespace bsp::runtime
