#include "coordinator/control/stored.h"

#include "io/base/checksum.h"

namespace bsp::coord {
namespace {

std::optional<BlobContents> verify(const proto::Blob& blob, std::string bytes) {
  if (bytes.size() != blob.size() || blob.head_size() > bytes.size()) return std::nullopt;
  std::string head = bytes.substr(0, blob.head_size());
  bytes.erase(0, head.size());
  if (describe_blob(head, bytes).checksum() != blob.checksum()) return std::nullopt;
  return BlobContents{std::move(head), io::Payload::of(std::move(bytes))};
}

}  // namespace

proto::Blob describe_blob(std::string_view head, std::string_view body) {
  proto::Blob blob;
  blob.set_format(kStoredFormat);
  blob.set_size(head.size() + body.size());
  blob.set_head_size(head.size());
  blob.set_checksum(io::checksum(body, io::checksum(head)));
  return blob;
}

proto::Blob store_blob(io::Storage& storage, const std::string& folder, const std::string& name,
                       std::string_view head, std::string_view body) {
  proto::Blob blob = describe_blob(head, body);
  if (blob.size() <= kChunkBytes) {
    blob.mutable_inline_bytes()->append(head).append(body);
    return blob;
  }
  const auto file = storage.create(folder + "/" + name);
  file->append(head);
  file->append(body);
  file->sync();
  blob.set_file(name);
  return blob;
}

std::optional<BlobContents> load_blob(io::Storage& storage, const std::string& folder,
                                      const proto::Blob& blob) {
  if (!blob.has_file()) return verify(blob, blob.inline_bytes());
  return verify(blob, storage.read_all(folder + "/" + blob.file()).value_or(""));
}

Task<std::optional<BlobContents>> read_blob(Znodes& run, io::Executor& pool, io::Storage& storage,
                                            std::string folder, proto::Blob blob) {
  check_format(blob.format(), "a commit of this job");
  if (blob.has_file()) {
    const auto contents = std::make_shared<std::optional<BlobContents>>();
    const io::Callback work = [contents, blob, &storage, folder] {
      *contents = load_blob(storage, folder, blob);
    };
    co_await offload(run.loop(), pool, work);
    co_return std::move(*contents);
  }
  std::string bytes = blob.inline_bytes();
  for (const std::string& chunk : blob.chunks()) {
    const Reply reply = co_await run.get("chunks/" + chunk);
    bytes += reply.data;
  }
  co_return verify(blob, std::move(bytes));
}

}  // namespace bsp::coord
