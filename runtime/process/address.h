#pragma once

#include <string>

namespace bsp::runtime {

// --zk HOSTS[/chroot]
struct Ensemble {
  // Throws Error with Status::kBadInput.
  static Ensemble parse(const std::string& text);
  std::string job_root(const std::string& job) const { return chroot + "/bsp/" + job; }

  std::string servers;
  std::string chroot;
};

std::string host_name();

// The IP address of this host that a process listens on and publishes. `wanted` is --host: an
// address, a host name, an interface or a network such as 10.1.0.0/16. If it is empty, this is the
// address from which the host reaches ZooKeeper; that is loopback only if --zk names a loopback
// address or localhost. Throws Error.
std::string choose_address(const std::string& wanted, const Ensemble& ensemble);

}  // namespace bsp::runtime
