// Keeps a socket from forked children. One that outlived a crashed controller would keep its claim alive.
#pragma once

#include "cmac/socket.hpp"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <set>

namespace cmac::detail {

// While it lives, every forked child closes its copy of the socket.
class ClosedOnFork {
 public:
  explicit ClosedOnFork(Tcp::socket& socket) : socket_(&socket) {
    const std::lock_guard lock(all().mutex);
    all().sockets.insert(socket_);
  }
  ClosedOnFork(const ClosedOnFork&) = delete;
  ~ClosedOnFork() {
    const std::lock_guard lock(all().mutex);
    all().sockets.erase(socket_);
  }

 private:
  struct Registry {
    std::mutex mutex;
    std::set<Tcp::socket*> sockets;
  };

  static Registry& all() {
    static Registry* const registry = [] {  // Never destroyed, since a client may be a static object too.
      pthread_atfork([] { all().mutex.lock(); }, [] { all().mutex.unlock(); }, let_go);
      return new Registry;
    }();
    return *registry;
  }

  static void let_go() {
    for (Tcp::socket* socket : all().sockets)
      if (socket->is_open()) ::close(socket->native_handle());
    all().sockets.clear();
    all().mutex.unlock();
  }

  Tcp::socket* socket_;
};

}  // namespace cmac::detail
