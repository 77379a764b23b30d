// What a real-time caller outputs, given the replies that have come. No I/O, no clock, and no allocation
// after construction. cmac_client/policy.py is the same rule, and one file of cases tests both.
#pragma once

#include <algorithm>
#include <boost/circular_buffer.hpp>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "cmac/options.hpp"

namespace cmac {

// output = limited(gain * newest reply that is due + support * gravity)
//
// The gain follows the replies' freshness. The support is 1 - gain while the model's output was last seen on, and
// otherwise fades to zero. Gravity stands for all that the caller's own copy of the model gives.
// Each limit gives an interval, as in the server, and they are intersected.
class Policy {
 public:
  Policy(double rate_hz, const Limits& limits, double hold_s, double fade_s)
      : rate_hz_(rate_hz),
        limit_(limits.limit.size()),
        most_change_(limit_.size()),
        most_total_change_(limit_.size()),
        usual_total_change_(limit_.size()),
        ranges_(limits.position_range.size()),
        hold_(ticks(hold_s, rate_hz)),
        fade_(ticks(fade_s, rate_hz)),
        pause_(wire::pause_ticks(rate_hz)),
        most_lead_(std::min<std::int64_t>(ticks(kMaxAutomaticLeadS, rate_hz), wire::kMaxLead)),
        early_ticks_(kMostEarly),
        early_values_(kMostEarly * limit_.size()),
        value_(limit_.size()),
        slope_(limit_.size()),
        output_(limit_.size()),
        gravity_(limit_.size()),
        base_(limit_.size(), NAN) {
    set_limits(limits);
  }

  // For the same joints. An output beyond a new limit returns to it at the rate limit.
  void set_limits(const Limits& limits) noexcept {
    for (std::size_t i = 0; i < limit_.size(); ++i) {
      limit_[i] = limits.limit[i];
      most_change_[i] = limits.rate_limit[i] / rate_hz_;
      most_total_change_[i] = limits.total_rate_limit[i] / rate_hz_;
      usual_total_change_[i] = limits.usual_total_rate[i] / rate_hz_;
    }
    std::copy_n(limits.position_range.begin(), std::min(ranges_.size(), limits.position_range.size()), ranges_.begin());
  }

  // Forget every reply, also those still on their way, and start again from zero. The gap in the tick
  // numbers makes the server do the same.
  void restart() noexcept {
    if (tick_) tick_ += pause_;
    early_ticks_.clear();
    early_values_.clear();
    first_ = tick_ + 1;
    due_ = -1;
    strength_ = support_ = 0;
    has_gravity_ = false;
    std::fill(value_.begin(), value_.end(), 0.0);
    std::fill(slope_.begin(), slope_.end(), 0.0);
    std::fill(base_.begin(), base_.end(), NAN);
    std::fill(output_.begin(), output_.end(), 0.0);
  }

  // Move on by `elapsed` ticks. `idle` is the time since the last call, in periods of the local clock.
  // After a pause by either count, the robot has gone on without this loop: all that it knew is stale.
  void begin_tick(std::int64_t elapsed, double idle) noexcept {
    if (elapsed > pause_ || idle > pause_) restart();
    tick_ += elapsed;
  }

  std::int64_t tick() const noexcept { return tick_; }
  // The first tick since the last restart.
  std::int64_t first() const noexcept { return first_; }
  // Ticks since the one that the reply in use was for; -1 before the first.
  std::int64_t age() const noexcept { return due_ < 0 ? -1 : tick_ - due_; }
  double gain() const noexcept { return strength_ / fade_; }
  // Whether any gravity is in the output.
  bool has_gravity() const noexcept { return has_gravity_; }
  // How far ahead to ask for replies to come on time: their usual delay.
  int lead() const noexcept { return int(delay_ + 0.5); }

  // Take the reply to the request of tick `asked`. `is_on` is what it says of the model's output.
  void offer(std::int64_t asked, int lead, const double* values, bool is_on = true) noexcept {
    is_on_ = is_on;
    if (asked < first_) return;
    const std::int64_t delay = tick_ - asked;
    const double* end = values + limit_.size();
    delay_ += (std::clamp<std::int64_t>(delay, 1, most_lead_) - delay_) * kDelaySmoothing;
    if (delay < 0 || delay > lead + hold_) return;
    if (!std::isfinite(std::accumulate(values, end, 0.0))) return;
    // Replies for this tick or later ones are an older plan, which must not hold up this one.
    while (!early_ticks_.empty() && early_ticks_.back() >= asked + lead) {
      early_ticks_.pop_back();
      early_values_.erase_end(value_.size());
    }
    early_ticks_.push_back(asked + lead);
    for (; values != end; ++values) early_values_.push_back(*values);
  }

