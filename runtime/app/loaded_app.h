#pragma once

#include <string>
#include <string_view>

#include "bsp/memory_table.h"
#include "coordinator/control/stored.h"
#include "coordinator/events/event.h"
#include "coordinator/protocol/app.h"
#include "io/base/spill.h"
#include "proto/input.pb.h"
#include "runtime/app/row_sampler.h"
#include "runtime/plugin/plugin.h"
#include "runtime/telemetry/report_page.h"

namespace bsp::runtime {

class LoadedApp;

// Many trials of one app, presented as one app. runtime/sweep implements it.
class Sweep : public detail::App {
 public:
  struct File {
    std::string trial;
    std::string name;
    uint64_t checksum;  // By which TrialFiles has it.
  };

  // Called after LoadedApp::adopt_layout() has made the schema.
  virtual void adopt_layout() = 0;
  // Enters the trials that have started or ended since the last call.
  virtual void tell(detail::Value& state, proto::StepNote& note) const = 0;
  // For these two, see MasterApp.
  virtual bool skip_crashing_work(detail::Value& state, coord::Failure& failure) const = 0;
  virtual bool referenced_files_exist(const detail::Value& state) const = 0;
  virtual std::vector<File> files(const detail::Value& state) const = 0;
};

using SweepFactory = std::unique_ptr<Sweep> (*)(Plugin& plugin, const LoadedApp& job);

// The resources of the process that runs an app.
struct JobEnvironment {
  io::Storage& storage;
  coord::EventSink& events;
  std::string process_id;
  uint64_t memory;
  std::string scratch;
  uint32_t cores = 1;
  detail::StoreBackend* store = nullptr;
  ReportPage::Factory make_page = nullptr;  // Null: no report.html.
  const MemoryTables* tables = nullptr;     // Inputs that are not files.
};

// An app with its job and its input: what a master's and a worker's side have in common.
class LoadedApp {
 public:
  LoadedApp(Plugin plugin, const coord::JobSpec& job_spec, JobEnvironment environment,
            SweepFactory make_sweep);

  void adopt_layout(std::string_view bytes);

  // The plugin's app or, in a sweep, the sweep.
  const detail::App& app() const { return sweep_ ? *sweep_ : plugin_.app(); }
  const Sweep* sweep() const { return sweep_.get(); }
  const detail::Traits& traits() const { return traits_; }
  const proto::Spec& spec() const { return spec_; }
  const proto::InputPlan& plan() const { return plan_; }
  const proto::Layout& layout() const { return layout_; }
  const Schema& schema() const { return schema_; }
  const JobEnvironment& environment() const { return environment_; }
  // Set if the whole job is on one fold or bag. schema() then describes that sample.
  const std::optional<RowSampler>& sampler() const { return sampler_; }
  // The memory for a worker's partitions.
  io::Budget& budget() const { return budget_; }
  io::SpillFile& spilled_caches() const { return spilled_caches_; }

  coord::JobShape shape() const;
  Context context(uint64_t step, uint32_t partition = 0,
                  detail::TelemetrySink* telemetry = nullptr) const;
  // For `bsp-run check`: logs a checksum of the value.
  void audit(const detail::Value& value, uint64_t step, std::optional<uint32_t> partition) const;

 private:
  Plugin plugin_;
  proto::Spec spec_;
  JobEnvironment environment_;
  proto::InputPlan plan_;
  proto::Layout layout_;
  Schema schema_;
  std::optional<RowSampler> sampler_;
  mutable io::Budget budget_;
  mutable io::SpillFile spilled_caches_;
  std::unique_ptr<Sweep> sweep_;
  detail::Traits traits_;
};

// Appends the value's bytes.
void encode(const detail::Value& value, io::Buffer& bytes, uint32_t threads = 1);
void encode(const detail::Value& value, std::string& bytes);
uint64_t encoded_size(const detail::Value& value);
uint64_t checksum_of(const detail::Value& value);
proto::Usage usage_with(uint64_t spilled_bytes);

}  // namespace bsp::runtime
