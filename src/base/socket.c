#include "base/socket.h"

#include <stdio.h>
#include <string.h>

#include "base/berkeley.h"
#include "base/memory.h"

enum {
    MAX_BYTES_A_CALL = 1 << 30,
    /* A machine that vanishes without a word is noticed after two minutes. */
    KEEPALIVE_IDLE_S = 60,
    KEEPALIVE_PERIOD_S = 10,
    KEEPALIVE_PROBES = 6,
};

typedef struct system_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t size_bytes;
} system_address;

struct qw_watch {
    struct pollfd *slots;
    int32_t n_slots;
};

static system_address to_system(qw_address address) {
    system_address out;
    memset(&out, 0, sizeof out);
    if (address.is_v6) {
        out.v6.sin6_family = AF_INET6;
        out.v6.sin6_port = htons(address.port);
        memcpy(&out.v6.sin6_addr, address.bytes, sizeof out.v6.sin6_addr);
        out.size_bytes = sizeof out.v6;
    } else {
        out.v4.sin_family = AF_INET;
        out.v4.sin_port = htons(address.port);
        memcpy(&out.v4.sin_addr, address.bytes, sizeof out.v4.sin_addr);
        out.size_bytes = sizeof out.v4;
    }
    return out;
}

static qw_address from_system(const system_address *address) {
    qw_address out = {.is_v6 = address->any.sa_family == AF_INET6};
    out.port = ntohs(out.is_v6 ? address->v6.sin6_port : address->v4.sin_port);
    if (out.is_v6)
        memcpy(out.bytes, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
    else
        memcpy(out.bytes, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return out;
}

qw_status qw_address_find(const char *host, uint16_t port, qw_address *out, qw_error *err) {
    const struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    qw_berkeley_start();
    const int result = getaddrinfo(host, NULL, &hints, &found);
    if (result != 0)
        return QW_FAIL(err, QW_ERROR_CLUSTER, "Cannot find the address of \"%s\": %s", host,
                       qw_berkeley_look_up_reason(result).text);
    const struct addrinfo *best = found;
    while (best->ai_family != AF_INET && best->ai_next) best = best->ai_next;
    if (best->ai_family != AF_INET) best = found;
    system_address address = {0};
    memcpy(&address, best->ai_addr,
           best->ai_family == AF_INET ? sizeof address.v4 : sizeof address.v6);
    freeaddrinfo(found);
    *out = from_system(&address);
    out->port = port;
    return QW_OK;
}

qw_address_text qw_address_spell(qw_address address) {
    char host[INET6_ADDRSTRLEN] = "";
    (void)inet_ntop(address.is_v6 ? AF_INET6 : AF_INET, address.bytes, host, sizeof host);
    qw_address_text out;
    (void)snprintf(out.text, sizeof out.text, address.is_v6 ? "[%s]:%d" : "%s:%d", host,
                   address.port);
    return out;
}

/* None of these options is needed for a right result, so a system may refuse them. */
static void set_option(qw_socket socket, int level, int name, int value) {
    (void)setsockopt(socket, level, name, (const char *)&value, sizeof value);
}

static bool configure(qw_socket socket) {
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
#ifdef TCP_KEEPIDLE
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_PERIOD_S);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
#endif
    return qw_berkeley_configure(socket);
}

/* Takes the result of socket() or accept(). */
static qw_status adopt(qw_socket socket, qw_socket *out, qw_error *err) {
    *out = socket;
    if (socket >= 0 && configure(socket)) return QW_OK;
    qw_error_set(err, "Cannot open a socket: %s", qw_last_reason().text);
    if (socket >= 0) qw_berkeley_close(socket);
    *out = QW_NO_SOCKET;
    return QW_ERROR_CLUSTER;
}

static qw_status open_for(qw_address address, qw_socket *out, qw_error *err) {
    qw_berkeley_start();
    return adopt(qw_berkeley_open(address.is_v6 ? AF_INET6 : AF_INET), out, err);
}

bool qw_address_is_local(qw_address address) {
    qw_socket probe = QW_NO_SOCKET;
    address.port = 0;
    const system_address at = to_system(address);
    const bool is_local =
        open_for(address, &probe, NULL) == QW_OK && bind(probe, &at.any, at.size_bytes) == 0;
    qw_socket_close(&probe);
    return is_local;
}

qw_status qw_socket_listen(qw_address address, qw_socket *out, qw_error *err) {
    QW_CHECK(open_for(address, out, err));
    const system_address at = to_system(address);
    if (bind(*out, &at.any, at.size_bytes) == 0 && listen(*out, SOMAXCONN) == 0) return QW_OK;
    const qw_reason reason = qw_last_reason();
    qw_socket_close(out);
    return QW_FAIL(err, QW_ERROR_CLUSTER, "Binding port %d failed at %s: %s", address.port,
                   qw_address_spell(address).text, reason.text);
}

qw_status qw_socket_address(qw_socket socket, qw_address *out, qw_error *err) {
    system_address own = {.size_bytes = sizeof own.v6};
    if (getsockname(socket, &own.any, &own.size_bytes) != 0)
        return QW_FAIL(err, QW_ERROR_CLUSTER, "Cannot read a socket's address: %s",
                       qw_last_reason().text);
    *out = from_system(&own);
    return QW_OK;
}

qw_status qw_socket_accept(qw_socket listener, qw_socket *out, qw_error *err) {
    *out = (qw_socket)accept(listener, NULL, NULL);
    if (*out < 0 && qw_berkeley_failure() != QW_SOCKET_NO_DESCRIPTORS) return QW_OK;
    return adopt(*out, out, err);
}

qw_status qw_socket_connect(qw_address address, qw_socket *out, qw_error *err) {
    QW_CHECK(open_for(address, out, err));
    const system_address to = to_system(address);
    if (connect(*out, &to.any, to.size_bytes) != 0 && qw_berkeley_failure() != QW_SOCKET_MUST_WAIT)
        qw_socket_close(out);
    return QW_OK;
}

bool qw_socket_is_looped(qw_socket socket) {
    system_address other = {.size_bytes = sizeof other.v6};
    qw_address own = {0};
    if (getpeername(socket, &other.any, &other.size_bytes) != 0) return false;
    const qw_address peer = from_system(&other);
    return qw_socket_address(socket, &own, NULL) == QW_OK && memcmp(&own, &peer, sizeof own) == 0;
}

void qw_socket_close(qw_socket *socket) {
    if (*socket < 0) return;
    /* Closing with unread input resets the connection, and the peer may lose our last words. */
    char unread[4096];
    const qw_message room = {.body = unread, .body_bytes = sizeof unread};
    for (int i = 0; i < 64 && qw_berkeley_transfer(*socket, room, false) > 0;) i++;
    qw_berkeley_close(*socket);
    *socket = QW_NO_SOCKET;
}

/* Linux says "wait" of a socket that is still connecting. Other systems say what they say of one
 * that was refused, but keep the refusal as its error. */
static bool may_go_on(qw_socket socket) {
    const qw_socket_failure failure = qw_berkeley_failure();
    if (failure != QW_SOCKET_NOT_CONNECTED) return failure == QW_SOCKET_MUST_WAIT;
    int refusal = 0;
    socklen_t size_bytes = sizeof refusal;
    return getsockopt(socket, SOL_SOCKET, SO_ERROR, (char *)&refusal, &size_bytes) == 0 && !refusal;
}

static bool transfer(qw_socket socket, qw_message message, size_t *done, bool is_sending) {
    const size_t head_done = *done < message.head_bytes ? *done : message.head_bytes;
    const size_t body_left = message.body_bytes - (*done - head_done);
    qw_message rest = {.head_bytes = message.head_bytes - head_done,
                       .body_bytes = body_left < MAX_BYTES_A_CALL ? body_left : MAX_BYTES_A_CALL};
    if (rest.head_bytes) rest.head = (char *)message.head + head_done;
    if (rest.body_bytes) rest.body = (char *)message.body + (*done - head_done);
    if (!rest.head && !rest.body) return true;
    const int64_t moved = qw_berkeley_transfer(socket, rest, is_sending);
    if (moved > 0) *done += (size_t)moved;
    return moved > 0 || (moved < 0 && may_go_on(socket));
}

bool qw_socket_send(qw_socket socket, qw_message message, size_t *done) {
    return transfer(socket, message, done, true);
}

bool qw_socket_receive(qw_socket socket, qw_message message, size_t *done) {
    return transfer(socket, message, done, false);
}

qw_status qw_watch_create(int32_t n_slots, qw_watch **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    const qw_status status = QW_CALLOC(&(*out)->slots, n_slots, err);
    if (status != QW_OK) {
        qw_watch_free(*out);
        *out = NULL;
        return status;
    }
    (*out)->n_slots = n_slots;
    for (int32_t slot = 0; slot < n_slots; slot++) (*out)->slots[slot].fd = QW_NO_SOCKET;
    return QW_OK;
}

void qw_watch_free(qw_watch *watch) {
    if (watch) qw_free(watch->slots);
    qw_free(watch);
}

void qw_watch_set(qw_watch *watch, int32_t slot, qw_socket socket, bool to_read, bool to_write) {
    watch->slots[slot] = (struct pollfd){
        .fd = to_read || to_write ? socket : QW_NO_SOCKET,
        .events = (short)((to_read ? POLLIN : 0) | (to_write ? POLLOUT : 0)),
    };
}

void qw_watch_wait(qw_watch *watch, double seconds) {
    if (qw_berkeley_poll(watch->slots, watch->n_slots, (int)(seconds * 1000))) return;
    for (int32_t slot = 0; slot < watch->n_slots; slot++) watch->slots[slot].revents = 0;
}

bool qw_watch_is_ready(const qw_watch *watch, int32_t slot) {
    return watch->slots[slot].revents != 0;
}
