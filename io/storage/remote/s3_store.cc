#include <curl/curl.h>
#include <fmt/core.h>

#include <thread>
#include <utility>

#include "io/storage/remote/ranged_reader.h"
#include "io/storage/remote/s3_client.h"
#include "io/storage/remote/stores.h"
#include "io/storage/remote_module.h"

namespace bsp::io {
namespace {

// A usual partition is one piece. A server may read a whole stored part for any range of it.
constexpr size_t kS3PieceBytes = size_t{9} << 20;
constexpr int kPermitSeconds = 3;
// With room for the clocks of the store's own machines to differ, and for it to do what it took on.
constexpr std::chrono::seconds kPermitSurelyVoid{2 * kPermitSeconds};

// Servers differ in where they put the quotes.
std::string bare(std::string tag) {
  std::erase(tag, '"');
  return tag;
}

std::string prefix_of(const std::string& folder) {
  const std::string key = Url::parse(folder).path;
  return key.empty() || key.ends_with('/') ? key : key + "/";
}

void add_page(pugi::xml_node page, const std::string& folder, std::vector<FileInfo>& files) {
  const bool is_escaped = std::string_view(page.child_value("EncodingType")) == "url";
  const size_t prefix = prefix_of(folder).size();
  const auto name_in = [&](const char* key) {
    const std::string path = is_escaped ? unescape(key) : key;
    return path.substr(std::min(prefix, path.size()));
  };
  for (const pugi::xml_node object : page.children("Contents")) {
    // A key that ends in a slash is how other tools mark a folder.
    std::string name = name_in(object.child_value("Key"));
    if (name.empty() || name.ends_with('/')) continue;
    files.push_back({std::move(name), false, object.child("Size").text().as_ullong(),
                     bare(object.child_value("ETag"))});
  }
  for (const pugi::xml_node group : page.children("CommonPrefixes")) {
    const std::string name = name_in(group.child_value("Prefix"));
    if (name.size() < 2) {
      refuse("{} holds keys with two slashes in a row; rename them", folder);
    }
    files.push_back({.name = name.substr(0, name.size() - 1), .is_folder = true});
  }
}

class S3Store final : public ObjectStore {
 public:
  explicit S3Store(std::string bucket) : bucket_(std::move(bucket)), client_(bucket_) {}

  std::optional<FileInfo> head(const std::string& path) override {
    if (Url::parse(path).path.empty()) return std::nullopt;
    const HttpReply reply = client_.call(look_at(path));
    if (!reply.ok()) return std::nullopt;
    return FileInfo{path.substr(path.rfind('/') + 1), false,
                    std::strtoull(reply.header("content-length").c_str(), nullptr, 10),
                    bare(reply.header("etag"))};
  }

