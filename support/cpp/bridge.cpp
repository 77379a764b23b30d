// The C++ client behind a C interface, so that the Python tests and benchmarks drive both clients alike.
#include <cmac/realtime.hpp>

using Json = nlohmann::json;
using Vector = std::vector<double>;

namespace {

thread_local std::uint64_t allocations = 0;

struct Handle {
  cmac::Realtime model;
  std::uint64_t allocations_in_step = 0;
};

const char* answer(const Json& value) {
  thread_local std::string text;
  return (text = value.dump()).c_str();
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

extern "C" {

const char* open_model(const char* text) try {
  const Json given = Json::parse(text);
  cmac::Options options;
  options.url = given.at("url");
  options.model = given.at("model");
  options.token = given.value("token", "");
  options.ca_file = given.value("ca_file", "");
  options.joints = given.value("joints", options.joints);
  options.rate_hz = given.value("rate_hz", options.rate_hz);
  options.limit = given.value("limit", options.limit);
  options.rate_limit = given.value("rate_limit", options.rate_limit);
  options.hold_s = given.value("hold_s", options.hold_s);
  options.fade_s = given.value("fade_s", options.fade_s);
  options.timeout_s = given.value("timeout", options.timeout_s);
  auto* handle = new Handle{cmac::Realtime(options)};
  return answer({{"handle", reinterpret_cast<std::uintptr_t>(handle)}, {"outputs", handle->model.model().outputs}});
} catch (const cmac::Error& error) {
  return answer({{"error", {{"code", error.code}, {"message", error.what()}}}});
}

void close_model(Handle* handle) { delete handle; }

void restart(Handle* handle) { handle->model.restart(); }

// `values` holds desired, feedback, velocity, applied and ahead, of these sizes. Returns the seconds it took.
double step(Handle* handle, const double* values, const std::size_t* sizes, int lead, int elapsed, bool learn,
            double* output) {
  cmac::Values parts[5];
  for (int i = 0; i < 5; values += sizes[i++]) parts[i] = {values, sizes[i]};
  const auto before = allocations;
  const auto start = std::chrono::steady_clock::now();
  const Vector& result = handle->model.step(parts[0], parts[1], parts[2], {parts[3], parts[4], lead, elapsed, learn});
  const auto end = std::chrono::steady_clock::now();
  handle->allocations_in_step += allocations - before;
  std::copy(result.begin(), result.end(), output);
  return std::chrono::duration<double>(end - start).count();
}

const char* status(Handle* handle) {
  const cmac::Status now = handle->model.status();
  const auto error = handle->model.last_error();
  return answer({{"state", int(now.state)}, {"connected", now.connected}, {"age", now.age}, {"ticks", now.ticks},
                 {"misses", now.misses}, {"drops", now.drops}, {"refused", now.refused},
                 {"reconnects", now.reconnects}, {"flags", now.flags}, {"lag", now.lag},
                 {"error", error ? error->code : ""}, {"allocations", allocations},
                 {"allocations_in_step", handle->allocations_in_step}});
}

// The rest answer the cases of cases.json.

const char* encode_step(const char* text) {
  const Json given = Json::parse(text);
  Vector parts[6];
  int i = 0;
  for (const char* name : {"desired", "feedback", "velocity", "applied", "used", "ahead"})
    parts[i++] = given.value(name, Vector{});
  std::vector<std::uint8_t> frame(4096);
  const cmac::wire::Step step{given["number"], parts[0], parts[1], parts[2], parts[3], parts[4], parts[5],
                              given.value("lead", 0), given.value("learn", true)};
  frame.resize(cmac::wire::encode(step, reinterpret_cast<char*>(frame.data())));
  return answer(frame);
}

const char* encode_claim(std::uint64_t caller) {
  const auto header = cmac::wire::claim(caller);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&header);
  return answer(std::vector(bytes, bytes + sizeof header));
}

const char* decode_step_reply(const char* frame, int outputs) {
  Vector y(outputs);
  const auto header = cmac::wire::decode_step_reply(frame, outputs, y.data());
  return answer({{"number", header.number}, {"flags", header.bits}, {"lead", header.lead}, {"lag", header.count},
                 {"y", y}});
}

const char* run_policy(const char* text) {
  const Json given = Json::parse(text);
  cmac::Policy policy(given["rate_hz"], given["limit"], given["rate_limit"], given["hold_s"], given["fade_s"]);
  Json results;
  for (const Json& tick : given["ticks"]) {
    if (tick.value("restart", false)) policy.restart();
    policy.tick += tick.value("elapsed", 1);
    for (const Json& reply : tick.value("replies", Json::array())) {
      Vector y;
      for (const Json& value : reply["y"]) y.push_back(value.is_null() ? NAN : value.get<double>());
      policy.offer(reply["number"], reply.value("lead", 0), y.data());
    }
    results.push_back({{"output", policy.advance(tick.value("silence", 0.0))}, {"lead", policy.lead()}});
  }
  return answer(results);
}
}
