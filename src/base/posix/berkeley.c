#include "base/berkeley.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef MSG_NOSIGNAL
#define MSG_NOSIGNAL 0 /* such systems have SO_NOSIGPIPE */
#endif

void qw_berkeley_start(void) {}

qw_socket qw_berkeley_open(int family) {
    return socket(family, SOCK_STREAM, 0);
}

bool qw_berkeley_configure(qw_socket socket) {
    const int on = 1;
    (void)setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
#ifdef SO_NOSIGPIPE
    (void)setsockopt(socket, SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof on);
#endif
    return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 && fcntl(socket, F_SETFL, O_NONBLOCK) == 0;
}

void qw_berkeley_close(qw_socket socket) {
    (void)close(socket);
}

int64_t qw_berkeley_transfer(qw_socket socket, qw_message message, bool is_sending) {
    struct iovec pieces[] = {{message.head, message.head_bytes},
                             {message.body, message.body_bytes}};
    struct msghdr header = {.msg_iov = pieces, .msg_iovlen = 2};
    return is_sending ? sendmsg(socket, &header, MSG_NOSIGNAL | MSG_DONTWAIT)
                      : recvmsg(socket, &header, MSG_DONTWAIT);
}

bool qw_berkeley_poll(struct pollfd *slots, int32_t n_slots, int ms) {
    return poll(slots, (nfds_t)n_slots, ms) >= 0;
}

qw_socket_failure qw_berkeley_failure(void) {
    if (errno == EAGAIN || errno == EINTR || errno == EINPROGRESS) return QW_SOCKET_MUST_WAIT;
    if (errno == ENOTCONN) return QW_SOCKET_NOT_CONNECTED;
    return errno == EMFILE || errno == ENFILE ? QW_SOCKET_NO_DESCRIPTORS : QW_SOCKET_BROKEN;
}

qw_reason qw_berkeley_look_up_reason(int result) {
    qw_reason reason;
    (void)snprintf(reason.text, sizeof reason.text, "%s", gai_strerror(result));
    return reason;
}

qw_status qw_random_bytes(void *out, size_t size_bytes, qw_error *err) {
    const int source = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    const bool is_read = source >= 0 && read(source, out, size_bytes) == (ssize_t)size_bytes;
    const qw_reason reason = qw_last_reason();
    if (source >= 0) (void)close(source);
    if (is_read) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FILE, "Cannot read /dev/urandom: %s", reason.text);
}
