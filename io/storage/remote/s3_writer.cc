#include "io/storage/remote/s3_client.h"

#include <sstream>

#include "io/base/error.h"
#include "io/storage/location.h"

namespace bsp::io {
namespace {

constexpr size_t kPartBytes = size_t{16} << 20;
constexpr size_t kMostParts = 10'000;

class S3Writer final : public FileWriter {
 public:
  S3Writer(const S3Client& client, std::string url) : client_(client), url_(std::move(url)) {}

  void append(std::string_view bytes) override {
    size_ += bytes.size();
    if (size_ > kPartBytes * kMostParts) {
      refuse("{} would be larger than the limit of {} GiB", url_, kPartBytes * kMostParts >> 30);
    }
    const std::string_view filler = bytes.substr(0, kPartBytes - pending_.size());
    pending_ += filler;
    bytes.remove_prefix(filler.size());
    if (bytes.empty()) return;
    std::vector<std::string_view> parts{pending_};
    for (; bytes.size() > kPartBytes; bytes.remove_prefix(kPartBytes)) {
      parts.push_back(bytes.substr(0, kPartBytes));
    }
    upload(parts);
    pending_ = bytes;
  }

  void sync() override {
    if (tags_.empty()) {
      client_.call({.verb = "write", .method = "PUT", .url = url_, .body = pending_});
    } else {
      upload({pending_});
      complete();
    }
  }

 private:
  void upload(const std::vector<std::string_view>& parts) {
    if (upload_id_.empty()) {
      constexpr char kRoot[] = "InitiateMultipartUploadResult";
      const HttpReply reply = client_.call({"write", "POST", url_, {{"uploads", ""}}});
      upload_id_ = parse_s3_reply(reply, kRoot, url_).child(kRoot).child_value("UploadId");
    }
    const size_t first = tags_.size();
    tags_.resize(first + parts.size());
    for_each_file(url_, parts.size(), [&](size_t index) {
      const Fields query{{"partNumber", std::to_string(first + index + 1)},
                         {"uploadId", upload_id_}};
      const S3Call put{
          .verb = "write", .method = "PUT", .url = url_, .query = query, .body = parts[index]};
      tags_[first + index] = client_.call(put).header("etag");
    });
  }

  void complete() {
    pugi::xml_document document;
    pugi::xml_node root = document.append_child("CompleteMultipartUpload");
    for (size_t index = 0; index < tags_.size(); ++index) {
      pugi::xml_node part = root.append_child("Part");
      part.append_child("PartNumber").text() = index + 1;
      part.append_child("ETag").text() = tags_[index].c_str();
    }
    std::ostringstream text;
    document.save(text, "", pugi::format_raw);
    const HttpReply reply = client_.call({.verb = "write",
                                          .method = "POST",
                                          .url = url_,
                                          .query = {{"uploadId", upload_id_}},
                                          .expected = {404},
                                          .body = text.view(),
                                          .result = "CompleteMultipartUploadResult",
                                          .bytes_to_process = size_});
    if (reply.ok()) return;
    // The upload is unknown also if an earlier try has completed it, and that reply was lost.
    const HttpReply object =
        client_.call({.verb = "examine", .method = "HEAD", .url = url_, .expected = {404}});
    if (object.ok() && object.header("content-length") == std::to_string(size_)) return;
    throw Error(Status::kUnavailable, "cannot write {}: its upload is gone", url_);
  }

  const S3Client& client_;
  std::string url_;
  uint64_t size_ = 0;
  std::string pending_;  // Never empty once a part has gone.
  std::string upload_id_;
  std::vector<std::string> tags_;
};

}  // namespace

std::unique_ptr<FileWriter> make_s3_writer(const S3Client& client, std::string url) {
  return std::make_unique<S3Writer>(client, std::move(url));
}

}  // namespace bsp::io
