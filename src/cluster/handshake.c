#include "cluster/handshake.h"

#include <string.h>

static const char magic[16] = "Quickwood ranks";

_Static_assert(sizeof(qw_greeting) == 132, "the handshake's layout is fixed");

/* A proof covers both nonces and the header. A caller's header has no verdict and a listener's has
 * one, so neither side's proof can be passed off as the other's. */
static qw_digest prove(const char *token, const qw_greeting *greeting, const qw_challenge *asked) {
    const struct {
        qw_challenge asked;
        qw_challenge own;
        qw_greeting_header header;
    } claim = {*asked, greeting->challenge, greeting->header};
    return qw_hmac(token, &claim, sizeof claim);
}

/* A new connection has room for these few bytes, so a short write means that it is broken. */
static bool say(const qw_handshake *handshake, void *bytes, size_t size_bytes) {
    size_t done = 0;
    const qw_message message = {.head = bytes, .head_bytes = size_bytes};
    return qw_socket_send(handshake->socket, message, &done) && done == size_bytes;
}

qw_status qw_handshake_begin(qw_handshake *handshake, qw_socket socket, const char *token,
                             const qw_greeting_header *header, qw_error *err) {
    *handshake = (qw_handshake){.socket = socket, .token = token, .is_caller = header != NULL};
    qw_challenge *challenge = &handshake->own.challenge;
    memcpy(challenge->magic, magic, sizeof magic);
    QW_CHECK(qw_random_bytes(challenge->nonce, sizeof challenge->nonce, err));
    if (header)
        handshake->own.header = *header;
    else
        (void)say(handshake, challenge, sizeof *challenge); /* the next read notices a failure */
    return QW_OK;
}

/* What follows the listener's challenge, which is out already. */
static bool say_header(qw_handshake *handshake) {
    return say(handshake, (char *)&handshake->own + sizeof(qw_challenge),
               sizeof(qw_greeting) - sizeof(qw_challenge));
}

bool qw_handshake_answer(qw_handshake *handshake, const qw_greeting_header *header) {
    handshake->own.header = *header;
    handshake->own.proof = prove(handshake->token, &handshake->own, &handshake->heard.challenge);
    return say_header(handshake);
}

static qw_handshake_state judge(qw_handshake *handshake) {
    qw_greeting *heard = &handshake->heard;
    const qw_digest expected = prove(handshake->token, heard, &handshake->own.challenge);
    const bool has_verdict = heard->header.verdict != QW_VERDICT_NONE;
    if (qw_digest_equal(&expected, &heard->proof) && has_verdict == handshake->is_caller) {
        heard->header.version[sizeof heard->header.version - 1] = '\0';
        return QW_HANDSHAKE_PROVED;
    }
    if (!handshake->is_caller) {
        handshake->own.header.verdict = QW_VERDICT_WRONG_TOKEN;
        (void)say_header(handshake); /* a courtesy */
    }
    return QW_HANDSHAKE_REFUSED;
}

qw_handshake_state qw_handshake_advance(qw_handshake *handshake) {
    const qw_message heard = {.head = &handshake->heard, .head_bytes = sizeof handshake->heard};
    const bool is_open = qw_socket_receive(handshake->socket, heard, &handshake->n_heard_bytes);
    const size_t n_bytes = handshake->n_heard_bytes;
    if (memcmp(&handshake->heard, magic, n_bytes < sizeof magic ? n_bytes : sizeof magic) != 0)
        return QW_HANDSHAKE_FOREIGN;
    if (!is_open) return QW_HANDSHAKE_ENDED;

    if (handshake->is_caller && !handshake->has_greeted && n_bytes >= sizeof(qw_challenge)) {
        qw_greeting *own = &handshake->own;
        own->proof = prove(handshake->token, own, &handshake->heard.challenge);
        handshake->has_greeted = true;
        if (!say(handshake, own, sizeof *own)) return QW_HANDSHAKE_ENDED;
    }
    return n_bytes == sizeof handshake->heard ? judge(handshake) : QW_HANDSHAKE_WAITING;
}

/* Its input is shorter than a proof's, so no proof is ever a key. */
static qw_digest derive_key(const char *token, const qw_greeting *from, const qw_greeting *to) {
    const qw_challenge both[] = {from->challenge, to->challenge};
    return qw_hmac(token, both, sizeof both);
}

qw_connection qw_handshake_finish(qw_handshake *handshake) {
    const qw_greeting *own = &handshake->own;
    const qw_greeting *heard = &handshake->heard;
    const qw_connection connection = {.socket = handshake->socket,
                                      .is_plain =
                                          strcmp(own->header.version, heard->header.version) != 0,
                                      .sending_key = derive_key(handshake->token, own, heard),
                                      .receiving_key = derive_key(handshake->token, heard, own)};
    handshake->socket = QW_NO_SOCKET;
    return connection;
}
