/* Two connections join each pair. The data connection carries the exchanges. The control connection
 * carries only notices of failure, so it is never blocked by them.
 *
 * A failure ends a generation. Every process sends each other one notice for it, saying how many
 * data bytes it has sent; the reader skips to that point, and only then is the link used again. So
 * a failure in the middle of a message leaves nothing behind for the next operation. */
#include "cluster/transport_tcp.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"

#define TICK_S 0.05
#define SPIN_S 50e-6     /* a reply this quick comes sooner than a sleeper would wake */
#define LAST_WORDS_S 1.0 /* between a data connection's end and the notice that explains it */

/* The most that moves one way before the other links, and the notices, get their turn. */
enum { TURN_BYTES = 128 << 10 };

typedef struct notice {
    uint64_t n_exchanges; /* that the sender completed in the generation; those still count */
    uint64_t n_sent_bytes;
    qw_error reason;
} notice;

typedef struct header {
    uint64_t tag;
    uint64_t size_bytes;
} header;

/* One direction of a link in the current exchange. */
typedef struct flow {
    header header;
    qw_message message;
    size_t done;
} flow;

typedef struct peer_link {
    qw_connection connections[QW_N_CHANNELS];
    uint64_t generation; /* how many of its notices are dealt with */
    notice notice;
    size_t n_notice_bytes;
    double ended_s[QW_N_CHANNELS]; /* when each connection was seen to end, or 0 */
    flow out;
    flow in;
} peer_link;

struct qw_tcp {
    qw_transport transport;
    qw_address *addresses;
    peer_link *peers;
    qw_watch *watch;
    double time_out_s;
    uint64_t generation;
    uint64_t n_exchanges;
    char *scratch;
    size_t scratch_bytes;
};

static bool is_open(const flow *way) {
    return way->done < way->message.head_bytes + way->message.body_bytes;
}

static bool is_busy(const peer_link *peer) {
    return is_open(&peer->out) || is_open(&peer->in);
}

static bool has_notice(const peer_link *peer) {
    return peer->n_notice_bytes == sizeof peer->notice;
}

static bool is_usable(const peer_link *peer, qw_channel channel) {
    return peer->connections[channel].socket != QW_NO_SOCKET && peer->ended_s[channel] == 0;
}

static void start_flow(flow *way, uint64_t tag, void *body, size_t size_bytes) {
    way->header = (header){tag, size_bytes};
    way->message = (qw_message){&way->header, sizeof way->header, body, size_bytes};
    way->done = 0;
}

static void read_notice(peer_link *peer) {
    if (has_notice(peer) || !is_usable(peer, QW_CHANNEL_CONTROL)) return;
    const qw_message message = {.head = &peer->notice, .head_bytes = sizeof peer->notice};
    if (!qw_connection_receive(&peer->connections[QW_CHANNEL_CONTROL], message,
                               &peer->n_notice_bytes))
        peer->ended_s[QW_CHANNEL_CONTROL] = qw_seconds();
    peer->notice.reason.message[sizeof peer->notice.reason.message - 1] = '\0';
}

/* Skips what the peer sent in generations that have ended here. */
static void catch_up(const qw_tcp *tcp, peer_link *peer) {
    qw_connection *data = &peer->connections[QW_CHANNEL_DATA];
    while (peer->generation < tcp->generation && has_notice(peer)) {
        if (data->n_received_bytes >= peer->notice.n_sent_bytes) {
            peer->generation++;
            peer->n_notice_bytes = 0;
            read_notice(peer);
            continue;
        }
        const uint64_t n_before = data->n_received_bytes;
        if (is_usable(peer, QW_CHANNEL_DATA) &&
            !qw_connection_skip(data, peer->notice.n_sent_bytes - n_before))
            peer->ended_s[QW_CHANNEL_DATA] = qw_seconds();
        if (data->n_received_bytes == n_before) return;
    }
}

/* The message as far as this turn goes. */
static qw_message turn_of(const flow *way) {
    qw_message message = way->message;
    if (message.body_bytes > way->done + TURN_BYTES) message.body_bytes = way->done + TURN_BYTES;
    return message;
}

