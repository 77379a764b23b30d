// The I/O thread: carries frames between two wait-free queues and the server, and reconnects.
#pragma once

#include "cmac/connection.hpp"
#include "cmac/dynamics.hpp"
#include "cmac/latest.hpp"
#include "cmac/scheduling.hpp"

#include <boost/lockfree/spsc_queue.hpp>
#include <memory>
#include <mutex>
#include <random>
#include <thread>

namespace cmac::detail {

class Link {
  using Queue = boost::lockfree::spsc_queue<char>;

  static constexpr std::size_t kMaxInFlight = 128;  // Unanswered requests. Past this, ticks are dropped.
  static constexpr double kDeadAfterS = 1;          // A server that owes a reply for this long is given up on.
  static constexpr double kFirstRetryS = 0.02, kLongestRetryS = 0.5, kAttemptS = 2;
  static constexpr double kRefreshS = 0.5;  // Between requests for a newer copy of the model.

  Options options_;
  Endpoint endpoint_;
  std::atomic<bool> stop_{false};
  std::mt19937_64 random_{std::uint64_t{std::random_device{}()} << 32 | std::random_device{}()};
  wire::Header claim_ = wire::claim(1 + random_() % wire::kMaxNumber);
  const wire::Header fetch_ = wire::fetch(false);
  bool has_dynamics_ = false, owes_fetch_ = false;
  Clock::time_point refresh_at_;
  std::uint64_t refused_at_fetch_ = 0;
  std::vector<char> outgoing_;
  std::unique_ptr<Connection> connection_;

 public:
  const Description model;
  const std::size_t request_bytes, reply_bytes;  // Of one slot in each queue. A request's starts with its size.
  Queue requests, replies;
  Latest<Dynamics> fallback;  // The model's own torques, without a projection.
  Latest<Limits> limits;      // As described on the last reconnection: the model may have been configured.
  std::atomic<bool> connected{true};
  std::atomic<std::uint64_t> drops{0}, refused{0}, reconnects{0};

  explicit Link(const Options& options)
      : options_(options),
        endpoint_(options),
        model(open(options.timeout_s)),
        request_bytes(sizeof(std::size_t) + wire::most_step_bytes(model.inputs.size(), model.outputs.size())),
        reply_bytes(wire::step_reply_bytes(model.outputs.size(), model.outside_torque)),
        requests(kMaxInFlight * request_bytes),
        replies(2 * kMaxInFlight * reply_bytes) {
    outgoing_.resize(request_bytes);
    claim();
    thread_ = std::thread([this] { run(); });
    try {
      schedule(thread_, options.io_priority, options.io_cpus);
    } catch (...) {
      stop();
      throw;
    }
  }

  ~Link() {
    if (::getpid() == process_) {
      stop();
    } else {  // A forked child has no thread to join, and closing the connection would disturb the parent's.
      static_cast<void>(new std::thread(std::move(thread_)));
      static_cast<void>(connection_.release());
    }
  }

  std::optional<Error> last_error() const {
    const std::lock_guard lock(error_mutex_);
    return error_;
  }

 private:
  void stop() {
    stop_ = true;
    thread_.join();
  }

  Description open(double timeout_s) {
    connection_ = std::make_unique<Connection>(endpoint_, Clock::now() + seconds(timeout_s), stop_);
    const Description opened(connection_->receive().bytes, options_);
    has_dynamics_ = opened.dynamics;
    refresh_at_ = {};
    return opened;
  }

  void claim() {
    connection_->send(&claim_, sizeof claim_);
    if (const Message reply = connection_->receive(); reply.is_text) throw decode_error(reply.bytes);
  }

