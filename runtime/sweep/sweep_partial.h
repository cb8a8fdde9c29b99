#pragma once

#include <optional>
#include <vector>

#include "runtime/sweep/plan.h"
#include "runtime/sweep/trial_error.h"
#include "runtime/telemetry/telemetry.h"

namespace bsp::runtime::sweep {

// What one slot's answer holds beside the app's Partial.
struct Envelope {
  struct Part {
    uint32_t partition = 0;
    uint64_t checksum = 0;
  };
  struct Head {
    std::optional<uint32_t> computed;  // The trial whose Partial this is.
    bool is_active = false;            // A stateful partition has sent a letter, or has not voted.
    std::optional<TrialError> error;   // The lowest partition's.
    std::vector<Part> parts;
  };

  void set_error(std::optional<TrialError> error);
  void add(const Envelope& next);
  // Reads an envelope, and returns the bytes of the Partial that follows it.
  std::string_view open(detail::Reader& in);

  Head head;
  Telemetry telemetry;
};

// A sweep's Partial. Its arrays are those of the first slot, then of the second, and so on.
// The members do what those of detail::App do.
class SweepPartial final : public detail::Value {
 public:
  struct TrialPartial {
    Envelope envelope;
    ValuePtr partial;
  };

  explicit SweepPartial(const Plan& plan);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;

  void clear();
  void combine(const SweepPartial& next);
  void combine_encoded(std::string_view next, SweepPartial& scratch);
  void load_head(std::string_view encoded, std::vector<std::string_view>& arrays);
  std::vector<std::string_view> arrays() const;
  std::vector<char*> resize_arrays(const std::vector<uint64_t>& bytes);
  void swap_arrays(SweepPartial& other);

  // For answers that were not combined: adds up the envelopes.
  void gather(detail::ResultSource& results);

  std::vector<TrialPartial> slots;

 private:
  template <class Combine>
  void merge(Envelope& into, const Envelope& next, const Combine& combine) const;

  const Plan& plan_;
};

// One slot's Partials, out of answers that were not combined.
class SlotResults final : public detail::ResultSource {
 public:
  SlotResults(detail::ResultSource& all, size_t slot) : all_(all), slot_(slot) {}

  uint32_t partitions() const override { return all_.partitions(); }
  std::optional<std::string_view> read(uint32_t partition) override;
  // Combines them along the same tree as the runtime.
  ValuePtr total(const detail::App& app) { return total_of({0, partitions()}, app); }

 private:
  ValuePtr total_of(coord::Range node, const detail::App& app);

  detail::ResultSource& all_;
  const size_t slot_;
  Envelope skipped_;
};

}  // namespace bsp::runtime::sweep
