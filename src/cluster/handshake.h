/* How two ranks recognise each other on a new connection:
 *
 *     listener                                  caller
 *     challenge: magic, nonce           ->
 *                                       <-      header, proof over the nonce and the header
 *     header with a verdict, proof      ->
 *
 * A proof is an HMAC under the token, which is never sent. The caller proves itself first, so a
 * stray learns nothing but a random number. Messages have fixed sizes and are little-endian; their
 * layout never changes, so that any two versions can at least say that they differ. */
#ifndef QW_CLUSTER_HANDSHAKE_H
#define QW_CLUSTER_HANDSHAKE_H

#include "cluster/connection.h"

typedef enum qw_channel { QW_CHANNEL_DATA, QW_CHANNEL_CONTROL, QW_N_CHANNELS } qw_channel;

typedef enum qw_verdict {
    QW_VERDICT_NONE, /* on a caller's header */
    QW_VERDICT_WELCOME,
    QW_VERDICT_WRONG_TOKEN, /* the one answer that comes without a proof */
    QW_VERDICT_NO_PLACE,    /* the listener expects no such rank, or has it already */
} qw_verdict;

typedef struct qw_greeting_header {
    char version[32];
    int32_t size;
    int32_t rank;
    int32_t to_rank;
    int32_t channel;
    int32_t verdict;
} qw_greeting_header;

typedef struct qw_challenge {
    char magic[16];
    uint8_t nonce[32];
} qw_challenge;

typedef struct qw_greeting {
    qw_challenge challenge;
    qw_greeting_header header;
    qw_digest proof;
} qw_greeting;

typedef enum qw_handshake_state {
    QW_HANDSHAKE_WAITING,
    QW_HANDSHAKE_PROVED,  /* `heard.header` comes from a holder of the token */
    QW_HANDSHAKE_REFUSED, /* the two sides have different tokens */
    QW_HANDSHAKE_FOREIGN, /* the other side is no rank */
    QW_HANDSHAKE_ENDED,   /* the connection closed or was never made */
} qw_handshake_state;

typedef struct qw_handshake {
    qw_socket socket;
    const char *token;
    bool is_caller;
    bool has_greeted;
    size_t n_heard_bytes;
    qw_greeting own;
    qw_greeting heard;
} qw_handshake;

/* Takes over the socket. A caller gives its header; a listener gives NULL, and its challenge goes
 * out. The token is borrowed. */
qw_status qw_handshake_begin(qw_handshake *handshake, qw_socket socket, const char *token,
                             const qw_greeting_header *header, qw_error *err);

/* Reads what has arrived, never more than the handshake's own bytes, and answers it. */
qw_handshake_state qw_handshake_advance(qw_handshake *handshake);

/* The listener's last word to a caller that has proved itself. False if it cannot be sent. */
bool qw_handshake_answer(qw_handshake *handshake, const qw_greeting_header *header);

/* Gives up the socket of a handshake that has ended in a welcome, with a key for each direction. */
qw_connection qw_handshake_finish(qw_handshake *handshake);

#endif
