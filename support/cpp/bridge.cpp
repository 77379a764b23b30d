// The C++ client behind a C interface, so that the Python tests and benchmarks drive both clients alike.
#include <dlfcn.h>
#include <netdb.h>
#include <pthread.h>

#include <cmac/realtime.hpp>

using Json = nlohmann::json;
using Vector = std::vector<double>;

namespace {

thread_local std::uint64_t allocations = 0, locks = 0;

struct Handle {
  cmac::Realtime model;
  std::uint64_t allocations_in_step = 0, locks_in_step = 0;
};

const char* answer(const Json& value) {
  thread_local std::string text;
  return (text = value.dump()).c_str();
}

const char* refuse(const cmac::Error& error) {
  return answer({{"error", {{"code", error.code}, {"message", error.what()}}}});
}

// JSON has no NaN, so null stands for it.
Vector numbers(const Json& values) {
  Vector read;
  for (const Json& value : values) read.push_back(value.is_null() ? NAN : value.get<double>());
  return read;
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto lock = reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return lock(mutex);
}

// The bridge's own resolver. It stalls on one name, knows no other, and asks the system about loopback only.
int getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** found) {
  const std::string name = host;
  if (name == "stalls.invalid") std::this_thread::sleep_for(std::chrono::minutes(10));
  if (name != "127.0.0.1" && name != "localhost" && name != "::1") return EAI_NONAME;
  return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(host, port, hints, found);
}

static void read_options(const Json& given, cmac::Options& options) {
  options.url = given.at("url");
  options.model = given.at("model");
  options.token = given.value("token", "");
  options.ca_file = given.value("ca_file", "");
  options.joints = given.value("joints", options.joints);
  options.rate_hz = given.value("rate_hz", options.rate_hz);
  options.limit = given.value("limit", options.limit);
  options.rate_limit = given.value("rate_limit", options.rate_limit);
  options.total_rate_limit = given.value("total_rate_limit", options.total_rate_limit);
  if (given.contains("io_priority")) options.io_priority = given.at("io_priority").get<int>();
  options.io_cpus = given.value("io_cpus", options.io_cpus);
  options.hold_s = given.value("hold_s", options.hold_s);
  options.fade_s = given.value("fade_s", options.fade_s);
  options.timeout_s = given.value("timeout", options.timeout_s);
}

const char* open_model(const char* text) try {
  cmac::Options options;
  read_options(Json::parse(text), options);
  auto* handle = new Handle{cmac::Realtime(options)};
  return answer({{"handle", reinterpret_cast<std::uintptr_t>(handle)}, {"outputs", handle->model.model().outputs}});
} catch (const cmac::Error& error) {
  return refuse(error);
}

const char* fetch_dynamics(const char* text) try {
  cmac::Options options;
  read_options(Json::parse(text), options);
  return answer({{"numbers", cmac::fetch_dynamics(options).numbers()}});
} catch (const cmac::Error& error) {
  return refuse(error);
}

// One method of a Dynamics, `repeat` times. Returns its result, its allocations and locks, and the seconds of one call.
const char* evaluate(const char* text) try {
  const Json given = Json::parse(text);
  std::optional<cmac::Dynamics> original(numbers(given["numbers"]));
  cmac::Dynamics robot = *original;
  original.reset();  // A copy stands alone.
  const Vector q = numbers(given["q"]), v = numbers(given["v"]), a = numbers(given["a"]), *result = nullptr;
  const std::string method = given["method"];
  const double kg = given["payload"];
  const int repeat = given["repeat"];
  const auto before = allocations, locked = locks;
  const std::clock_t start = std::clock();
  for (int i = 0; i < repeat; ++i)
    result = &(method == "gravity"       ? robot.gravity(q, kg)
               : method == "mass_matrix" ? robot.mass_matrix(q, kg)
               : method == "coriolis"    ? robot.coriolis(q, v, kg)
               : method == "friction"    ? robot.friction(v, kg)
               : method == "torque"      ? robot.torque(q, v, a, kg)
                                         : robot.guide(q, v, kg));
  const double seconds = double(std::clock() - start) / CLOCKS_PER_SEC / repeat;
  const auto made = allocations - before;
  return answer({{"result", *result}, {"allocations", made}, {"locks", locks - locked}, {"seconds", seconds}});
} catch (const cmac::Error& error) {
  return refuse(error);
}

void close_model(Handle* handle) { delete handle; }

void restart(Handle* handle) { handle->model.restart(); }

