// The frames that a real-time client needs, without I/O. docs/protocol.md is the reference.
#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <cstring>
#include <initializer_list>

namespace cmac {

// A view of numbers, from anything contiguous: std::array, std::vector, an Eigen vector.
struct Values {
  const double* data = nullptr;
  std::size_t size = 0;

  Values() = default;
  Values(const double* first, std::size_t count) : data(first), size(count) {}
  template <class Container>
  Values(const Container& values) : data(values.data()), size(values.size()) {}
};

// What a reply says about its request.
enum Flag : std::uint8_t {
  kClamped = 1,
  kLimited = 2,
  kNotLearned = 4,
  kFrozen = 8,
  kShadow = 16,
  kTripped = 32,
  kShed = 64,
};

namespace wire {

enum Kind : std::uint8_t { kStep = 3, kClaim = 4 };
enum Option : std::uint8_t { kApplied = 1, kUsed = 2, kAhead = 4, kNumbered = 8, kNoLearning = 16 };

constexpr int kProtocol = 1;
constexpr int kMaxLead = 1000;
constexpr std::uint64_t kMaxNumber = std::uint64_t{1} << 53;

struct Header {
  std::uint8_t kind;
  std::uint8_t bits;  // A request's options, a reply's flags.
  std::uint16_t lead;
  std::uint32_t count;  // A request's rows, a step reply's lag.
  std::uint64_t number;
};
static_assert(sizeof(Header) == 16 && boost::endian::order::native == boost::endian::order::little,
              "frames are copied as they lie in memory");

// Vectors that are empty are left out of the frame.
struct Step {
  std::uint64_t tick;
  Values desired, feedback, velocity, applied, used, ahead;
  int lead;
  bool learn;
};

inline Header header_of(const char* frame) {
  Header header;
  std::memcpy(&header, frame, sizeof header);
  return header;
}

inline Header claim(std::uint64_t caller) { return {kClaim, 0, 0, 0, caller}; }

inline std::size_t step_bytes(int options, std::size_t inputs, std::size_t outputs) {
  const std::size_t per_output = 2 + bool(options & kApplied) + bool(options & kUsed);
  return sizeof(Header) + sizeof(double) * ((options & kAhead ? 2 : 1) * inputs + per_output * outputs);
}

inline std::size_t step_reply_bytes(std::size_t outputs) { return sizeof(Header) + sizeof(double) * outputs; }

// Writes the frame and returns its size.
inline std::size_t encode(const Step& step, char* frame) {
  const int options = kNumbered | (step.applied.size ? kApplied : 0) | (step.used.size ? kUsed : 0) |
                      (step.ahead.size ? kAhead : 0) | (step.learn ? 0 : kNoLearning);
  const Header header{kStep, std::uint8_t(options), std::uint16_t(step.lead), 1, step.tick};
  std::memcpy(frame, &header, sizeof header);
  std::size_t size = sizeof header;
  for (Values values : {step.desired, step.feedback, step.velocity, step.applied, step.used, step.ahead}) {
    if (values.size) std::memcpy(frame + size, values.data, sizeof(double) * values.size);
    size += sizeof(double) * values.size;
  }
  return size;
}

inline Header decode_step_reply(const char* frame, std::size_t outputs, double* values) {
  std::memcpy(values, frame + sizeof(Header), sizeof(double) * outputs);
  return header_of(frame);
}

}  // namespace wire
}  // namespace cmac
