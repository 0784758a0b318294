#include "http/client.h"

#include <curl/curl.h>

#include <csignal>
#include <list>
#include <memory>
#include <vector>

namespace journal::http {
namespace {

// Of a response only the status and Retry-After matter. The rest is read to keep the connection.
constexpr size_t response_bytes = size_t{64} << 10;
constexpr long idle_connections = 64;

struct Transfer {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{curl_easy_init(), curl_easy_cleanup};
  void* tag = nullptr;
  size_t received = 0;

  bool add_header(const char* line) {
    curl_slist* list = curl_slist_append(headers.get(), line);
    if (headers == nullptr) headers.reset(list);
    return list != nullptr;
  }

  template <class Value>
  bool set(CURLoption option, Value value) {
    return curl_easy_setopt(handle.get(), option, value) == CURLE_OK;
  }
};

size_t discard(char* /*data*/, size_t /*one*/, size_t bytes, void* transfer) {
  size_t& received = static_cast<Transfer*>(transfer)->received;
  received += bytes;
  return received <= response_bytes ? bytes : 0;
}

// libcurl follows no redirect and checks certificates unless it is told otherwise.
bool configure(Transfer& transfer, const Request& request) {
  for (const char* header : request.headers) {
    if (!transfer.add_header(header)) return false;
  }
  if (request.ca_file[0] != '\0') {
    if (!transfer.set(CURLOPT_CAINFO, request.ca_file)) return false;
    transfer.set(CURLOPT_CAPATH, nullptr);
  }
// Ubuntu 22.04's libcurl has neither of these.
#if LIBCURL_VERSION_NUM >= 0x075700
  // Without this, a request that times out would wait for the thread that is resolving its host.
  transfer.set(CURLOPT_QUICK_EXIT, 1L);
  transfer.set(CURLOPT_PROTOCOLS_STR, "http,https");
#endif
  return transfer.add_header("Expect:") && transfer.set(CURLOPT_URL, request.url) &&
         transfer.set(CURLOPT_PROXY, "") && transfer.set(CURLOPT_NOSIGNAL, 1L) &&
         transfer.set(CURLOPT_HTTPHEADER, transfer.headers.get()) &&
         transfer.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size())) &&
         transfer.set(CURLOPT_COPYPOSTFIELDS, request.body.data()) &&
         transfer.set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout_ms)) &&
         transfer.set(CURLOPT_HEADERFUNCTION, discard) &&
         transfer.set(CURLOPT_HEADERDATA, &transfer) &&
         transfer.set(CURLOPT_WRITEFUNCTION, discard) &&
         transfer.set(CURLOPT_WRITEDATA, &transfer) && transfer.set(CURLOPT_PRIVATE, &transfer);
}

// libcurl resolves names in threads, which inherit this mask and so never run PostgreSQL's
// handlers.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &outer_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &outer_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t outer_{};
};

// libcurl keeps open connections and the authorities that it has read with a multi handle, and has
// no call that forgets them.
struct Pool {
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(),
                                                              curl_multi_cleanup};
  size_t requests = 0;
};

// It lasts as long as the process.
class CurlClient final : public Client {
 public:
  bool is_valid_url(const char* url) override {
    CURLU* parts = curl_url();
    const bool is_valid = parts != nullptr &&
                          curl_url_set(parts, CURLUPART_URL, url, CURLU_DISALLOW_USER) == CURLUE_OK;
    curl_url_cleanup(parts);
    return is_valid;
  }

  bool post(const Request& request) override {
    std::unique_ptr<Transfer> transfer(new (std::nothrow) Transfer{.tag = request.tag});
    if (transfer == nullptr || transfer->handle == nullptr || !configure(*transfer, request) ||
        (current_ == nullptr && !add_pool()) ||
        curl_multi_add_handle(current_->multi.get(), transfer->handle.get()) != CURLM_OK) {
      return false;
    }
    ++current_->requests;
    // next_response takes it back from the handle.
    return transfer.release() != nullptr;
  }

  void start_afresh() override {
    current_ = nullptr;
    close_old_pools();
  }

  std::span<const Socket> sockets() override { return sockets_; }

  std::optional<long> timeout_ms() override {
    std::optional<long> least;
    for (const Pool& pool : pools_) {
      long timeout = -1;
      curl_multi_timeout(pool.multi.get(), &timeout);
      if (timeout >= 0) least = std::min(timeout, least.value_or(timeout));
    }
    return least;
  }

  // A pool ignores the sockets of the others.
  void advance(std::span<const Socket> ready) override {
    const SignalsBlocked blocked;
    int running = 0;
    for (const Pool& pool : pools_) {
      for (const Socket& socket : ready) {
        const int events =
            (socket.reads ? CURL_CSELECT_IN : 0) | (socket.writes ? CURL_CSELECT_OUT : 0);
        curl_multi_socket_action(pool.multi.get(), socket.descriptor, events, &running);
      }
      curl_multi_socket_action(pool.multi.get(), CURL_SOCKET_TIMEOUT, 0, &running);
    }
  }

  std::optional<Response> next_response() override {
    for (Pool& pool : pools_) {
      if (const std::optional<Response> response = next_response_of(pool)) return response;
    }
    close_old_pools();
    return std::nullopt;
  }

 private:
  bool add_pool() {
    try {
      pools_.emplace_back();
    } catch (const std::bad_alloc&) {
      return false;
    }
    CURLM* multi = pools_.back().multi.get();
    if (multi == nullptr) {
      pools_.pop_back();
      return false;
    }
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, idle_connections);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, &sockets_);
    current_ = &pools_.back();
    return true;
  }

  void close_old_pools() {
    pools_.remove_if([&](const Pool& pool) { return &pool != current_ && pool.requests == 0; });
  }

  static std::optional<Response> next_response_of(Pool& pool) {
    int left = 0;
    const CURLMsg* message = curl_multi_info_read(pool.multi.get(), &left);
    if (message == nullptr) return std::nullopt;
    CURL* handle = message->easy_handle;
    void* owner = nullptr;
    long status = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, &owner);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retry_after);
    const std::unique_ptr<Transfer> transfer(static_cast<Transfer*>(owner));
    const Response response{transfer->tag, status < 200 ? 0 : static_cast<int>(status),
                            curl_easy_strerror(message->data.result), retry_after};
    curl_multi_remove_handle(pool.multi.get(), handle);
    --pool.requests;
    return response;
  }

  static int on_socket(CURL* /*handle*/, curl_socket_t descriptor, int wanted, void* list,
                       void* /*unused*/) noexcept {
    auto& sockets = *static_cast<std::vector<Socket>*>(list);
    std::erase_if(sockets, [&](const Socket& socket) { return socket.descriptor == descriptor; });
    if (wanted == CURL_POLL_REMOVE || wanted == CURL_POLL_NONE) return 0;
    try {
      sockets.push_back({descriptor, (wanted & CURL_POLL_IN) != 0, (wanted & CURL_POLL_OUT) != 0});
    } catch (const std::bad_alloc&) {
      return -1;
    }
    return 0;
  }

  std::vector<Socket> sockets_;
  std::list<Pool> pools_;
  // The pool that takes new requests. The others only finish theirs.
  Pool* current_ = nullptr;
};

}  // namespace
}  // namespace journal::http

extern "C" [[gnu::visibility("default")]] journal::http::Client* journal_http_client() {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) return nullptr;
  return new (std::nothrow) journal::http::CurlClient;
}
