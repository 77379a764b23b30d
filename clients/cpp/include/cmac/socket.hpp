// Where a server is, and a TCP socket to it with or without TLS.
#pragma once

#include <utility>  // Boost 1.74 needs this first under C++20.

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/websocket/teardown.hpp>
#include <cstdlib>
#include <string>

#include "cmac/options.hpp"

namespace cmac::detail {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

struct Endpoint {
  bool secure;
  std::string authority, host, port, target, token;
  asio::ssl::context tls{asio::ssl::context::tls_client};

  explicit Endpoint(const Options& options) : token(options.token) {
    read_url(options.url);
    const auto& name = options.model;
    if (name.empty() || !is_printable(name) || name.find_first_of("/?#%") != name.npos)
      throw Error("bad_name", "a name is made of letters, digits, '-' and '_'; got '" + name + "'");
    target += "/v1/models/" + name + "/stream";
    if (const char* inherited = std::getenv("CMAC_TOKEN"); inherited && token.empty()) token = inherited;
    if (!is_printable(token))
      throw Error("bad_input", "a token is printable ASCII without spaces; check for a trailing newline");
    if (!secure && !options.ca_file.empty()) throw Error("bad_input", "`ca_file` is for an https:// URL");
    if (secure) trust(options.ca_file);
  }

 private:
  static bool is_printable(const std::string& text) {
    return std::all_of(text.begin(), text.end(), [](char c) { return c >= '!' && c <= '~'; });
  }

  void read_url(const std::string& url) {
    const auto mark = url.find("://");
    const auto scheme = url.substr(0, mark), rest = mark == url.npos ? "" : url.substr(mark + 3);
    secure = scheme == "https" || scheme == "wss";
    authority = rest.substr(0, rest.find('/'));
    if (!(secure || scheme == "http" || scheme == "ws") || authority.empty() || !is_printable(url) ||
        url.find_first_of("@?#") != url.npos)
      throw Error("bad_input", "expected a URL such as 'http://127.0.0.1:8000', without credentials or query");
    target = rest.substr(authority.size());
    if (!target.empty() && target.back() == '/') target.pop_back();
    const auto colon = authority.back() == ']' ? authority.npos : authority.rfind(':');
    host = authority.substr(0, colon);
    port = colon != authority.npos ? authority.substr(colon + 1) : secure ? "443" : "80";
    if (host[0] == '[') host = host.substr(1, host.size() - 2);
  }

  void trust(const std::string& ca_file) {
    boost::system::error_code error;
    tls.set_verify_mode(asio::ssl::verify_peer);
    tls.set_verify_callback(asio::ssl::host_name_verification(host));
    SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
    ca_file.empty() ? tls.set_default_verify_paths(error) : tls.load_verify_file(ca_file, error);
    if (error) throw Error("bad_input", "cannot read the authority '" + ca_file + "': " + error.message());
  }
};

// One stream type for both cases, so that the websocket's templates are compiled once.
struct Socket {
  using executor_type = Tcp::socket::executor_type;

  asio::ssl::stream<Tcp::socket> tls;
  bool secure;

  Socket(asio::io_context& io, Endpoint& endpoint) : tls(io, endpoint.tls), secure(endpoint.secure) {}

  Tcp::socket& next_layer() { return tls.next_layer(); }
  executor_type get_executor() { return tls.get_executor(); }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    if (secure) return tls.async_read_some(buffers, std::forward<Handler>(handler));
    next_layer().async_read_some(buffers, std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    if (secure) return tls.async_write_some(buffers, std::forward<Handler>(handler));
    next_layer().async_write_some(buffers, std::forward<Handler>(handler));
  }
};

// The websocket's closing handshake has already marked the end, so TLS needs none of its own.
template <class Handler>
void async_teardown(boost::beast::role_type role, Socket& socket, Handler&& handler) {
  boost::beast::websocket::async_teardown(role, socket.next_layer(), std::forward<Handler>(handler));
}

}  // namespace cmac::detail
