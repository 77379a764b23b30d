// What a real-time caller outputs, given the replies that have come. No I/O, no clock, and no allocation
// after construction. cmac_client/policy.py is the same rule, and one file of cases tests both.
#pragma once

#include <algorithm>
#include <boost/circular_buffer.hpp>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "cmac/wire.hpp"

namespace cmac {

// output = rate_limited(gain * clipped(newest reply that is due)), with a gain that follows freshness.
class Policy {
 public:
  std::int64_t tick = 0;

  Policy(double rate_hz, std::vector<double> limit, std::vector<double> rate_limit, double hold_s, double fade_s)
      : limit_(std::move(limit)),
        most_change_(std::move(rate_limit)),
        hold_(ticks(hold_s, rate_hz)),
        fade_(ticks(fade_s, rate_hz)),
        most_lead_(std::min<std::int64_t>(ticks(kMaxAutomaticLeadS, rate_hz), wire::kMaxLead)),
        early_ticks_(kMostEarly),
        early_values_(kMostEarly * limit_.size()),
        value_(limit_.size()),
        output_(limit_.size()) {
    for (double& most : most_change_) most /= rate_hz;
  }

  // Forget every reply, also those still on their way, and start again from zero.
  void restart() noexcept {
    early_ticks_.clear();
    early_values_.clear();
    first_ = tick + 1;
    due_ = -1;
    strength_ = 0;
    std::fill(value_.begin(), value_.end(), 0.0);
    std::fill(output_.begin(), output_.end(), 0.0);
  }

  // Ticks since the one that the reply in use was for; -1 before the first.
  std::int64_t age() const noexcept { return due_ < 0 ? -1 : tick - due_; }
  double gain() const noexcept { return strength_ / fade_; }
  // How far ahead to ask for replies to come on time: their usual delay.
  int lead() const noexcept { return int(delay_ + 0.5); }

  // Take the reply to the request of tick `asked`, during the current tick.
  void offer(std::int64_t asked, int lead, const double* values) noexcept {
    const std::int64_t delay = tick - asked;
    const double* end = values + limit_.size();
    delay_ += (std::clamp<std::int64_t>(delay, 1, most_lead_) - delay_) * kDelaySmoothing;
    if (asked < first_ || delay < 0 || delay > lead + hold_) return;
    if (!std::isfinite(std::accumulate(values, end, 0.0))) return;
    // Replies for this tick or later ones are an older plan, which must not hold up this one.
    while (!early_ticks_.empty() && early_ticks_.back() >= asked + lead) {
      early_ticks_.pop_back();
      early_values_.erase_end(value_.size());
    }
    early_ticks_.push_back(asked + lead);
    for (; values != end; ++values) early_values_.push_back(*values);
  }

  // The output for the current tick. `silence` is the time since the last reply, in periods of the local
  // clock. It makes a loop that runs slower than it claims fade on time all the same.
  const std::vector<double>& advance(double silence) noexcept {
    while (!early_ticks_.empty() && early_ticks_.front() <= tick) {
      due_ = early_ticks_.front();
      std::copy_n(early_values_.begin(), value_.size(), value_.begin());
      early_ticks_.pop_front();
      early_values_.erase_begin(value_.size());
    }
    const bool fresh = due_ >= 0 && tick - due_ <= hold_;
    strength_ = std::max(0.0, std::min({strength_ + (fresh ? 1 : -1), double(fade_), fade_ + hold_ - silence}));
    const double strength = gain();
    for (std::size_t i = 0; i < output_.size(); ++i) {
      const double target = strength * std::clamp(value_[i], -limit_[i], limit_[i]) + 0.0;
      output_[i] = std::clamp(target, output_[i] - most_change_[i], output_[i] + most_change_[i]);
    }
    return output_;
  }

 private:
  static constexpr double kMaxAutomaticLeadS = 0.02;
  static constexpr double kDelaySmoothing = 1.0 / 32;
  static constexpr std::size_t kMostEarly = 2 * wire::kMaxLead;

  // A slow loop still gets one tick of holding.
  static std::int64_t ticks(double seconds, double rate_hz) {
    return std::max<std::int64_t>(1, std::int64_t(seconds * rate_hz + 0.5));
  }

  std::vector<double> limit_, most_change_;
  std::int64_t hold_, fade_, most_lead_;
  boost::circular_buffer<std::int64_t> early_ticks_;
  boost::circular_buffer<double> early_values_;
  std::vector<double> value_, output_;
  std::int64_t first_ = 1;
  std::int64_t due_ = -1;  // The tick that `value_` is for.
  double strength_ = 0;    // From 0 to `fade_`.
  double delay_ = 1;
};

}  // namespace cmac
