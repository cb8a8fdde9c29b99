#include "io/net/secret.h"

#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::io {

Secret Secret::read(const std::string& path) {
  constexpr size_t kShortest = 8;
  auto text = local_storage().read_all(path);
  if (!text) refuse("there is no secret file {}", path);
  text->erase(text->find_last_not_of(" \t\r\n") + 1);
  if (text->size() < kShortest)
    refuse("the secret in {} must have at least {} characters", path, kShortest);
  return Secret(*text);
}

}  // namespace bsp::io
