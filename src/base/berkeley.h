/* Berkeley sockets, for socket.c: the system's declarations, and the calls in which systems differ.
 * Those that are about a failure look at this thread's last call. */
#ifndef QW_BASE_BERKELEY_H
#define QW_BASE_BERKELEY_H

#ifdef _WIN32
#include "base/windows/api.h"
#else
#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#endif

#include "base/path.h"
#include "base/socket.h"

#if !defined(TCP_KEEPIDLE) && defined(TCP_KEEPALIVE)
#define TCP_KEEPIDLE TCP_KEEPALIVE
#endif

/* Comes before the first socket or look-up. */
void qw_berkeley_start(void);

qw_socket qw_berkeley_open(int family);
/* Makes it what socket.h promises. */
bool qw_berkeley_configure(qw_socket socket);
void qw_berkeley_close(qw_socket socket);

/* The bytes moved, 0 at the end, or -1. The body has at most a gigabyte. */
int64_t qw_berkeley_transfer(qw_socket socket, qw_message message, bool is_sending);

/* False if it failed or was interrupted. */
bool qw_berkeley_poll(struct pollfd *slots, int32_t n_slots, int ms);

typedef enum qw_socket_failure {
    QW_SOCKET_MUST_WAIT,
    QW_SOCKET_NOT_CONNECTED, /* yet, or ever */
    QW_SOCKET_NO_DESCRIPTORS,
    QW_SOCKET_BROKEN,
} qw_socket_failure;

qw_socket_failure qw_berkeley_failure(void);

/* Explains what getaddrinfo() returned. */
qw_reason qw_berkeley_look_up_reason(int result);

#endif