  void run() {
    double pause_s = kFirstRetryS;
    while (!stop_ || connection_) {
      try {
        if (!connection_) reconnect();
        pause_s = kFirstRetryS;
        carry();
        connection_->close();
      } catch (const Error& error) {
        note(error);
      } catch (const std::exception& error) {  // Out of descriptors, say. The robot must not go down with it.
        note({"connection_lost", error.what()});
      }
      connected = false;
      connection_.reset();
      drops += std::exchange(in_flight_, 0);  // They are never sent again, so no sample is learned twice.
      // The scatter keeps a fleet from returning to a restarted server all at once.
      const auto retry = Clock::now() + seconds(pause_s * std::uniform_real_distribution(0.5, 1.0)(random_));
      while (!stop_ && Clock::now() < retry) std::this_thread::sleep_for(seconds(kFirstRetryS / 2));
      pause_s = std::min(2 * pause_s, kLongestRetryS);
    }
  }

  void reconnect() {
    const Description opened = open(kAttemptS);
    opened.expect(model);
    limits.put(opened);
    claim();
    while (requests.pop(outgoing_.data(), request_bytes)) ++drops;
    ++reconnects;
    connected = true;
  }

  // Looks for requests four times a tick, since waking this thread would cost `step` a system call.
  void carry() {
    const auto glance = seconds(std::clamp(0.25 / model.rate_hz, 50e-6, 5e-3));
    auto owed_since = Clock::now();
    while (!stop_) {
      if (!in_flight_) owed_since = Clock::now();
      send_next();
      connection_->wait(glance);
      if (const auto reply = connection_->take()) {
        deliver(*reply);
        owed_since = Clock::now();
      }
      if (Clock::now() - owed_since > seconds(kDeadAfterS)) throw Error("timeout", "no reply for 1 s");
    }
  }

  void send_next() {
    while (connection_->can_send() && requests.pop(outgoing_.data(), request_bytes)) {
      if (in_flight_ == kMaxInFlight) {
        ++drops;
        continue;
      }
      ++in_flight_;
      std::size_t size;
      std::memcpy(&size, outgoing_.data(), sizeof size);
      connection_->send(outgoing_.data() + sizeof size, size);
      owes_fetch_ = has_dynamics_ && Clock::now() >= refresh_at_;
    }
    // The copy's reply also tells of shadow mode, so it is asked for even if every tick is refused.
    owes_fetch_ |= has_dynamics_ && refused != refused_at_fetch_ && Clock::now() >= refresh_at_;
    if (owes_fetch_ && connection_->can_send()) {  // Just after a tick, the server has time for it.
      owes_fetch_ = false;
      refused_at_fetch_ = refused;
      refresh_at_ = Clock::now() + seconds(kRefreshS);
      ++in_flight_;
      connection_->send(&fetch_, sizeof fetch_);
    }
  }

  void deliver(const Message& reply) {
    if (reply.is_text) {
      ++refused;
      note(decode_error(reply.bytes));
    } else if (has_dynamics_ && reply.bytes[0] == wire::kDynamics) {
      if (reply.bytes.size() > sizeof(wire::Header)) fallback.put(Dynamics(wire::numbers_of(reply.bytes)));
      std::string header = reply.bytes.substr(0, sizeof(wire::Header));  // Its flags keep their place in line.
      header.resize(reply_bytes);
      pass_on(header);
    } else if (reply.bytes.size() != reply_bytes) {
      throw Error("malformed_frame", "expected a step's reply, got " + std::to_string(reply.bytes.size()) + " bytes");
    } else {
      pass_on(reply.bytes);
    }
    if (in_flight_) --in_flight_;
  }

  void pass_on(const std::string& reply) {
    if (replies.write_available() >= reply_bytes) replies.push(reply.data(), reply_bytes);
  }

  void note(const Error& error) {
    const std::lock_guard lock(error_mutex_);
    error_ = error;
  }

  std::size_t in_flight_ = 0;
  mutable std::mutex error_mutex_;
  std::optional<Error> error_;
  const pid_t process_ = ::getpid();
  std::thread thread_;
};

}  // namespace cmac::detail
