#include "io/base/spill_store.h"

namespace bsp::io {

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