// `values` holds desired, feedback, velocity, applied, ahead, position and payload, of these sizes.
// Returns the seconds it took.
double step(Handle* handle, const double* values, const std::size_t* sizes, int lead, int elapsed, bool learn,
            double* output) {
  cmac::Values parts[7];
  for (int i = 0; i < 7; values += sizes[i++]) parts[i] = {values, sizes[i]};
  cmac::Extras extras{parts[3], parts[4], lead, elapsed, learn, parts[5], {}};
  if (parts[6].size) extras.payload = *parts[6].data;
  const auto before = allocations, locked = locks;
  const auto start = std::chrono::steady_clock::now();
  const Vector& result = parts[1].size || parts[2].size ? handle->model.step(parts[0], parts[1], parts[2], extras)
                                                        : handle->model.step(parts[0], extras);
  const auto end = std::chrono::steady_clock::now();
  handle->allocations_in_step += allocations - before;
  handle->locks_in_step += locks - locked;
  std::copy(result.begin(), result.end(), output);
  return std::chrono::duration<double>(end - start).count();
}

const char* status(Handle* handle) {
  const cmac::Status now = handle->model.status();
  const auto error = handle->model.last_error();
  return answer({{"state", int(now.state)}, {"connected", now.connected}, {"age", now.age}, {"ticks", now.ticks},
                 {"misses", now.misses}, {"drops", now.drops}, {"refused", now.refused},
                 {"reconnects", now.reconnects}, {"flags", now.flags}, {"lag", now.lag},
                 {"contact", now.contact}, {"outside_torque", handle->model.outside_torque()},
                 {"error", error ? error->code : ""}, {"allocations", allocations},
                 {"allocations_in_step", handle->allocations_in_step}, {"locks", locks},
                 {"locks_in_step", handle->locks_in_step}});
}

// The rest answer the cases of cases.json.

const char* encode_step(const char* text) {
  const Json given = Json::parse(text);
  Vector parts[7];
  int i = 0;
  for (const char* name : {"desired", "feedback", "velocity", "applied", "used", "ahead", "position"})
    parts[i++] = given.value(name, Vector{});
  std::vector<std::uint8_t> frame(4096);
  cmac::wire::Step step{given["number"], parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], {},
                        given.value("lead", 0), given.value("learn", true), given.value("outside", false)};
  if (given.contains("payload")) step.payload = given["payload"].get<double>();
  frame.resize(cmac::wire::encode(step, reinterpret_cast<char*>(frame.data())));
  return answer(frame);
}

const char* encode_claim(std::uint64_t caller) {
  const auto header = cmac::wire::claim(caller);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&header);
  return answer(std::vector(bytes, bytes + sizeof header));
}

const char* decode_step_reply(const char* frame, int outputs, bool outside) {
  Vector y(2 * outputs);
  const auto header = cmac::wire::decode_step_reply(frame, cmac::wire::step_reply_bytes(outputs, outside), y.data());
  const auto middle = y.begin() + outputs;
  return answer({{"number", header.number}, {"flags", header.bits}, {"lead", header.lead}, {"lag", header.count},
                 {"y", Vector(y.begin(), middle)}, {"outside_torque", Vector(middle, y.end())}});
}

const char* run_policy(const char* text) {
  const Json given = Json::parse(text);
  cmac::Limits limits{given["limit"], given["rate_limit"], Vector(given["limit"].size(), cmac::Limits::kNone), {}, {}};
  limits.total_rate_limit = given.value("total_rate_limit", limits.total_rate_limit);
  limits.usual_total_rate = given.value("usual_total_rate", limits.total_rate_limit);
  limits.position_range = given.value("position_range", limits.position_range);
  cmac::Policy policy(given["rate_hz"], limits, given["hold_s"], given["fade_s"]);
  Json results;
  for (const Json& tick : given["ticks"]) {
    if (tick.value("restart", false)) policy.restart();
    policy.begin_tick(tick.value("elapsed", 1), tick.value("idle", 0.0));
    for (const Json& reply : tick.value("replies", Json::array()))
      policy.offer(reply["number"], reply.value("lead", 0), numbers(reply["y"]).data(), !reply.value("off", false));
    const Vector base = tick.value("base", Vector{}), gravity = tick.value("gravity", given.value("gravity", Vector{}));
    const Vector& output = policy.advance(tick.value("silence", 0.0), base.empty() ? nullptr : base.data(),
                                          [&] { return gravity.empty() ? nullptr : gravity.data(); });
    results.push_back({{"output", output}, {"lead", policy.lead()}});
  }
  return answer(results);
}
}
