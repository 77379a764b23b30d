// One websocket to one model. Every method throws `Error` on failure, and the connection is then spent.
#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <thread>

#include "cmac/forks.hpp"

#include <fcntl.h>

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

namespace cmac::detail {

namespace websocket = boost::beast::websocket;
using Clock = std::chrono::steady_clock;

inline Clock::duration seconds(double count) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(count));
}

struct Message {
  std::string bytes;
  bool is_text;
};

class Connection {
 public:
  // The waits for this handshake and for `receive` end at `deadline`, or as soon as `stop` is set.
  Connection(Endpoint& endpoint, Clock::time_point deadline, const std::atomic<bool>& stop)
      : endpoint_(endpoint), deadline_(deadline), stop_(stop), stream_(io_, endpoint) {
    connect();
    upgrade();
    stream_.binary(true);
    stream_.auto_fragment(false);
    stream_.async_read(buffer_, start(read_));
  }

  bool can_send() const { return !write_.pending; }

  // The bytes must stay as they are until `can_send`.
  void send(const void* bytes, std::size_t size) { stream_.async_write(asio::buffer(bytes, size), start(write_)); }

  // The next message, if one has come.
  std::optional<Message> take() {
    check(write_);
    if (read_.pending) return std::nullopt;
    check(read_);
    Message message{{static_cast<const char*>(buffer_.data().data()), buffer_.size()}, stream_.got_text()};
    buffer_.clear();
    stream_.async_read(buffer_, start(read_));
    return message;
  }

  Message receive() {
    finish(read_);
    return *take();
  }

  // Sleep until the socket makes progress, and at most this long.
  void wait(Clock::duration most) {
    if (!alarm_.pending) {
      timer_.expires_after(most);
      timer_.async_wait(start(alarm_));
    }
    io_.run_one();
  }

  // Say goodbye and wait briefly for the answer, so that the next caller finds the model free.
  void close() {
    stream_.async_close(websocket::close_code::normal, start(setup_));
    const auto deadline = Clock::now() + std::chrono::seconds(1);
    while (setup_.pending && Clock::now() < deadline) wait(kGlance);
  }

 private:
  static constexpr std::chrono::milliseconds kGlance{2};

  struct Operation {
    bool pending = false;
    boost::system::error_code error;
  };

  // The one completion handler: it notes the outcome for the code that waits.
  struct Note {
    Operation* operation;
    template <class... Results>
    void operator()(boost::system::error_code error, Results&&...) const {
      *operation = {false, error};
    }
  };

  static Note start(Operation& operation) {
    operation = {true, {}};
    return {&operation};
  }

  void check(const Operation& operation) const {
    if (operation.error)
      throw Error("connection_lost", "no connection to " + endpoint_.authority + ": " + operation.error.message());
  }

  void check_deadline() const {
    if (stop_ || Clock::now() > deadline_) throw Error("timeout", "no answer from " + endpoint_.authority);
  }

  void await(const Operation& operation) {
    while (operation.pending) {
      check_deadline();
      wait(kGlance);
    }
  }

  void finish(const Operation& operation) {
    await(operation);
    check(operation);
  }

  // The system's resolver cannot be interrupted, so it is left behind on a thread.
  Tcp::resolver::results_type resolve() const {
    std::packaged_task<Tcp::resolver::results_type()> ask([host = endpoint_.host, port = endpoint_.port] {
      asio::io_context io;
      boost::system::error_code error;
      auto found = Tcp::resolver(io).resolve(host, port, error);
      if (error) throw Error("connection_lost", "cannot look up '" + host + "': " + error.message());
      return found;
    });
    auto answer = ask.get_future();
    std::thread(std::move(ask)).detach();
    while (answer.wait_for(kGlance) != std::future_status::ready) check_deadline();
    return answer.get();
  }

  void dial(Tcp::socket& socket) {
    for (const auto& address : resolve()) {
      socket.close(setup_.error);
      socket.open(address.endpoint().protocol(), setup_.error);
      if (setup_.error) continue;
      ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);  // For the programs that `system` starts.
      socket.async_connect(address.endpoint(), start(setup_));
      await(setup_);
      if (!setup_.error) return;
    }
    check(setup_);
  }

  void connect() {
    Socket& socket = stream_.next_layer();
    dial(socket.next_layer());
    socket.next_layer().set_option(Tcp::no_delay(true), setup_.error);
    check(setup_);
    if (!endpoint_.secure) return;
    SSL_set_tlsext_host_name(socket.tls.native_handle(), endpoint_.host.c_str());
    socket.tls.async_handshake(asio::ssl::stream_base::client, start(setup_));
    finish(setup_);
  }

  void upgrade() {
    stream_.set_option(websocket::stream_base::decorator([token = endpoint_.token](websocket::request_type& request) {
      if (!token.empty()) request.set("Authorization", "Bearer " + token);
    }));
    stream_.async_handshake(response_, endpoint_.authority, endpoint_.target, start(setup_));
    await(setup_);
    if (setup_.error == websocket::error::upgrade_declined) {
      const unsigned status = response_.result_int();
      throw decode_error(response_.body(), status == 401 ? "unauthorized" : status == 403 ? "forbidden" : "not_ready");
    }
    check(setup_);
  }

  Endpoint& endpoint_;
  Clock::time_point deadline_;
  const std::atomic<bool>& stop_;
  Operation setup_, read_, write_, alarm_;
  websocket::response_type response_;
  boost::beast::flat_buffer buffer_;
  asio::io_context io_{1};
  asio::steady_timer timer_{io_};
  websocket::stream<Socket, false> stream_;
  ClosedOnFork private_{stream_.next_layer().next_layer()};
};

}  // namespace cmac::detail
