#include "cluster/connection.h"

#include <string.h>

#include "cluster/cipher.h"

enum { STAGED_BYTES = 1 << 15 };

/* The bytes of a message from `at` on, up to `end` or to the end of their piece. */
static char *piece_at(qw_message message, size_t at, size_t end, size_t *size_bytes) {
    const bool is_head = at < message.head_bytes;
    *size_bytes = (is_head && message.head_bytes < end ? message.head_bytes : end) - at;
    return is_head ? (char *)message.head + at : (char *)message.body + (at - message.head_bytes);
}

/* What the socket does not take is encrypted again later, and never leaves the process before. */
bool qw_connection_send(qw_connection *connection, qw_message message, size_t *done) {
    const size_t total = message.head_bytes + message.body_bytes;
    while (*done < total) {
        char staged[STAGED_BYTES];
        const size_t count = total - *done < sizeof staged ? total - *done : sizeof staged;
        for (size_t filled = 0, size_bytes = 0; filled < count; filled += size_bytes) {
            const char *piece = piece_at(message, *done + filled, *done + count, &size_bytes);
            memcpy(staged + filled, piece, size_bytes);
        }
        if (!connection->is_plain)
            qw_cipher_apply(&connection->sending_key, connection->n_sent_bytes, staged, count);
        size_t n_taken = 0;
        const bool is_open =
            qw_socket_send(connection->socket, (qw_message){staged, count, NULL, 0}, &n_taken);
        connection->n_sent_bytes += n_taken;
        *done += n_taken;
        if (!is_open || n_taken < count) return is_open;
    }
    return true;
}

bool qw_connection_receive(qw_connection *connection, qw_message message, size_t *done) {
    size_t at = *done;
    const bool is_open = qw_socket_receive(connection->socket, message, done);
    for (size_t size_bytes = 0; at < *done; at += size_bytes) {
        char *piece = piece_at(message, at, *done, &size_bytes);
        if (!connection->is_plain)
            qw_cipher_apply(&connection->receiving_key, connection->n_received_bytes, piece,
                            size_bytes);
        connection->n_received_bytes += size_bytes;
    }
    return is_open;
}

bool qw_connection_skip(qw_connection *connection, uint64_t size_bytes) {
    char skipped[STAGED_BYTES];
    const size_t count = size_bytes < sizeof skipped ? (size_t)size_bytes : sizeof skipped;
    size_t n_taken = 0;
    const bool is_open =
        qw_socket_receive(connection->socket, (qw_message){skipped, count, NULL, 0}, &n_taken);
    connection->n_received_bytes += n_taken;
    return is_open;
}
