#include "base/berkeley.h"

#include <bcrypt.h>

#include "base/thread.h"

/* A failure shows in the first call that follows. */
static void start(void) {
    WSADATA found;
    (void)WSAStartup(MAKEWORD(2, 2), &found);
}

void qw_berkeley_start(void) {
    static qw_once once = QW_ONCE_INIT;
    qw_once_run(&once, start);
}

/* Only the low 32 bits of a handle count. */
qw_socket qw_berkeley_open(int family) {
    return (qw_socket)WSASocketW(family, SOCK_STREAM, 0, NULL, 0,
                                 WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
}

/* A port can be bound again at once without SO_REUSEADDR, which here would let two listen on it. */
bool qw_berkeley_configure(qw_socket socket) {
    u_long on = 1;
    (void)SetHandleInformation((HANDLE)(intptr_t)socket, HANDLE_FLAG_INHERIT, 0);
    return ioctlsocket(socket, FIONBIO, &on) == 0;
}

void qw_berkeley_close(qw_socket socket) {
    (void)closesocket(socket);
}

/* Windows takes all of a message to send or none, and copies it, so long ones go in parts. */
int64_t qw_berkeley_transfer(qw_socket socket, qw_message message, bool is_sending) {
    enum { MOST_BODY_BYTES = 4 << 20 };
    WSABUF pieces[] = {{(ULONG)message.head_bytes, message.head},
                       {(ULONG)min(message.body_bytes, MOST_BODY_BYTES), message.body}};
    WSABUF *first = pieces + !message.head_bytes;
    const DWORD n_pieces = !!message.head_bytes + !!message.body_bytes;
    DWORD count = 0;
    DWORD flags = 0;
    const int result = is_sending ? WSASend(socket, first, n_pieces, &count, 0, NULL, NULL)
                                  : WSARecv(socket, first, n_pieces, &count, &flags, NULL, NULL);
    return result == 0 ? (int64_t)count : -1;
}

/* WSAPoll() marks the unused slots as invalid, and does not wait if there are no others. */
bool qw_berkeley_poll(struct pollfd *slots, int32_t n_slots, int ms) {
    bool has_socket = false;
    for (int32_t i = 0; i < n_slots; i++) has_socket |= slots[i].fd != INVALID_SOCKET;
    if (!has_socket) Sleep((DWORD)ms);
    if (!has_socket || WSAPoll(slots, (ULONG)n_slots, ms) < 0) return false;
    for (int32_t i = 0; i < n_slots; i++)
        if (slots[i].fd == INVALID_SOCKET) slots[i].revents = 0;
    return true;
}

qw_socket_failure qw_berkeley_failure(void) {
    switch (WSAGetLastError()) {
    case WSAEWOULDBLOCK: return QW_SOCKET_MUST_WAIT;
    case WSAENOTCONN: return QW_SOCKET_NOT_CONNECTED;
    case WSAEMFILE:
    case WSAENOBUFS: return QW_SOCKET_NO_DESCRIPTORS;
    default: return QW_SOCKET_BROKEN;
    }
}

qw_reason qw_berkeley_look_up_reason(int result) {
    SetLastError((DWORD)result);
    return qw_last_reason();
}

qw_status qw_random_bytes(void *out, size_t size_bytes, qw_error *err) {
    const NTSTATUS result =
        BCryptGenRandom(NULL, out, (ULONG)size_bytes, BCRYPT_USE_SYSTEM_PREFERRED_RNG);
    if (BCRYPT_SUCCESS(result)) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FILE, "Windows gives no random numbers: status 0x%lX", result);
}
