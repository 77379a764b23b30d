// The client for loops on hardware. Construct it outside the loop, then call `step` once a tick from one thread.
#pragma once

#include "cmac/fetch.hpp"
#include "cmac/link.hpp"
#include "cmac/policy.hpp"

namespace cmac {

// The optional arguments of a step.
struct Extras {
  Values applied;            // The total torque really applied on the previous tick, if something altered it.
  Values ahead;              // The desired state `lead` ticks from now. Without it the server extrapolates.
  int lead = 1;
  std::int64_t elapsed = 1;  // Ticks since the last call, for loops that can skip some.
  bool learn = true;
  Values position;                // Measured. Position commands need it.
  std::optional<double> payload;  // The mass now carried, in kg. It holds until the next, or `restart`.
};

// Using a reply made for this tick, or an older one; on the way; at zero; using its own copy of the model.
enum class State { kLive, kHolding, kFading, kOff, kGravity };

struct Status {
  State state;
  bool connected;
  std::int64_t age;  // Ticks by which the reply in use is late; -1 before the first.
  std::uint64_t ticks;
  std::uint64_t misses;   // Ticks that had no reply of their own.
  std::uint64_t drops;    // Ticks that were not sent, or whose fate is unknown.
  std::uint64_t refused;  // Ticks with bad arguments.
  std::uint64_t reconnects;
  std::uint8_t flags;  // Of the newest reply,
  std::uint32_t lag;   // and the ticks that its weights had yet to learn.
  bool contact;        // From the newest reply since the last restart.
};

class Realtime {
 public:
  // Connects, checks the model and claims it. Throws `Error`.
  explicit Realtime(const Options& options)
      : link_(checked(options)),
        policy_(model().rate_hz, model(), options.hold_s, options.fade_s),
        request_(link_.request_bytes),
        reply_(link_.reply_bytes),
        values_(2 * model().outputs.size()),
        outside_torque_(model().outputs.size()),
        position_(model().outputs.size()),
        motion_(2 * model().outputs.size()),
        own_(model().outputs.size()) {}

  const Description& model() const noexcept { return link_.model; }

  // Returns the feedforward to add to `feedback`, and sends the sample to be learned. It takes no lock,
  // allocates nothing and makes no system call. Bad arguments are counted, and cost the tick its reply.
  // While no replies come, it fades to the model's gravity at the desired position, with the told payload, and the
  // torque for the desired motion unless the model has tripped. That is zero for a general spec, for position
  // commands, and if the model's output was last seen off.
  const std::vector<double>& step(Values desired, Values feedback, Values velocity,
                                  const Extras& extras = {}) noexcept {
    const auto now = detail::Clock::now();
    const bool is_count = extras.elapsed >= 1 && extras.elapsed <= UINT32_MAX;
    policy_.begin_tick(is_count ? extras.elapsed : 1, periods(now - std::exchange(stepped_, now)));
    if (const auto& limits = link_.limits.get()) policy_.set_limits(*limits);
    collect(now);
    note(desired, extras.payload);
    const Values base = is_torque_ ? feedback : desired;
    const bool has_base = base.size == (is_torque_ ? model().outputs : model().inputs).size();
    const auto& output = policy_.advance(periods(now - heard_), has_base ? base.data : nullptr, [&] { return own(); });
    // The payload goes with every tick: the one that told it may be lost, or the server have started again.
    send({std::uint64_t(policy_.tick()), desired, feedback, velocity, extras.applied, output, extras.ahead,
          extras.position, extras.payload ? extras.payload : payload_,
          extras.ahead.size ? extras.lead : policy_.lead(), extras.learn, model().outside_torque});
    publish(output);
    return output;
  }

  // For position commands: returns the offset to add to the desired positions. It needs `extras.position`.
  const std::vector<double>& step(Values desired, const Extras& extras) noexcept {
    return step(desired, {}, {}, extras);
  }

  // Start again from zero with no payload, from the loop's thread. After a pause of more than 0.25 s and 4 ticks,
  // `step` starts again by itself, and keeps the payload.
  void restart() noexcept {
    policy_.restart();
    payload_.reset();
  }

  // The torque on each joint that the model could not explain, in Nm, as of the last `step`. For the loop's thread.
  const std::vector<double>& outside_torque() const noexcept { return outside_torque_; }

  // Wait-free, from any thread.
  Status status() const noexcept {
    return {state_, link_.connected, age_, ticks_, misses_, link_.drops, link_.refused, link_.reconnects, flags_, lag_,
            contact_};
  }

  // The latest refusal by the server or failure of the link. This locks and allocates: not for the loop.
  std::optional<Error> last_error() const { return link_.last_error(); }

