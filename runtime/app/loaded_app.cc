#include "runtime/app/loaded_app.h"

#include <sys/resource.h>

#include "io/base/checksum.h"
#include "runtime/app/large_arrays.h"
#include "runtime/model/stored_model.h"

namespace bsp::runtime {
namespace {

template <class Take>
void save_with(const detail::Value& value, Take take) {
  struct Sink final : detail::Writer {
    explicit Sink(Take& to) : take(to) {}
    void write(const void* bytes, size_t size) override {
      take({static_cast<const char*>(bytes), size});
    }
    Take& take;
  } sink(take);
  value.save(sink);
}

Column column_of(const proto::Column& column) {
  return {
      .name = column.name(),
      .type = column.type() == proto::Column::TEXT ? Column::Type::kText : Column::Type::kNumber,
      .role = column.role() == proto::Column::LABEL    ? Column::Role::kLabel
              : column.role() == proto::Column::WEIGHT ? Column::Role::kWeight
                                                       : Column::Role::kFeature,
      .count = column.count(),
      .missing = column.missing(),
      .min = column.min(),
      .max = column.max(),
      .mean = column.mean(),
      .stddev = column.stddev(),
      .categories = {column.categories().begin(), column.categories().end()},
      .values = {column.values().begin(), column.values().end()},
      .too_many_values = column.too_many_values(),
      .time = column.has_part()                         ? Column::Time::kPart
              : column.notation() == proto::NUMBERS     ? Column::Time::kNone
              : column.notation() == proto::TIME_OF_DAY ? Column::Time::kTimeOfDay
                                                        : Column::Time::kDate};
}

}  // namespace

LoadedApp::LoadedApp(Plugin plugin, const coord::JobSpec& job_spec, JobEnvironment environment,
                     SweepFactory make_sweep)
    : plugin_(std::move(plugin)),
      spec_(job_spec.spec),
      environment_(std::move(environment)),
      plan_(coord::parse<proto::InputPlan>(job_spec.input_plan)),
      // The rest is for the partitions being parsed, the answers and the caches beside the data.
      budget_(environment_.memory / 3 * 2),
      spilled_caches_(environment_.scratch) {
  if (plan_.models_size() > 0)
    supply_model(plugin_, plan_, environment_.storage, environment_.memory);
  if (spec_.parameters().has_sweep()) sweep_ = make_sweep(plugin_, *this);
  traits_ = app().traits();
}

void LoadedApp::adopt_layout(std::string_view bytes) {
  layout_ = coord::parse<proto::Layout>(std::string(bytes));
  schema_ = {layout_.rows(), {}, layout_.sparse(), layout_.sparse_features(), layout_.index_base()};
  schema_.validation_rows = layout_.validation().rows();
  schema_.carried.assign(layout_.carried().begin(), layout_.carried().end());
  for (const proto::Column& column : layout_.columns())
    schema_.columns.push_back(column_of(column));
  const proto::JobParameters& parameters = spec_.parameters();
  if (sweep_) {
    sweep_->adopt_layout();
  } else if (parameters.has_sample()) {
    sampler_.emplace(parameters.sample(), parameters.seed(), schema_, traits_.takes_validation);
    sampler_->describe(schema_);
  }
}

coord::JobShape LoadedApp::shape() const {
  return {spec_.parameters().partitions(), traits_.input != Input::kNone, traits_.combines,
          traits_.writes_parts || traits_.observes_workers, traits_.is_stateful};
}

Context LoadedApp::context(uint64_t step, uint32_t partition,
                           detail::TelemetrySink* telemetry) const {
  const proto::JobParameters& parameters = spec_.parameters();
  Context context{schema_, parameters.seed(), parameters.partitions(), parameters.step_limit(),
                  step,    partition};
  context.telemetry = telemetry;
  context.store_backend = environment_.store;
  return context;
}

void LoadedApp::audit(const detail::Value& value, uint64_t step,
                      std::optional<uint32_t> partition) const {
  if (!spec_.settings().audit()) return;
  environment_.events.emit(event::Audit{step, checksum_of(value), partition});
}

void encode(const detail::Value& value, io::Buffer& bytes, uint32_t threads) {
  save_with(value, [&bytes, threads](std::string_view piece) {
    copy_bytes(piece, bytes.extend(piece.size()), threads);
  });
}

void encode(const detail::Value& value, std::string& bytes) {
  bytes.reserve(bytes.size() + encoded_size(value));
  save_with(value, [&bytes](std::string_view piece) { bytes += piece; });
}

uint64_t encoded_size(const detail::Value& value) {
  uint64_t size = 0;
  save_with(value, [&size](std::string_view piece) { size += piece.size(); });
  return size;
}

uint64_t checksum_of(const detail::Value& value) {
  uint64_t sum = 0;
  save_with(value, [&sum](std::string_view bytes) { sum = io::checksum(bytes, sum); });
  return sum;
}

proto::Usage usage_with(uint64_t spilled_bytes) {
  rusage self{};
  getrusage(RUSAGE_SELF, &self);
  proto::Usage usage;
  usage.set_rss_bytes(static_cast<uint64_t>(self.ru_maxrss) * 1024);
  usage.set_spilled_bytes(spilled_bytes);
  return usage;
}

}  // namespace bsp::runtime
