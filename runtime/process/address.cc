#include "runtime/process/address.h"

#include <fmt/format.h>
#include <netdb.h>
#include <uv.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <span>
#include <sstream>
#include <vector>

#include "io/base/descriptor.h"
#include "io/base/error.h"
#include "io/uv/uv_loop.h"

namespace bsp::runtime {
namespace {

struct Address {
  static Address of(const sockaddr* any) {
    Address address{};
    std::memcpy(&address.socket, any,
                any->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    return address;
  }

  bool is_v4() const { return socket.any.sa_family == AF_INET; }
  std::basic_string_view<uint8_t> bytes() const {
    if (is_v4()) return {reinterpret_cast<const uint8_t*>(&socket.v4.sin_addr), 4};
    return {socket.v6.sin6_addr.s6_addr, 16};
  }
  bool is_loopback() const {
    return is_v4() ? bytes()[0] == 127 : IN6_IS_ADDR_LOOPBACK(&socket.v6.sin6_addr);
  }
  // A link-local address means nothing without the name of an interface.
  bool is_for_other_hosts() const {
    return !is_loopback() && (is_v4() || !IN6_IS_ADDR_LINKLOCAL(&socket.v6.sin6_addr));
  }
  bool is_in(const Address& network, size_t bits) const {
    if (is_v4() != network.is_v4() || bits > 8 * bytes().size()) return false;
    for (size_t bit = 0; bit < bits; ++bit) {
      if (((bytes()[bit / 8] ^ network.bytes()[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
    }
    return true;
  }
  std::string text() const {
    std::array<char, INET6_ADDRSTRLEN> name{};
    uv_ip_name(&socket.any, name.data(), name.size());
    return name.data();
  }

  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } socket;
  std::string interface;
};

std::vector<Address> resolve(std::string host, int flags = 0) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_DGRAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), "9", &hints, &first) != 0) return {};
  std::vector<Address> found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next)
    found.push_back(Address::of(each->ai_addr));
  freeaddrinfo(first);
  return found;
}

std::vector<Address> own_addresses() {
  uv_interface_address_t* list = nullptr;
  int count = 0;
  io::check_uv(uv_interface_addresses(&list, &count), "list the network interfaces");
  std::vector<Address> found;
  for (const uv_interface_address_t& each : std::span(list, count)) {
    found.push_back(Address::of(reinterpret_cast<const sockaddr*>(&each.address)));
    found.back().interface = each.name;
  }
  uv_free_interface_addresses(list, count);
  return found;
}

// To connect a datagram socket only looks up the route: nothing is sent.
std::optional<Address> source_towards(const Address& peer) {
  const io::Descriptor probe(socket(peer.socket.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), "");
  Address source{};
  socklen_t size = sizeof source.socket;
  if (connect(probe.fd(), &peer.socket.any, size) != 0 ||
      getsockname(probe.fd(), &source.socket.any, &size) != 0) {
    return std::nullopt;
  }
  return source;
}

std::string address_towards(const Ensemble& ensemble) {
  std::optional<Address> loopback;
  std::istringstream servers(ensemble.servers);
  for (std::string server; std::getline(servers, server, ',');) {
    const std::string host = server.substr(0, server.rfind(':'));
    for (const Address& peer : resolve(host)) {
      const auto source = source_towards(peer);
      if (source && source->is_for_other_hosts()) return source->text();
      // On ZooKeeper's own host its name may stand for 127.0.1.1, while other hosts know better.
      const bool is_explicit = host == "localhost" || !resolve(host, AI_NUMERICHOST).empty();
      if (source && source->is_loopback() && is_explicit) loopback = source;
    }
  }
  if (loopback) return loopback->text();
  const std::vector<Address> own = own_addresses();
  const auto outward = std::ranges::find_if(own, &Address::is_for_other_hosts);
  return outward != own.end() ? outward->text() : "127.0.0.1";
}

bool matches(const Address& own, const std::string& wanted, const std::vector<Address>& named) {
  const size_t slash = wanted.find('/');
  if (slash == std::string::npos) {
    const auto is_own = [&](const Address& each) { return each.bytes() == own.bytes(); };
    return own.is_for_other_hosts() &&
           (own.interface == wanted || std::ranges::any_of(named, is_own));
  }
  size_t bits = 0;
  const char* end = wanted.data() + wanted.size();
  const auto parsed = std::from_chars(wanted.data() + slash + 1, end, bits);
  const auto network = resolve(wanted.substr(0, slash), AI_NUMERICHOST);
  return parsed.ec == std::errc() && parsed.ptr == end && !network.empty() &&
         own.is_for_other_hosts() && own.is_in(network.front(), bits);
}

}  // namespace

std::string host_name() {
  std::array<char, UV_MAXHOSTNAMESIZE> host{};
  size_t size = host.size();
  uv_os_gethostname(host.data(), &size);
  return host.data();
}

Ensemble Ensemble::parse(const std::string& text) {
  const size_t slash = std::min(text.find('/'), text.size());
  Ensemble ensemble{"", text.substr(slash)};
  while (ensemble.chroot.ends_with('/')) ensemble.chroot.pop_back();
  std::istringstream hosts(text.substr(0, slash));
  for (std::string host; std::getline(hosts, host, ',');) {
    std::erase(host, ' ');
    const size_t colon = host.rfind(':');
    const bool has_port = colon != std::string::npos && !host.ends_with(']');
    const std::string port = has_port ? host.substr(colon + 1) : "2181";
    if (host.empty() || colon == 0 || port.empty() ||
        port.find_first_not_of("0123456789") != std::string::npos) {
      ensemble.servers.clear();
      break;
    }
    ensemble.servers +=
        (ensemble.servers.empty() ? "" : ",") + (has_port ? host : host + ":" + port);
  }
  if (ensemble.servers.empty()) {
    refuse("--zk: '{}' is not HOST:PORT[,HOST:PORT...][/CHROOT]", text);
  }
  return ensemble;
}

std::string choose_address(const std::string& wanted, const Ensemble& ensemble) {
  if (wanted.empty()) return address_towards(ensemble);
  if (wanted == "localhost") return "127.0.0.1";
  const std::vector<Address> own = own_addresses();
  const bool is_interface = std::ranges::find(own, wanted, &Address::interface) != own.end();
  const auto literal = resolve(wanted, AI_NUMERICHOST);
  if (!literal.empty() && literal.front().is_loopback()) return literal.front().text();
  const auto named = is_interface ? std::vector<Address>() : resolve(wanted);
  std::vector<std::string> choices;
  for (const Address& each : own) {
    if (matches(each, wanted, named)) return each.text();
    if (each.is_for_other_hosts()) choices.push_back(each.text() + " on " + each.interface);
  }
  refuse("--host: '{}' names no address of this host that others can reach; it has {}", wanted,
         choices.empty() ? "none" : fmt::to_string(fmt::join(choices, ", ")));
}

}  // namespace bsp::runtime