/* Moves what can be moved at once, and returns how much that was. */
static size_t move_data(const qw_tcp *tcp, peer_link *peer) {
    if (peer->generation != tcp->generation || !is_usable(peer, QW_CHANNEL_DATA)) return 0;
    qw_connection *data = &peer->connections[QW_CHANNEL_DATA];
    const size_t sent = peer->out.done;
    const size_t received = peer->in.done;
    if (!qw_connection_send(data, turn_of(&peer->out), &peer->out.done) ||
        !qw_connection_receive(data, turn_of(&peer->in), &peer->in.done))
        peer->ended_s[QW_CHANNEL_DATA] = qw_seconds();
    return peer->out.done - sent + peer->in.done - received;
}

/* Waits for any connection that has something to do, and reads the notices that have come. */
static void await_peers(qw_tcp *tcp, double seconds) {
    for (int32_t rank = 0; rank < tcp->transport.size; rank++) {
        const peer_link *peer = &tcp->peers[rank];
        const bool has_data = is_usable(peer, QW_CHANNEL_DATA);
        const bool is_current = peer->generation == tcp->generation;
        qw_watch_set(tcp->watch, 2 * rank, peer->connections[QW_CHANNEL_DATA].socket,
                     has_data && (is_current ? is_open(&peer->in) : has_notice(peer)),
                     has_data && is_current && is_open(&peer->out));
        qw_watch_set(tcp->watch, 2 * rank + 1, peer->connections[QW_CHANNEL_CONTROL].socket,
                     is_usable(peer, QW_CHANNEL_CONTROL) && !has_notice(peer), false);
    }
    qw_watch_wait(tcp->watch, seconds);
    for (int32_t rank = 0; rank < tcp->transport.size; rank++) {
        if (qw_watch_is_ready(tcp->watch, 2 * rank + 1)) read_notice(&tcp->peers[rank]);
        catch_up(tcp, &tcp->peers[rank]);
    }
}

static qw_status check_notices(const qw_tcp *tcp, qw_error *err) {
    for (int32_t rank = 0; rank < tcp->transport.size; rank++) {
        const peer_link *peer = &tcp->peers[rank];
        if (has_notice(peer) && peer->generation == tcp->generation &&
            peer->notice.n_exchanges <= tcp->n_exchanges)
            return QW_FAIL(err, QW_ERROR_CLUSTER, "%s", peer->notice.reason.message);
    }
    return QW_OK;
}

static bool is_gone(const qw_tcp *tcp, const peer_link *peer, bool is_exchanging) {
    const double control_ended_s = peer->ended_s[QW_CHANNEL_CONTROL];
    const double data_ended_s = peer->ended_s[QW_CHANNEL_DATA];
    if (!is_exchanging) return control_ended_s != 0;
    if (!is_busy(peer)) return false;
    if (control_ended_s != 0 && (data_ended_s != 0 || peer->generation != tcp->generation))
        return true;
    return data_ended_s != 0 && qw_seconds() > data_ended_s + LAST_WORDS_S;
}

/* Notices come first: a process that leaves after sending one is not the cause. */
static qw_status check_peers(const qw_tcp *tcp, bool is_exchanging, qw_error *err) {
    QW_CHECK(check_notices(tcp, err));
    for (int32_t rank = 0; rank < tcp->transport.size; rank++)
        if (is_gone(tcp, &tcp->peers[rank], is_exchanging))
            return QW_FAIL(err, QW_ERROR_CLUSTER,
                           "Rank %d (%s) is gone: it was killed, ended early or lost its network",
                           rank, qw_address_spell(tcp->addresses[rank]).text);
    return QW_OK;
}

static qw_status report_stall(const qw_tcp *tcp, qw_error *err) {
    int32_t first = 0;
    int32_t n_late = 0;
    for (int32_t rank = 0; rank < tcp->transport.size; rank++)
        if (is_busy(&tcp->peers[rank]) && n_late++ == 0) first = rank;
    char others[48] = "";
    if (n_late > 1) (void)snprintf(others, sizeof others, ", nor did %d more", n_late - 1);
    return QW_FAIL(err, QW_ERROR_CLUSTER,
                   "Rank %d (%s) has stalled: it did not answer within the time-out of %d s%s",
                   first, qw_address_spell(tcp->addresses[first]).text, (int)tcp->time_out_s,
                   others);
}

