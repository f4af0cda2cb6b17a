/* Plays the other side of a handshake with arbitrary bytes, cut into arbitrary pieces. Without the
 * token it must never be believed, and it must learn nothing that depends on the token. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/handshake.h"
#include "support.h"

static const char opening[16] = "Quickwood ranks";

/* A listener may send its challenge and a refusal, in which only the verdict is set. */
static void check_silence(int stranger) {
    qw_greeting said = {0};
    const qw_greeting blank = {0};
    require(read(stranger, &said, sizeof said) >= (ssize_t)sizeof said.challenge);
    said.challenge = blank.challenge;
    if (said.card.verdict == QW_VERDICT_WRONG_TOKEN) said.card.verdict = QW_VERDICT_NONE;
    require(memcmp(&said, &blank, sizeof said) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    if (size_bytes < 2 || size_bytes > 4096) return 0;
    const bool is_caller = data[0] & 1;
    const size_t piece_bytes = (size_t)data[1] + 1;
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    require(fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0);
    if (data[0] & 2) require(write(ends[1], opening, sizeof opening) == sizeof opening);

    qw_handshake handshake;
    const qw_card card = {.version = QW_VERSION, .size = 2, .rank = 1};
    require(qw_handshake_begin(&handshake, ends[0], "secret", is_caller ? &card : NULL, NULL) ==
            QW_OK);
    qw_handshake_state state = QW_HANDSHAKE_WAITING;
    for (size_t at = 2; at < size_bytes && state == QW_HANDSHAKE_WAITING; at += piece_bytes) {
        const size_t left_bytes = size_bytes - at;
        require(write(ends[1], data + at, left_bytes < piece_bytes ? left_bytes : piece_bytes) > 0);
        state = qw_handshake_advance(&handshake);
    }
    require(shutdown(ends[1], SHUT_WR) == 0);
    for (int i = 0; i < 2 && state == QW_HANDSHAKE_WAITING; i++)
        state = qw_handshake_advance(&handshake);
    require(state != QW_HANDSHAKE_WAITING && state != QW_HANDSHAKE_PROVED);
    if (!is_caller) check_silence(ends[1]);
    qw_socket_close(&handshake.socket);
    close(ends[1]);
    return 0;
}