  // Take word that the model's output is off, from something other than a step's reply.
  void turn_off() noexcept { is_on_ = false; }

  // The output for the current tick. `silence` is the time since the last reply, in periods of the local
  // clock. It makes a loop that runs slower than it claims fade on time all the same. `base` is what the
  // caller adds the output to: its feedback, or with position commands its desired positions. It may be null.
  // `gravity` is asked only when it is needed, and may return null too.
  template <class Gravity = const double* (*)()>
  const std::vector<double>& advance(double silence, const double* base, Gravity gravity = no_gravity) noexcept {
    while (!early_ticks_.empty() && early_ticks_.front() <= tick_) {
      const double spacing = due_ < 0 ? INFINITY : std::max(1.0, double(early_ticks_.front() - due_));
      for (std::size_t i = 0; i < value_.size(); ++i) slope_[i] = std::abs(early_values_[i] - value_[i]) / spacing;
      due_ = early_ticks_.front();
      std::copy_n(early_values_.begin(), value_.size(), value_.begin());
      early_ticks_.pop_front();
      early_values_.erase_begin(value_.size());
    }
    const bool fresh = due_ >= 0 && tick_ - due_ <= hold_;
    strength_ = std::max(0.0, std::min({strength_ + (fresh ? 1 : -1), double(fade_), fade_ + hold_ - silence}));
    // The output may have been turned off during a pause, so a new run first gives the server time to say.
    const bool is_on = is_on_ && (due_ >= 0 || tick_ - first_ > hold_);
    support_ = is_on ? fade_ - strength_ : std::clamp(support_ - 1, 0.0, fade_ - strength_);
    const double* held = support_ ? gravity() : nullptr;
    const bool had_gravity = std::exchange(has_gravity_, held != nullptr);
    for (std::size_t i = 0; i < output_.size(); ++i) {
      const double weight = held ? held[i] : 0, moved = std::abs(weight - std::exchange(gravity_[i], weight));
      const double wanted = gain() * std::clamp(value_[i], -limit_[i], limit_[i]) + support_ / fade_ * weight + 0.0;
      const double now = base ? base[i] : NAN, change = now - std::exchange(base_[i], now);
      const double taken = std::isfinite(change) ? change : 0;
      const double slope = std::max(slope_[i], held && had_gravity ? moved : 0);
      const double room = std::clamp(slope, usual_total_change_[i], most_total_change_[i]);
      const double down = std::clamp(-room - taken, -most_change_[i], 0.0);
      const double up = std::clamp(room - taken, 0.0, most_change_[i]);
      output_[i] = std::clamp(std::clamp(wanted, -limit_[i], limit_[i]), output_[i] + down, output_[i] + up);
      if (!ranges_.empty() && !std::isnan(now))
        output_[i] = std::clamp(output_[i], std::min(0.0, ranges_[i][0] - now), std::max(0.0, ranges_[i][1] - now));
    }
    return output_;
  }

 private:
  static constexpr double kMaxAutomaticLeadS = 0.02;
  static constexpr double kDelaySmoothing = 1.0 / 32;
  static constexpr std::size_t kMostEarly = 2 * wire::kMaxLead;

  static const double* no_gravity() { return nullptr; }

  // A slow loop still gets one tick of holding.
  static std::int64_t ticks(double seconds, double rate_hz) {
    return std::max<std::int64_t>(1, std::int64_t(seconds * rate_hz + 0.5));
  }

  double rate_hz_;
  std::vector<double> limit_, most_change_, most_total_change_, usual_total_change_;
  std::vector<std::array<double, 2>> ranges_;
  std::int64_t hold_, fade_, pause_, most_lead_;
  boost::circular_buffer<std::int64_t> early_ticks_;
  boost::circular_buffer<double> early_values_;
  std::vector<double> value_, slope_, output_, gravity_, base_;  // The slope is that of the replies, per tick.
  std::int64_t tick_ = 0;
  std::int64_t first_ = 1;
  std::int64_t due_ = -1;  // The tick that `value_` is for.
  double strength_ = 0, support_ = 0;  // From 0 to `fade_`.
  bool is_on_ = false, has_gravity_ = false;
  double delay_ = 1;
};

}  // namespace cmac