  std::vector<FileInfo> list(const std::string& folder, Reach reach) override {
    constexpr char kRoot[] = "ListBucketResult";
    Fields query{{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", prefix_of(folder)}};
    if (reach == Reach::kChildren) query["delimiter"] = "/";
    if (reach == Reach::kAny) query["max-keys"] = "16";
    std::vector<FileInfo> files;
    while (reach != Reach::kAny || files.empty()) {
      const HttpReply reply = client_.call(
          {.verb = "list", .method = "GET", .url = folder, .query = query, .is_for_bucket = true});
      const pugi::xml_document document = parse_s3_reply(reply, kRoot, folder);
      const pugi::xml_node page = document.child(kRoot);
      add_page(page, folder, files);
      if (!page.child("IsTruncated").text().as_bool()) break;
      const std::string next = page.child_value("NextContinuationToken");
      if (next == std::exchange(query["continuation-token"], next) || next.empty())
        throw Error(Status::kUnavailable, "cannot list {}: the server gives no next page", folder);
    }
    return files;
  }

  std::unique_ptr<FileReader> read(const std::string& path, const FileInfo& seen) override {
    return read_in_ranges(seen, kS3PieceBytes, [=, this](uint64_t offset, std::span<char> into) {
      fetch(path, seen, offset, into);
    });
  }

  std::unique_ptr<FileWriter> write(const std::string& path) override {
    return make_s3_writer(client_, path);
  }

  bool copy(const std::string& from, const std::string& to) override {
    const auto object = head(from);
    if (!object) return false;
    const std::string source = "/" + bucket_ + "/" + escape_path(Url::parse(from).path);
    try {
      return client_
          .call({.verb = "write",
                 .method = "PUT",
                 .url = to,
                 .headers = {{"x-amz-copy-source", source}},
                 .expected = {404},
                 .result = "CopyObjectResult",
                 .bytes_to_process = object->size})
          .ok();
    } catch (const Error&) {
      // Not every server calls a missing source 404.
      if (head(from)) throw;
      return false;
    }
  }

  void erase(const std::string& path) override { client_.call(removal_of(path)); }

  void abandon_uploads(const std::string& folder) override {
    // This needs permissions of its own, and a job does well without them.
    const std::set<long> withheld{400, 403, 404, 501};
    const HttpReply reply = client_.call({.verb = "list the uploads in",
                                          .method = "GET",
                                          .url = folder,
                                          .query = {{"uploads", ""}, {"prefix", prefix_of(folder)}},
                                          .expected = withheld,
                                          .is_for_bucket = true});
    if (!reply.ok()) return;
    constexpr char kRoot[] = "ListMultipartUploadsResult";
    const pugi::xml_document document = parse_s3_reply(reply, kRoot, folder);
    for (const pugi::xml_node upload : document.child(kRoot).children("Upload")) {
      const std::string key = upload.child_value("Key");
      if (!key.starts_with(prefix_of(folder))) continue;
      S3Call abort = removal_of(fmt::format("s3://{}/{}", bucket_, key));
      abort.query = {{"uploadId", upload.child_value("UploadId")}};
      abort.expected = withheld;
      client_.call(abort);
    }
  }

  // The request is signed to expire, counting from the server's own time when it showed the permit.
  bool erase_by_permit(const std::string& path, const std::string& permit) override {
    bool is_permitted = false;
    insist("remove " + path, [&] {
      HttpReply seen = client_.attempt(look_at(permit));
      is_permitted = seen.ok();
      if (!is_permitted) return seen;
      S3Call removal = removal_of(path);
      removal.issued = curl_getdate(seen.header("date").c_str(), nullptr);
      removal.lifetime_seconds = kPermitSeconds;
      if (removal.issued <= 0) throw Refusal("the server does not tell its time");
      try {
        return client_.attempt(removal);
      } catch (const Refusal& refusal) {
        // Servers have no one answer for a request that has expired.
        throw Transient(refusal.what());
      } catch (const AccessDenied& denial) {
        throw Transient(denial.what());
      } catch (const Transient&) {
        outwait_permits();  // It may still be on its way.
        throw;
      }
    });
    return is_permitted;
  }

  void outwait_permits() override { std::this_thread::sleep_for(kPermitSurelyVoid); }

 private:
  static S3Call look_at(const std::string& path) {
    return {.verb = "examine", .method = "HEAD", .url = path, .expected = {404}};
  }

  static S3Call removal_of(const std::string& path) {
    return {.verb = "remove", .method = "DELETE", .url = path, .expected = {404}};
  }

  void fetch(const std::string& path, const FileInfo& seen, uint64_t offset, std::span<char> into) {
    const std::string range = fmt::format("{}-{}", offset, offset + into.size() - 1);
    const HttpReply reply = client_.call(
        {.verb = "read",
         .method = "GET",
         .url = path,
         .headers = {{"range", "bytes=" + range}, {"if-match", '"' + seen.version + '"'}},
         .expected = {404, 412, 416},
         .into = into});
    if (!reply.ok() || bare(reply.header("etag")) != seen.version) throw FileChanged(path);
    const bool is_that_range =
        reply.status == 206 ? reply.header("content-range").starts_with("bytes " + range + "/")
                            : offset == 0;
    if (!is_that_range || reply.filled != into.size())
      throw Error(Status::kUnavailable, "cannot read {}: the server sends another range", path);
  }

  std::string bucket_;
  S3Client client_;
};

}  // namespace

std::unique_ptr<ObjectStore> make_s3_store(const Url& bucket) {
  return std::make_unique<S3Store>(bucket.authority);
}

}  // namespace bsp::io
