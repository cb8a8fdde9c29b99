#include "coordinator/store/transaction.h"

#include <utility>

#include "coordinator/store/rules.h"
#include "coordinator/store/znode_access.h"
#include "io/base/error.h"

namespace bsp::coord::store {
namespace {

using Request = proto::StoreRequest;

// The run's path, the operation's header and perhaps an ACL.
constexpr size_t kBytesForEachNode = 128;

int64_t footprint_of(const std::string& name, const KeyCache::Key& key) {
  return key.value ? static_cast<int64_t>(footprint(name.size(), key.value->size())) : 0;
}

}  // namespace

Transaction::Use& Transaction::use(const std::string& key) {
  KeyCache::Key& cached = cache_.keys.at(key);
  const auto [found, is_new] =
      uses_.try_emplace(key, Use{&cached, cached.value.has_value(), footprint_of(key, cached)});
  if (is_new) bytes_ += kBytesForEachNode + 2 * key.size();
  return found->second;
}

void Transaction::note_change(Use& use) {
  use.is_changed = true;
  bytes_ -= use.bytes;
  use.bytes = use.key->value ? use.key->value->size() : 0;
  bytes_ += use.bytes;
}

proto::StoreAnswer Transaction::apply(const Request& request) {
  proto::StoreAnswer answer;
  try {
    change(request, answer);
  } catch (const Error& error) {
    answer = refusal(error);
  }
  return answer;
}

void Transaction::change(const Request& request, proto::StoreAnswer& answer) {
  if (is_full_ && request.kind() != Request::DELETE) refuse_as_full();
  if (request.kind() == Request::SET) {
    for (int i = 0; i < request.keys_size(); ++i) {
      Use& each = use(request.keys(i));
      each.key->value = request.values(i);
      note_change(each);
    }
    return;
  }
  Use& only = use(request.keys(0));
  std::optional<std::string>& value = only.key->value;
  // Neither of these fails on an empty value.
  if (!value && (request.kind() == Request::ADD || request.kind() == Request::APPEND)) value = "";
  if (request.kind() == Request::ADD) {
    answer.set_number(add_to(request.keys(0), *value, request.amount()));
  } else if (request.kind() == Request::APPEND) {
    append_to(*value, request.values(0));
  } else if (request.kind() == Request::DELETE) {
    answer.set_number(value ? 1 : 0);
    if (!std::exchange(value, std::nullopt)) return;
  } else {
    answer.set_number(is_expected(value ? &*value : nullptr, request.values(0)) ? 1 : 0);
    if (answer.number() != 0) value = request.values(1);
    answer.add_values(value.value_or(request.values(0)));
    if (answer.number() == 0) return;
  }
  note_change(only);
}

int64_t Transaction::growth() const {
  int64_t growth = 0;
  for (const auto& [name, use] : uses_)
    growth += footprint_of(name, *use.key) - use.footprint_before;
  return growth;
}

// Even a plain set checks its version, or the growth could be wrong.
void Transaction::append_ops(std::vector<Op>& ops) {
  const size_t deletions_at = ops.size();
  ops.push_back(Op::check(kKeysNode, cache_.deletions));
  bool deletes = false;
  for (const auto& [name, use] : uses_) {
    const std::string node = node_of_key(name);
    KeyCache::Key& key = *use.key;
    const int32_t version = key.version;
    if (!use.was_present) {
      // A multi cannot check that a node is absent, but it can make it and remove it again.
      ops.push_back(Op::create(node, key.value.value_or("")));
      if (!key.value) ops.push_back(Op::remove(node));
      key.version = 0;
    } else if (!use.is_changed) {
      ops.push_back(Op::check(node, version));
    } else if (key.value) {
      ops.push_back(Op::set(node, *key.value, version));
      ++key.version;
    } else {
      ops.push_back({Op::Kind::kRemove, node, {}, version});
      deletes = true;
    }
  }
  if (deletes) ops[deletions_at] = Op::set(kKeysNode, "", cache_.deletions++);
}

}  // namespace bsp::coord::store
