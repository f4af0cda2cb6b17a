/* TCP sockets. None blocks, raises SIGPIPE or passes to a program that is exec'd. */
#ifndef QW_BASE_SOCKET_H
#define QW_BASE_SOCKET_H

#include "base/error.h"

typedef int qw_socket;
enum { QW_NO_SOCKET = -1 };

/* An IPv4 or IPv6 address and a port. It may be sent to another process as it is. */
typedef struct qw_address {
    uint8_t bytes[16];
    uint16_t port;
    uint16_t is_v6;
} qw_address;

typedef struct qw_address_text {
    char text[56];
} qw_address_text;

/* `host` is a number or a name. Of a name's addresses, the first IPv4 one is preferred. */
qw_status qw_address_find(const char *host, uint16_t port, qw_address *out, qw_error *err);
qw_address_text qw_address_spell(qw_address address);

/* Whether it belongs to this machine. Nothing is sent to find out. */
bool qw_address_is_local(qw_address address);

/* Binds exactly this address; port 0 takes a free one, which qw_socket_address() tells. */
qw_status qw_socket_listen(qw_address address, qw_socket *out, qw_error *err);
qw_status qw_socket_address(qw_socket socket, qw_address *out, qw_error *err);

/* `*out` is QW_NO_SOCKET if nobody is waiting. Fails if the process is out of descriptors. */
qw_status qw_socket_accept(qw_socket listener, qw_socket *out, qw_error *err);

/* Starts to connect. `*out` is QW_NO_SOCKET if that is refused at once; a later refusal shows when
 * the socket is read. */
qw_status qw_socket_connect(qw_address address, qw_socket *out, qw_error *err);

/* TCP lets a socket that calls an unused port of its own machine reach itself. */
bool qw_socket_is_looped(qw_socket socket);

/* Closes it, if it is open, and sets it to QW_NO_SOCKET. What was sent is still delivered. */
void qw_socket_close(qw_socket *socket);

/* A message in two pieces, either of which may be empty. Sending does not write to them. */
typedef struct qw_message {
    void *head;
    size_t head_bytes;
    void *body;
    size_t body_bytes;
} qw_message;

/* These move what they can at once of the message from byte `*done` on, and advance `*done`. They
 * return false if the connection has ended. */
bool qw_socket_send(qw_socket socket, qw_message message, size_t *done);
bool qw_socket_receive(qw_socket socket, qw_message message, size_t *done);

/* A set of sockets to wait for, numbered from 0. */
typedef struct qw_watch qw_watch;

qw_status qw_watch_create(int32_t n_slots, qw_watch **out, qw_error *err);
void qw_watch_free(qw_watch *watch);
void qw_watch_set(qw_watch *watch, int32_t slot, qw_socket socket, bool to_read, bool to_write);

/* Returns when a socket is ready or has ended, or the time is up, or a signal came. */
void qw_watch_wait(qw_watch *watch, double seconds);
bool qw_watch_is_ready(const qw_watch *watch, int32_t slot);

/* Unpredictable bytes from the system. */
qw_status qw_random_bytes(void *out, size_t size_bytes, qw_error *err);

#endif
