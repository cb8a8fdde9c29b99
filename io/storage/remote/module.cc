#include <map>
#include <mutex>

#include "io/storage/object_store.h"
#include "io/storage/remote/http.h"
#include "io/storage/remote/stores.h"
#include "io/storage/remote_module.h"

namespace bsp::io {

Storage* bsp_storage_at(const std::string& url, std::chrono::microseconds timeout) {
  static std::mutex mutex;
  // Threads may still use them while the process exits.
  static auto& stores = *new std::map<std::string, std::unique_ptr<Storage>>;
  set_timeout(timeout);
  const Url place = Url::parse(url);
  const std::lock_guard lock(mutex);
  std::unique_ptr<Storage>& store = stores[place.scheme + ":" + place.authority];
  if (!store) {
    store = place.scheme == "s3" ? with_folders(make_s3_store(place)) : make_hdfs_storage(place);
  }
  return store.get();
}

}  // namespace bsp::io
