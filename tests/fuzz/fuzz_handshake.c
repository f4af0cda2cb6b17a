/* Plays the other side of a handshake with arbitrary bytes, cut into arbitrary pieces. Without the
 * token it must never be believed, and it must learn nothing that depends on the token. Every
 * socket is one end of a pair inside this process. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/span.h"
#include "cluster/handshake.h"
#include "support.h"

static const char opening[16] = "Quickwood ranks";

/* A listener may send its challenge and a refusal, in which only the verdict is set. */
static void check_silence(int stranger) {
    qw_greeting said = {0};
    const qw_greeting blank = {0};
    require(read(stranger, &said, sizeof said) >= (ssize_t)sizeof said.challenge);
    said.challenge = blank.challenge;
    if (said.header.verdict == QW_VERDICT_WRONG_TOKEN) said.header.verdict = QW_VERDICT_NONE;
    require(memcmp(&said, &blank, sizeof said) == 0);
}

static void open_pair(int *ends) {
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    require(fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
}

/* Passes on all that one side has said, with the bits of `noise` flipped. True if any was. */
static bool relay(int from, int to, qw_span *noise) {
    char bytes[sizeof(qw_greeting)];
    const ssize_t count = read(from, bytes, sizeof bytes);
    bool is_changed = false;
    require(count > 0);
    for (ssize_t i = 0; i < count && noise->at < noise->end; i++) {
        is_changed |= *noise->at != 0;
        bytes[i] = (char)(bytes[i] ^ *noise->at++);
    }
    require(write(to, bytes, (size_t)count) == count);
    return is_changed;
}

/* Two holders of the token exchange any header over a line that flips any bits. Each believes the
 * other exactly if nothing has been changed so far. */
static void play_noisy_line(const uint8_t *data, size_t size_bytes) {
    qw_greeting_header header;
    if (size_bytes < sizeof header) return;
    memcpy(&header, data, sizeof header);
    qw_span noise = {(const char *)data + sizeof header, (const char *)data + size_bytes};
    int calling[2];
    int listening[2];
    qw_handshake caller;
    qw_handshake listener;
    open_pair(calling);
    open_pair(listening);
    require(qw_handshake_begin(&caller, calling[0], "secret", &header, NULL) == QW_OK);
    require(qw_handshake_begin(&listener, listening[0], "secret", NULL, NULL) == QW_OK);
    bool is_changed = relay(listening[1], calling[1], &noise);
    if (qw_handshake_advance(&caller) == QW_HANDSHAKE_WAITING) {
        is_changed |= relay(calling[1], listening[1], &noise);
        const bool is_proved = qw_handshake_advance(&listener) == QW_HANDSHAKE_PROVED;
        require(is_proved == (!is_changed && header.verdict == QW_VERDICT_NONE));
        header.version[sizeof header.version - 1] = 0;
        if (is_proved) {
            require(memcmp(&listener.heard.header, &header, sizeof header) == 0);
            header.verdict = QW_VERDICT_WELCOME;
            require(qw_handshake_answer(&listener, &header));
            is_changed = relay(listening[1], calling[1], &noise);
            require((qw_handshake_advance(&caller) == QW_HANDSHAKE_PROVED) == !is_changed);
        }
    } else {
        require(is_changed);
    }
    for (int i = 0; i < 2; i++) require(close(calling[i]) == 0 && close(listening[i]) == 0);
}

static void play_stranger(const uint8_t *data, size_t size_bytes) {
    const bool is_caller = data[0] & 1;
    const size_t piece_bytes = (size_t)data[1] + 1;
    int ends[2];
    open_pair(ends);
    if (data[0] & 2) require(write(ends[1], opening, sizeof opening) == sizeof opening);

    qw_handshake handshake;
    const qw_greeting_header header = {.version = QW_VERSION, .size = 2, .rank = 1};
    require(qw_handshake_begin(&handshake, ends[0], "secret", is_caller ? &header : NULL, NULL) ==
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
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    if (size_bytes < 2 || size_bytes > 4096) return 0;
    play_stranger(data, size_bytes);
    play_noisy_line(data, size_bytes);
    return 0;
}
