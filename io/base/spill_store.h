#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/base/budget.h"
#include "io/base/spill.h"

namespace bsp::io {

// Byte strings that last while anybody holds them: in memory up to a budget, and past it on disk.
// Any thread may call.
class SpillStore {
  struct Shared {
    Shared(uint64_t bytes, std::string folder) : budget(bytes), file(std::move(folder)) {}
    Budget budget;
    SpillFile file;
  };

 public:
  class Item {
   public:
    explicit Item(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}
    Item(const Item&) = delete;
    ~Item();

    uint64_t size() const { return spilled_ ? spilled_->size : bytes_.size(); }
    // The view is into the item, or into `buffer`.
    std::string_view read(std::string& buffer) const {
      return spilled_ ? shared_->file.read(*spilled_, buffer) : bytes_;
    }

   private:
    friend class SpillStore;
    std::shared_ptr<Shared> shared_;
    std::string bytes_;
    uint64_t charged_ = 0;
    std::optional<SpillFile::Extent> spilled_;
  };
  using Handle = std::shared_ptr<const Item>;

  SpillStore(uint64_t budget, std::string folder)
      : shared_(std::make_shared<Shared>(budget, std::move(folder))) {}

  Handle keep(std::string bytes);
  // On disk, whatever shared there is.
  Handle spill(std::string_view bytes);
  uint64_t take_bytes_spilled() { return shared_->file.take_bytes_written(); }

 private:
  std::shared_ptr<Shared> shared_;
};

}  // namespace bsp::io
