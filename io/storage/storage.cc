#include "io/storage/storage.h"

namespace bsp::io {

std::optional<std::string> Storage::read_all(const std::string& path) {
  const auto file = open(path);
  if (!file) return std::nullopt;
  std::string bytes(file->info().size, '\0');
  bytes.resize(file->read(0, bytes));
  return bytes;
}

void Storage::write_all(const std::string& path, std::string_view bytes) {
  const auto file = create(path);
  file->append(bytes);
  file->sync();
}

}  // namespace bsp::io