 private:
  static constexpr int kRepliesATick = 16;  // Bounds the time that one step spends on a burst of late replies.
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  void collect(detail::Clock::time_point now) noexcept {
    for (int i = 0; i < kRepliesATick && link_.replies.pop(reply_.data(), reply_.size()); ++i) {
      if (reply_[0] == wire::kDynamics) {
        if (wire::header_of(reply_.data()).bits & kShadow) policy_.turn_off();
        continue;
      }
      const wire::Header header = wire::decode_step_reply(reply_.data(), reply_.size(), values_.data());
      answered_ = std::int64_t(header.number);
      policy_.offer(answered_, header.lead, values_.data(), !(header.bits & kShadow));
      flags_.store(header.bits, kRelaxed);
      lag_.store(header.count, kRelaxed);
      heard_ = now;
    }
  }

  // Keep what is sound of a tick's arguments, for `own`. Nothing supervises that, so the motion is cut to the
  // spec's limits, and one that is not finite is rest.
  void note(Values desired, std::optional<double> payload) noexcept {
    const std::size_t joints = position_.size();
    if (payload && *payload >= 0 && *payload <= model().max_payload) payload_ = payload;
    std::fill(motion_.begin(), motion_.end(), 0.0);
    if (desired.size != model().inputs.size() || desired.size != 3 * joints) return;
    if (!Values(desired.data, joints).is_finite()) return;
    std::copy_n(desired.data, joints, position_.begin());
    position_tick_ = policy_.tick();
    if (flags_ & kTripped || !desired.is_finite()) return;
    for (std::size_t i = 0; i < 2 * joints; ++i)
      motion_[i] = std::clamp(desired.data[joints + i], -model().motion_limit[i], model().motion_limit[i]);
  }

  const double* own() noexcept {
    const auto& copy = link_.fallback.get();
    if (!copy || copy->joints() != position_.size() || position_tick_ < policy_.first()) return nullptr;
    const double *velocity = motion_.data(), *acceleration = velocity + position_.size();
    const double kg = std::min(payload_.value_or(0), *copy->data().max_payload);  // The model may have been replaced.
    cmac_torque(&copy->data(), position_.data(), velocity, acceleration, kg, own_.data());
    return Values(own_).is_finite() ? own_.data() : nullptr;
  }

  double periods(detail::Clock::duration time) const noexcept {
    return std::chrono::duration<double>(time).count() * model().rate_hz;
  }

  bool fits(const wire::Step& step) const noexcept {
    const std::size_t inputs = model().inputs.size(), outputs = model().outputs.size();
    const std::size_t measured = is_torque_ ? outputs : 0;
    return step.desired.size == inputs && step.feedback.size == measured && step.velocity.size == measured &&
           (step.position.size ? step.position.size == outputs : is_torque_) &&
           (!step.applied.size || step.applied.size == outputs) && (!step.ahead.size || step.ahead.size == inputs) &&
           step.lead >= 0 && step.lead <= wire::kMaxLead;
  }

  void send(const wire::Step& step) noexcept {
    if (!fits(step)) {
      link_.refused.fetch_add(1, kRelaxed);
    } else if (!link_.connected || link_.requests.write_available() < request_.size()) {
      link_.drops.fetch_add(1, kRelaxed);
    } else {
      const std::size_t size = wire::encode(step, request_.data() + sizeof size);
      std::memcpy(request_.data(), &size, sizeof size);
      link_.requests.push(request_.data(), request_.size());
    }
  }

  void publish(const std::vector<double>& output) noexcept {
    const std::int64_t age = policy_.age();
    const double gain = policy_.gain();
    const bool is_on = gain > 0 || std::any_of(output.begin(), output.end(), [](double y) { return y != 0; });
    const State stale = !gain && policy_.has_gravity() ? State::kGravity : is_on ? State::kFading : State::kOff;
    state_.store(gain < 1 ? stale : age ? State::kHolding : State::kLive, kRelaxed);
    age_.store(age, kRelaxed);
    const bool is_news = answered_ >= policy_.first();
    contact_.store(is_news && flags_ & kContact, kRelaxed);
    const std::size_t outputs = output.size();
    for (std::size_t i = 0; i < outputs; ++i) outside_torque_[i] = is_news ? values_[outputs + i] : 0;
    ticks_.store(ticks_ + 1, kRelaxed);
    misses_.store(misses_ + (age != 0), kRelaxed);
  }

  detail::Link link_;
  Policy policy_;
  std::vector<char> request_, reply_;
  std::vector<double> values_, outside_torque_, position_, motion_, own_;
  const bool is_torque_ = model().command == "torque";
  std::optional<double> payload_;
  std::int64_t position_tick_ = 0;
  std::int64_t answered_ = 0;  // The tick of the newest reply.
  detail::Clock::time_point heard_ = detail::Clock::now(), stepped_ = heard_;
  std::atomic<bool> contact_{false};
  std::atomic<State> state_{State::kOff};
  std::atomic<std::int64_t> age_{-1};
  std::atomic<std::uint64_t> ticks_{0}, misses_{0};
  std::atomic<std::uint8_t> flags_{0};
  std::atomic<std::uint32_t> lag_{0};
};

}  // namespace cmac