/* One pass over the links. Adds to `*n_moved`, and says whether any has more to do. */
static qw_status move_all(qw_tcp *tcp, uint64_t tag, size_t *n_moved, bool *is_done,
                          qw_error *err) {
    const int32_t self = tcp->transport.rank;
    *is_done = true;
    /* Each starts with its own neighbour, so that not all send to rank 0 first. */
    for (int32_t step = 1; step < tcp->transport.size; step++) {
        const int32_t rank = (self + step) % tcp->transport.size;
        peer_link *peer = &tcp->peers[rank];
        if (!is_busy(peer)) continue;
        *n_moved += move_data(tcp, peer);
        const flow *in = &peer->in;
        if (in->done >= sizeof in->header &&
            (in->header.tag != tag || in->header.size_bytes != in->message.body_bytes))
            return QW_FAIL(err, QW_ERROR_CLUSTER, QW_OUT_OF_STEP, rank, self);
        if (is_busy(peer)) *is_done = false;
    }
    return QW_OK;
}

/* Carries out the flows that have been started. */
static qw_status exchange(qw_tcp *tcp, uint64_t tag, qw_error *err) {
    for (double moved_s = qw_seconds();;) {
        size_t n_moved = 0;
        bool is_done = false;
        QW_CHECK(move_all(tcp, tag, &n_moved, &is_done, err));
        if (is_done) break;
        const double now_s = qw_seconds();
        if (n_moved > 0) moved_s = now_s;
        QW_CHECK(qw_progress("an exchange with the other ranks", 0, 0, err));
        if (now_s < moved_s + SPIN_S && n_moved < TURN_BYTES) continue;
        QW_CHECK(check_peers(tcp, true, err));
        if (now_s > moved_s + tcp->time_out_s) return report_stall(tcp, err);
        await_peers(tcp, TICK_S);
    }
    tcp->n_exchanges++;
    return QW_OK;
}

static qw_status gather(qw_transport *transport, uint64_t tag, char *bytes, const size_t *starts,
                        qw_error *err) {
    qw_tcp *tcp = (qw_tcp *)transport;
    const int32_t self = transport->rank;
    for (int32_t rank = 0; rank < transport->size; rank++) {
        if (rank == self) continue;
        peer_link *peer = &tcp->peers[rank];
        start_flow(&peer->out, tag, bytes + starts[self], starts[self + 1] - starts[self]);
        start_flow(&peer->in, tag, bytes + starts[rank], starts[rank + 1] - starts[rank]);
    }
    return exchange(tcp, tag, err);
}

static qw_status sum_scatter(qw_transport *transport, uint64_t tag, int64_t *values,
                             const size_t *starts, qw_error *err) {
    qw_tcp *tcp = (qw_tcp *)transport;
    const int32_t self = transport->rank;
    const size_t count = starts[self + 1] - starts[self];
    const size_t own_bytes = count * sizeof *values;
    size_t all_bytes = 0;
    QW_CHECK(qw_size_mul(own_bytes, (size_t)transport->size - 1, &all_bytes, err));
    QW_CHECK(QW_RESERVE(&tcp->scratch, &tcp->scratch_bytes, all_bytes + 1, err));
    for (int32_t rank = 0; rank < transport->size; rank++) {
        if (rank == self) continue;
        peer_link *peer = &tcp->peers[rank];
        start_flow(&peer->out, tag, values + starts[rank],
                   (starts[rank + 1] - starts[rank]) * sizeof *values);
        start_flow(&peer->in, tag, tcp->scratch + (size_t)(rank - (rank > self)) * own_bytes,
                   own_bytes);
    }
    QW_CHECK(exchange(tcp, tag, err));
    for (int32_t other = 0; other < transport->size - 1; other++)
        qw_add_values(values + starts[self], tcp->scratch + (size_t)other * own_bytes, count);
    return QW_OK;
}

