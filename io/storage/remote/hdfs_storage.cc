#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>
#include <random>

#include "io/storage/remote/ranged_reader.h"
#include "io/storage/remote/stores.h"
#include "io/storage/remote/web_hdfs.h"
#include "io/storage/remote_module.h"

namespace bsp::io {
namespace {

using Json = nlohmann::json;

// Each piece costs the name node three requests.
constexpr size_t kHdfsPieceBytes = size_t{9} << 20;
constexpr char kNotFound[] = "FileNotFoundException";
constexpr char kBelowAFile[] = "ParentNotDirectoryException";

// Runs `read` on the reply's JSON.
template <class Read>
auto decode(const HttpReply& reply, const std::string& path, Read read) {
  try {
    return read(Json::parse(reply.body));
  } catch (const Json::exception&) {
    throw Error(Status::kUnavailable, "the server of {} does not speak WebHDFS", path);
  }
}

FileInfo describe(const Json& status, std::string name) {
  return {std::move(name), status.at("type") == "DIRECTORY", status.at("length"),
          fmt::format("{}.{}", status.at("modificationTime").get<uint64_t>(),
                      status.value("fileId", uint64_t{0}))};
}

// It cannot replace a file in one step, and makes a removed folder again for a late writer.
[[noreturn]] void refuse_httpfs(const std::string& path) {
  const Url url = Url::parse(path);
  refuse(
      "cannot write through {}: like HttpFS, it ignores WebHDFS's renameoptions, which keep a "
      "stale master from changing the output; name the name node's own HTTP port",
      url.authority);
}

// A file goes in one request, which can be sent again; an append could not be. A data node that has
// stalled may yet carry out a try that was given up, so each has a name of its own.
class HdfsWriter final : public FileWriter {
 public:
  HdfsWriter(Storage& storage, WebHdfs& cluster, std::string path)
      : storage_(storage), cluster_(cluster), path_(std::move(path)) {}

  void append(std::string_view bytes) override { bytes_ += bytes; }
  void sync() override {
    std::vector<std::string> tries;
    const auto next_try = [&] {
      return tries.emplace_back(fmt::format("{}.try-{:08x}", path_, std::random_device()()));
    };
    cluster_.call({.verb = "write",
                   .method = "PUT",
                   .url = path_,
                   .parameters = {{"op", "CREATE"},
                                  {"createparent", "false"},
                                  {"createflag", "create,sync_block"}},
                   .body = bytes_,
                   .url_of_try = next_try});
    // A move whose reply was lost finds its source gone.
    if (!storage_.move(tries.back(), path_, Storage::IfPresent::kReplace) && !storage_.stat(path_))
      throw Error(Status::kUnavailable, "cannot write {}: it has been removed", path_);
    tries.pop_back();
    for (const std::string& failed : tries) storage_.remove(failed);
  }

 private:
  Storage& storage_;
  WebHdfs& cluster_;
  std::string path_;
  std::string bytes_;
};

class HdfsStorage final : public Storage {
 public:
  explicit HdfsStorage(const Url& cluster) : cluster_(cluster) {}

  std::optional<FileInfo> stat(const std::string& path) override {
    const HttpReply reply =
        cluster_.call({"examine", "GET", path, {{"op", "GETFILESTATUS"}}, {kNotFound}});
    if (!reply.ok()) return std::nullopt;
    return decode(reply, path, [&](const Json& body) {
      return describe(body.at("FileStatus"), path.substr(path.rfind('/') + 1));
    });
  }

  std::vector<FileInfo> list(const std::string& folder) override {
    std::vector<FileInfo> files;
    const auto add_page = [&files](const Json& body) {
      const Json& page = body.at("DirectoryListing");
      const size_t before = files.size();
      for (const Json& status : page.at("partialListing").at("FileStatuses").at("FileStatus")) {
        // A file lists itself, without a name.
        const std::string name = status.at("pathSuffix");
        if (!name.empty()) files.push_back(describe(status, name));
      }
      return page.at("remainingEntries") > 0 && files.size() > before;
    };
    for (bool has_more = true; has_more;) {
      Fields parameters{{"op", "LISTSTATUS_BATCH"}};
      if (!files.empty()) parameters["startAfter"] = files.back().name;
      const HttpReply reply = cluster_.call({"list", "GET", folder, parameters, {kNotFound}});
      if (!reply.ok()) return {};
      has_more = decode(reply, folder, add_page);
    }
    std::ranges::sort(files, {}, &FileInfo::name);
    return files;
  }

