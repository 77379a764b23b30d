// A torque controller in the shape of a libfranka callback, on a stand-in for the robot.
//
//   curl -X PUT -H 'Content-Type: application/json' -d @arm.json http://127.0.0.1:8000/v1/models/example
//   cmac_example http://127.0.0.1:8000 example 5
#include <array>
#include <cmac/realtime.hpp>
#include <cstdio>

constexpr int kJoints = 2, kRateHz = 1000;
using Joints = std::array<double, kJoints>;

struct RobotState {
  Joints q{}, dq{};
};

// Two pendulums with friction. Like franka::Robot::control, it calls back once a millisecond.
template <class Callback>
void control(int ticks, Callback&& callback) {
  const Joints inertia{1.0, 0.3}, weight{15, 4};
  RobotState state;
  auto next = std::chrono::steady_clock::now();
  for (int tick = 0; tick < ticks; ++tick) {
    const Joints torque = callback(state, 1);
    for (int j = 0; j < kJoints; ++j) {
      state.dq[j] += (torque[j] - weight[j] * std::cos(state.q[j]) - 0.5 * state.dq[j]) / inertia[j] / kRateHz;
      state.q[j] += state.dq[j] / kRateHz;
    }
    std::this_thread::sleep_until(next += std::chrono::microseconds(1'000'000 / kRateHz));
  }
}

int main(int argc, char** argv) try {
  if (argc != 4) return std::fprintf(stderr, "usage: cmac_example URL MODEL SECONDS\n"), 2;

  // Before the loop (in ros2_control: on_configure). This may wait, and throws if the model does not fit.
  cmac::Options options;
  options.url = argv[1];
  options.model = argv[2];
  options.joints = {"shoulder", "elbow"};
  options.rate_hz = kRateHz;
  cmac::Realtime model(options);

  const Joints kp{400, 120}, kd{40, 12};
  const double omega = 2 * M_PI, amplitude = 0.3;
  long ticks = 0;
  double squares = 0;

  // The loop (in ros2_control: update). With libfranka, `elapsed` is period.toMSec().
  control(std::atoi(argv[3]) * kRateHz, [&](const RobotState& state, int elapsed) {
    const double phase = omega * (ticks += elapsed) / kRateHz;
    std::array<double, 3 * kJoints> desired;  // All positions, then all velocities, then all accelerations.
    Joints torque;
    for (int j = 0; j < kJoints; ++j) {
      desired[j] = amplitude * (1 - std::cos(phase));
      desired[kJoints + j] = amplitude * omega * std::sin(phase);
      desired[2 * kJoints + j] = amplitude * omega * omega * std::cos(phase);
      torque[j] = kp[j] * (desired[j] - state.q[j]) + kd[j] * (desired[kJoints + j] - state.dq[j]);
      squares += std::pow(desired[j] - state.q[j], 2);
    }

    cmac::Extras extras;
    extras.elapsed = elapsed;
    extras.position = state.q;
    const auto& feedforward = model.step(desired, torque, state.dq, extras);
    for (int j = 0; j < kJoints; ++j) torque[j] += feedforward[j];

    if (ticks % kRateHz == 0) {  // A real loop leaves printing to another thread.
      const double error = std::sqrt(std::exchange(squares, 0) / kRateHz / kJoints);
      std::printf("error %.2f mrad, %.0f misses\n", 1e3 * error, double(model.status().misses));
    }
    return torque;
  });
} catch (const cmac::Error& error) {
  std::fprintf(stderr, "%s: %s\n", error.code.c_str(), error.what());
  return 1;
}