qw_status qw_tcp_share_addresses(qw_tcp *tcp, qw_error *err) {
    const int32_t self = tcp->transport.rank;
    const int32_t size = tcp->transport.size;
    qw_address *addresses = tcp->addresses;
    const size_t all_bytes = (size_t)size * sizeof *addresses;
    if (self != 0) start_flow(&tcp->peers[0].out, 0, &addresses[self], sizeof *addresses);
    for (int32_t rank = 1; self == 0 && rank < size; rank++)
        start_flow(&tcp->peers[rank].in, 0, &addresses[rank], sizeof *addresses);
    QW_CHECK(exchange(tcp, 0, err));
    tcp->n_exchanges--; /* both steps count as one, since only rank 0 knows of the first's end */

    if (self != 0) start_flow(&tcp->peers[0].in, 0, addresses, all_bytes);
    for (int32_t rank = 1; self == 0 && rank < size; rank++)
        start_flow(&tcp->peers[rank].out, 0, addresses, all_bytes);
    return exchange(tcp, 0, err);
}

static qw_status check(qw_transport *transport, qw_error *err) {
    qw_tcp *tcp = (qw_tcp *)transport;
    await_peers(tcp, 0);
    return check_peers(tcp, false, err);
}

static void abort_generation(qw_transport *transport, const char *reason) {
    qw_tcp *tcp = (qw_tcp *)transport;
    notice told = {.n_exchanges = tcp->n_exchanges};
    qw_error_set(&told.reason, "%s", reason);
    for (int32_t rank = 0; rank < transport->size; rank++) {
        peer_link *peer = &tcp->peers[rank];
        peer->in = peer->out = (flow){0};
        if (!is_usable(peer, QW_CHANNEL_CONTROL)) continue;
        told.n_sent_bytes = peer->connections[QW_CHANNEL_DATA].n_sent_bytes;
        size_t done = 0;
        const qw_message message = {.head = &told, .head_bytes = sizeof told};
        if (qw_connection_send(&peer->connections[QW_CHANNEL_CONTROL], message, &done) &&
            done == sizeof told)
            continue;
        qw_socket_close(&peer->connections[QW_CHANNEL_CONTROL].socket);
        peer->ended_s[QW_CHANNEL_CONTROL] = qw_seconds();
    }
    tcp->generation++;
    tcp->n_exchanges = 0;
    for (int32_t rank = 0; rank < transport->size; rank++) catch_up(tcp, &tcp->peers[rank]);
}

static void destroy(qw_transport *transport) {
    qw_tcp *tcp = (qw_tcp *)transport;
    for (int32_t rank = 0; tcp->peers && rank < transport->size; rank++)
        for (int channel = 0; channel < QW_N_CHANNELS; channel++)
            qw_socket_close(&tcp->peers[rank].connections[channel].socket);
    qw_watch_free(tcp->watch);
    qw_free(tcp->scratch);
    qw_free(tcp->peers);
    qw_free(tcp->addresses);
    qw_free(tcp);
}

static const qw_transport_ops tcp_ops = {gather, sum_scatter, check, abort_generation, destroy};

qw_status qw_tcp_create(qw_roster *roster, double time_out_s, qw_tcp **out, qw_error *err) {
    qw_status status = QW_OK;
    qw_tcp *tcp = NULL;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&tcp, 1, err));
    tcp->transport = (qw_transport){&tcp_ops, roster->rank, roster->size};
    tcp->time_out_s = time_out_s;
    QW_TRY(qw_watch_create(QW_N_CHANNELS * roster->size, &tcp->watch, err));
    QW_TRY(QW_CALLOC(&tcp->peers, roster->size, err));
    for (int32_t rank = 0; rank < roster->size; rank++)
        for (int channel = 0; channel < QW_N_CHANNELS; channel++)
            tcp->peers[rank].connections[channel].socket = QW_NO_SOCKET;
    tcp->addresses = roster->addresses;
    *out = tcp;
    return QW_OK;
done:
    destroy(&tcp->transport);
    return status;
}

qw_transport *qw_tcp_transport(qw_tcp *tcp) {
    return &tcp->transport;
}

qw_connection *qw_tcp_connection(qw_tcp *tcp, int32_t rank, qw_channel channel) {
    return &tcp->peers[rank].connections[channel];
}