  std::unique_ptr<FileReader> open(const std::string& path) override {
    const auto found = stat(path);
    return found && !found->is_folder ? reopen(path, *found) : nullptr;
  }

  std::unique_ptr<FileReader> reopen(const std::string& path, const FileInfo& seen) override {
    return read_in_ranges(seen, kHdfsPieceBytes, [=, this](uint64_t offset, std::span<char> into) {
      fetch(path, seen, offset, into);
    });
  }

  std::unique_ptr<FileWriter> create(const std::string& path) override {
    return std::make_unique<HdfsWriter>(*this, cluster_, path);
  }

  // WebHDFS always makes the parents. If one goes between the two requests, it comes back empty.
  void make_folder(const std::string& path) override {
    if (!stat(path.substr(0, path.rfind('/'))))
      throw Error(Status::kUnavailable, "cannot make the folder {}: its parent is gone", path);
    make_folders(path);
  }

  // All writing begins here, so a server that cannot move is found before anything is made.
  void make_folders(const std::string& path) override {
    if (!has_tried_to_move_)
      move(path + "/.bsp-absent", path + "/.bsp-still-absent", IfPresent::kKeep);
    has_tried_to_move_ = true;
    cluster_.call({"make the folder", "PUT", path, {{"op", "MKDIRS"}}});
  }

  void make_private(const std::string& folder) override {
    cluster_.call({"protect", "PUT", folder, {{"op", "SETPERMISSION"}, {"permission", "700"}}});
  }

  // With options, RENAME is atomic and says why it fails.
  bool move(const std::string& from, const std::string& to, IfPresent if_present) override {
    const Fields parameters{
        {"op", "RENAME"},
        {"destination", "/" + Url::parse(to).path},
        {"renameoptions", if_present == IfPresent::kKeep ? "NONE" : "OVERWRITE"}};
    const HttpReply reply = cluster_.call(
        {"move", "PUT", from, parameters, {kNotFound, kBelowAFile, "FileAlreadyExistsException"}});
    // Only a server that has ignored the options answers with a boolean.
    if (reply.ok() &&
        Json::parse(reply.body, nullptr, /*allow_exceptions=*/false).contains("boolean"))
      refuse_httpfs(from);
    return reply.ok();
  }

  void sync_folder(const std::string&) override {}

  void remove(const std::string& path) override {
    cluster_.call({"remove", "DELETE", path, {{"op", "DELETE"}, {"recursive", "true"}}});
  }

  void remove_if_empty(const std::string& folder) override {
    cluster_.call(
        {"remove", "DELETE", folder, {{"op", "DELETE"}}, {"PathIsNotEmptyDirectoryException"}});
  }

 private:
  // HDFS has no conditional read, so each piece counts only if the file is the same afterwards.
  void fetch(const std::string& path, const FileInfo& seen, uint64_t offset, std::span<char> into) {
    const auto check_unchanged = [&] {
      const auto now = stat(path);
      if (!now || now->version != seen.version || now->size != seen.size) throw FileChanged(path);
    };
    const HttpReply reply = cluster_.call({.verb = "read",
                                           .method = "GET",
                                           .url = path,
                                           .parameters = {{"op", "OPEN"},
                                                          {"offset", std::to_string(offset)},
                                                          {"length", std::to_string(into.size())},
                                                          {"buffersize", "262144"}},
                                           .expected = {kNotFound},
                                           .into = into,
                                           .after_failure = check_unchanged});
    check_unchanged();
    if (reply.filled != into.size())
      throw Error(Status::kUnavailable, "cannot read {}: it ends too early", path);
  }

  WebHdfs cluster_;
  std::atomic<bool> has_tried_to_move_ = false;
};

}  // namespace

std::unique_ptr<Storage> make_hdfs_storage(const Url& cluster) {
  return std::make_unique<HdfsStorage>(cluster);
}

}  // namespace bsp::io
