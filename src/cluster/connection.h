/* A socket between two ranks, whose bytes are encrypted on their way. */
#ifndef QW_CLUSTER_CONNECTION_H
#define QW_CLUSTER_CONNECTION_H

#include "base/socket.h"
#include "cluster/hmac.h"

typedef struct qw_connection {
    qw_socket socket;
    bool is_plain; /* to another version, which is only told that it differs */
    qw_digest sending_key;
    qw_digest receiving_key;
    uint64_t n_sent_bytes;
    uint64_t n_received_bytes;
} qw_connection;

/* As qw_socket_send() and qw_socket_receive(). */
bool qw_connection_send(qw_connection *connection, qw_message message, size_t *done);
bool qw_connection_receive(qw_connection *connection, qw_message message, size_t *done);

/* Discards some of the next `size_bytes`, without decrypting them. */
bool qw_connection_skip(qw_connection *connection, uint64_t size_bytes);

#endif
