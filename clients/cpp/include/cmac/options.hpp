// What a caller asks for, what the server describes, and the error when the two do not meet.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "cmac/wire.hpp"

namespace cmac {

struct Options {
  std::string url = "http://127.0.0.1:8000";
  std::string model;
  std::string token;                // Empty: the environment's CMAC_TOKEN, if any.
  std::string ca_file;              // The authority to trust for https://. Empty: the system's.
  std::vector<std::string> joints;  // If given, the model must have these outputs in this order,
  double rate_hz = 0;               // and this rate.
  std::vector<double> limit;        // One number, or one for each joint. Only tightens the model's.
  std::vector<double> rate_limit;   // The same, per second.
  double hold_s = 0.05;             // A reply is used at full strength until it is this late.
  double fade_s = 0.2;              // From the replies to gravity or zero, and back.
  double timeout_s = 30;            // For the first connection.
  std::vector<double> total_rate_limit;  // As `rate_limit`, for feedback plus feedforward.
  // The I/O thread's priority: 1 to 99 under SCHED_FIFO, or 0 for an ordinary one, and the CPUs that it may
  // run on. Without them it has those of the thread that constructs the client.
  std::optional<int> io_priority;
  std::vector<int> io_cpus;
};

// One entry for each output, in its unit. Rates are per second.
struct Limits {
  static constexpr double kNone = std::numeric_limits<double>::max();

  std::vector<double> limit, rate_limit;
  std::vector<double> total_rate_limit;               // Of feedback plus feedforward,
  std::vector<double> usual_total_rate;               // and what that keeps to unless the replies move faster.
  std::vector<std::array<double, 2>> position_range;  // Of desired position plus offset, for position commands.
};

// `code` is one of the stable codes in docs/protocol.md.
struct Error : std::runtime_error {
  std::string code;
  Error(std::string stable_code, const std::string& message)
      : std::runtime_error(message), code(std::move(stable_code)) {}
};

inline const Options& checked(const Options& options) {
  for (double time_s : {options.hold_s, options.fade_s, options.timeout_s})
    if (!(time_s >= 0 && time_s < 1e6))
      throw Error("bad_input", "hold_s, fade_s and timeout_s are from 0 to 1e6; got " + std::to_string(time_s));
  return options;
}

// Reads an error frame, or the body of an HTTP refusal.
inline Error decode_error(const std::string& text, const std::string& code_otherwise = "malformed_frame") {
  try {
    const auto error = nlohmann::json::parse(text).at("error");
    return {error.at("code").get<std::string>(), error.at("message").get<std::string>()};
  } catch (const nlohmann::json::exception&) {
    return {code_otherwise, "expected an answer from cmac-service, got '" + text.substr(0, 200) + "'"};
  }
}

// The first frame of a stream, with the limits that hold for this caller.
struct Description : Limits {
  std::vector<std::string> inputs, outputs;
  double rate_hz = 0;
  std::string command;  // "torque" or "position".
  bool outside_torque;  // Whether a step's reply can hold it.
  bool dynamics;        // Whether there is a copy to fall back on.
  double max_payload;   // kg. Negative where the model takes no payload.
  std::vector<double> motion_limit;  // With `dynamics`: the spec's velocities, then its accelerations.
  nlohmann::json units;              // Of an arm's joints, and then of its efforts.

  Description(const std::string& text, const Options& options) {
    try {
      read(nlohmann::json::parse(text), options);
    } catch (const nlohmann::json::exception&) {
      throw decode_error(text);
    }
    check_joints(text, options);
    if (options.rate_hz) expect_same("rate in Hz", rate_hz, options.rate_hz);
  }

  // Throws unless the text describes a model, with the caller's joints if it has named them.
  static void check_joints(const std::string& text, const Options& options) try {
    const auto names = nlohmann::json::parse(text).at("model").at("outputs");
    if (!options.joints.empty()) expect_same("outputs", names, options.joints);
  } catch (const nlohmann::json::exception&) {
    throw decode_error(text);
  }

  // Throws unless a loop that was set up for `before` can go on with this model.
  void expect(const Description& before) const {
    expect_same("outputs", outputs, before.outputs);
    expect_same("inputs", inputs, before.inputs);
    expect_same("command", command, before.command);
    expect_same("units", units, before.units);
    expect_same("rate in Hz", rate_hz, before.rate_hz);
  }

 private:
  static constexpr double kDefaultRateLimit = 1000;  // Per second, for an output whose spec gives none,
  static constexpr double kFullScaleS = 0.1;         // and no faster than its whole limit in this time.

  void read(const nlohmann::json& message, const Options& options) {
    if (message.at("protocol") != wire::kProtocol) throw Error("unsupported", "the server speaks another protocol");
    const auto& model = message.at("model");
    if (model.at("rate_hz").is_null())
      throw Error("unsupported", "'" + options.model +
                                     "' cannot step: its spec needs `arm` with each joint's `kp` and `kd`, or "
                                     "`control` and the outputs' limits");
    model.at("inputs").get_to(inputs);
    model.at("outputs").get_to(outputs);
    model.at("rate_hz").get_to(rate_hz);
    command = model.value("command", "torque");
    units = model.value("units", nlohmann::json());
    outside_torque = model.value("outside_torque", false);
    dynamics = model.value("dynamics", false);
    const auto heaviest = model.value("max_payload", nlohmann::json(kNone));
    max_payload = heaviest.is_null() ? -1 : heaviest.get<double>();
    if (const auto most = model.value("motion_limit", nlohmann::json()); !most.is_null()) most.get_to(motion_limit);
    motion_limit.resize(2 * outputs.size());
    const auto totals = model.value("total_rate_limit", nlohmann::json());
    const auto usuals = model.value("usual_total_rate", nlohmann::json());
    const auto ranges = model.value("position_range", nlohmann::json());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      limit.push_back(tightest(model.at("limit").at(i), kNone, options.limit, i));
      const double usual = std::min(kDefaultRateLimit, limit[i] / kFullScaleS);
      rate_limit.push_back(tightest(model.at("rate_limit").at(i), usual, options.rate_limit, i));
      total_rate_limit.push_back(
          tightest(totals.is_null() ? totals : totals.at(i), kNone, options.total_rate_limit, i));
      usual_total_rate.push_back(
          std::min(total_rate_limit[i], tightest(usuals.is_null() ? usuals : usuals.at(i), kNone, {}, i)));
      if (ranges.is_null()) continue;
      position_range.push_back({-kNone, kNone});
      if (!ranges.at(i).is_null()) ranges.at(i).get_to(position_range.back());
    }
  }

  double tightest(const nlohmann::json& spec, double usual, const std::vector<double>& given, std::size_t i) const {
    const double own = spec.is_null() ? usual : spec.get<double>();
    if (given.empty()) return own;
    if ((given.size() != 1 && given.size() != outputs.size()) || !(given[i % given.size()] > 0))
      throw Error("bad_input", "a limit is one positive number, or " + std::to_string(outputs.size()) + "; got " +
                                   nlohmann::json(given).dump());
    return std::min(own, given[i % given.size()]);
  }

  static void expect_same(const std::string& what, const nlohmann::json& actual, const nlohmann::json& expected) {
    if (actual != expected)
      throw Error("mismatch",
                  "the model has the " + what + " " + actual.dump() + ", but the caller expects " + expected.dump());
  }
};

}  // namespace cmac
