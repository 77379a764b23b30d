// A learned arm as plain data: what a controller must command, in the spec's units. dynamics.h does the work.
#pragma once

#include "cmac/dynamics.h"
#include "cmac/options.hpp"

namespace cmac {

// For one thread at a time; copy it for another. `payload` is in kg. A call takes no lock and allocates nothing,
// unless a bad argument makes it throw `Error`. Its result is valid until the same method is called again.
class Dynamics {
  using Vector = std::vector<double>;

 public:
  // From `fetch_dynamics`, or from the `numbers` of a Dynamics in Python.
  explicit Dynamics(Vector numbers) : numbers_(std::move(numbers)) {
    if (!numbers_.empty() && numbers_[0] > CMAC_DYNAMICS_FORMAT)
      throw Error("newer_format", "the dynamics have a newer format than this client reads: update it");
    if (!cmac_dynamics_open(&data_, numbers_.data(), numbers_.size()))
      throw Error("bad_input", "these are not the `numbers` of a Dynamics, or they were changed or cut short");
    gravity_ = coriolis_ = friction_ = torque_ = guide_ = Vector(joints());
    mass_matrix_.resize(joints() * joints());
  }
  Dynamics(const Dynamics& other) : Dynamics(other.numbers_) {}
  Dynamics(Dynamics&&) = default;  // The numbers stay where `data_` points.
  Dynamics& operator=(Dynamics&&) = default;
  Dynamics& operator=(const Dynamics& other) { return *this = Dynamics(other); }

  std::size_t joints() const noexcept { return std::size_t(data_.joints); }
  const Vector& numbers() const noexcept { return numbers_; }
  // For the functions of dynamics.h, which never throw.
  const cmac_dynamics& data() const noexcept { return data_; }

  // The torque that holds the arm at rest. It is near zero on a robot that compensates its own.
  const Vector& gravity(Values q, double payload = 0) {
    cmac_gravity(&data_, checked(q, "q"), kilograms(payload), gravity_.data());
    return gravity_;
  }

  // Row by row, and positive definite unless a coupling is of the kind `angle`. It needs geometry.
  const Vector& mass_matrix(Values q, double payload = 0) {
    cmac_mass_matrix(with_links(), checked(q, "q"), kilograms(payload), mass_matrix_.data());
    return mass_matrix_;
  }

  // The Coriolis and centrifugal torque. It needs geometry.
  const Vector& coriolis(Values q, Values v, double payload = 0) {
    cmac_coriolis(with_links(), checked(q, "q"), checked(v, "v"), kilograms(payload), coriolis_.data());
    return coriolis_;
  }

  // The torque that overcomes friction in steady motion. Each drive's has the sign of its speed.
  const Vector& friction(Values v, double payload = 0) {
    kilograms(payload);
    cmac_friction(&data_, checked(v, "v"), friction_.data());
    return friction_;
  }

  // The torque for this motion: the sum of the other terms. Without geometry its inertia is rough.
  const Vector& torque(Values q, Values v, Values a, double payload = 0) {
    cmac_torque(&data_, checked(q, "q"), checked(v, "v"), checked(a, "a"), kilograms(payload), torque_.data());
    return torque_;
  }

  // Whether gravity is known so well, all over the ranges, that friction holds a released arm.
  bool can_guide(double payload = 0) const { return cmac_can_guide(&data_, kilograms(payload)); }

  // The torque that lets a hand move the arm, and leaves it where it is put. Use it with no gains.
  // It is refused unless the arm `can_guide`, whatever `q` and `v` are.
  const Vector& guide(Values q, Values v, double payload = 0) {
    if (cmac_guide(&data_, checked(q, "q"), checked(v, "v"), kilograms(payload), guide_.data())) return guide_;
    const std::string unsure =
        "a released arm could run away: somewhere in the spec's ranges, the model's gravity may be off by more "
        "than friction holds. Let it learn all over the ranges with this payload, for example on the motion from "
        "`cmac-service excite`, and fetch the dynamics again";
    const char* by_geometry = ". With over two joints that seldom suffices without geometry; make the spec with `arm_spec`";
    throw Error("unsupported", data_.links ? unsure : unsure + by_geometry);
  }

 private:
  const double* checked(Values values, const char* what) const {
    if (values.size != joints())
      throw Error("wrong_shape", what + (" takes " + std::to_string(joints())) + " numbers, one for each joint; got " +
                                     std::to_string(values.size));
    if (!values.is_finite()) throw Error("not_finite", what + std::string(" must be finite"));
    return values.data;
  }

  double kilograms(double payload) const {
    if (payload >= 0 && payload <= *data_.max_payload) return payload;
    const auto rule = data_.links ? "is in kg, from 0 to " + std::to_string(*data_.max_payload) : "needs geometry";
    throw Error("bad_input", "payload " + rule + "; got " + std::to_string(payload));
  }

  const cmac_dynamics* with_links() const {
    if (data_.links) return &data_;
    throw Error("unsupported", "the mass matrix and Coriolis torque need geometry; make the spec with `arm_spec`");
  }

  Vector numbers_, gravity_, mass_matrix_, coriolis_, friction_, torque_, guide_;
  cmac_dynamics data_{};
};

}  // namespace cmac
