/* Connecting the processes of a run. First all call rank 0, which compares their versions and hands
 * round their addresses; then each calls the others below it. Listeners close as soon as their
 * callers are in, and until then a stray costs one slot, from which the next caller can evict it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "cluster/cluster.h"
#include "cluster/transport_tcp.h"

#define TICK_S 0.02
#define MAX_RETRY_S 0.5
enum { N_STRAY_SLOTS = 64 };

typedef struct attempt {
    qw_handshake handshake;
    double time_s; /* a guest's arrival; when a call is next tried */
} attempt;

typedef struct joining {
    qw_roster roster;
    const char *token;
    double start_s;
    double time_out_s;
    qw_tcp *tcp;
    qw_socket listener;
    qw_watch *watch;
    attempt *attempts; /* our calls, one for each channel to each lower rank; then the guests */
    int32_t n_calls;
    int32_t n_attempts;
    int32_t n_wanted;  /* the ranks below this are awaited */
    int32_t n_refused; /* guests with another token */
    qw_error quarrel;  /* the first way in which a rank differs from us; empty if none does */
} joining;

static qw_greeting_header own_header(const joining *join, int32_t to_rank, int32_t channel) {
    return (qw_greeting_header){QW_VERSION, join->roster.size, join->roster.rank,
                                to_rank,    channel,           0};
}

static void keep(joining *join, qw_handshake *handshake, int32_t rank, int32_t channel) {
    *qw_tcp_connection(join->tcp, rank, (qw_channel)channel) = qw_handshake_finish(handshake);
}

static bool has(const joining *join, int32_t rank, int32_t channel) {
    return qw_tcp_connection(join->tcp, rank, (qw_channel)channel)->socket != QW_NO_SOCKET;
}

/* True if the other rank cannot work with us, and then `err` says why. */
static bool differs(const joining *join, const qw_greeting_header *header, qw_error *err) {
    const qw_roster *roster = &join->roster;
    if (strcmp(header->version, QW_VERSION) != 0)
        qw_error_set(err,
                     "The ranks have different library versions: rank %d has %s and rank %d has %s",
                     roster->rank, QW_VERSION, header->rank, header->version);
    else if (header->size != roster->size)
        qw_error_set(err,
                     "The ranks have different parameters: rank %d has num_machines=%d and rank %d "
                     "has num_machines=%d",
                     roster->rank, roster->size, header->rank, header->size);
    else
        return false;
    return true;
}

/* ---- Guests: connections that we accept ----------------------------------------------------- */

/* A rank that differs is let in all the same, so that it hears of the quarrel with the others. */
static void admit(joining *join, qw_handshake *handshake) {
    const qw_greeting_header *header = &handshake->heard.header;
    if (!join->quarrel.message[0]) (void)differs(join, header, &join->quarrel);
    if (header->size > 1 && header->size < join->n_wanted) join->n_wanted = header->size;
    const bool has_place = header->to_rank == join->roster.rank &&
                           header->rank > join->roster.rank && header->rank < join->roster.size &&
                           header->channel >= 0 && header->channel < QW_N_CHANNELS &&
                           !has(join, header->rank, header->channel);
    qw_greeting_header answer = own_header(join, header->rank, header->channel);
    answer.verdict = has_place ? QW_VERDICT_WELCOME : QW_VERDICT_NO_PLACE;
    if (qw_handshake_answer(handshake, &answer) && has_place)
        keep(join, handshake, header->rank, header->channel);
}

static void serve_guest(joining *join, qw_handshake *handshake) {
    const qw_handshake_state state = qw_handshake_advance(handshake);
    if (state == QW_HANDSHAKE_WAITING) return;
    if (state == QW_HANDSHAKE_PROVED) admit(join, handshake);
    if (state == QW_HANDSHAKE_REFUSED && join->n_refused < INT32_MAX) join->n_refused++;
    qw_socket_close(&handshake->socket);
}

/* The slot of the guest that has stayed longest, or a free one if there is one and it may serve. */
static attempt *find_slot(const joining *join, bool may_be_free) {
    attempt *oldest = NULL;
    for (attempt *guest = join->attempts + join->n_calls; guest < join->attempts + join->n_attempts;
         guest++) {
        const bool is_free = guest->handshake.socket == QW_NO_SOCKET;
        if (is_free && may_be_free) return guest;
        if (!is_free && (!oldest || guest->time_s < oldest->time_s)) oldest = guest;
    }
    return oldest;
}

static qw_status accept_guest(joining *join, qw_error *err) {
    qw_socket socket = QW_NO_SOCKET;
    const qw_status status = qw_socket_accept(join->listener, &socket, err);
    if (status == QW_OK && socket == QW_NO_SOCKET) return QW_OK;
    attempt *guest = find_slot(join, status == QW_OK);
    if (!guest) return status;
    qw_socket_close(&guest->handshake.socket);
    if (status != QW_OK) return QW_OK; /* that has freed a descriptor */
    guest->time_s = qw_seconds();
    if (qw_handshake_begin(&guest->handshake, socket, join->token, NULL, err) == QW_OK)
        return QW_OK;
    qw_socket_close(&guest->handshake.socket); /* the same shortage; a rank will call again */
    guest = find_slot(join, false);
    if (!guest) return QW_ERROR_FILE;
    qw_socket_close(&guest->handshake.socket);
    return QW_OK;
}

/* ---- Calls: connections that we make -------------------------------------------------------- */

static void retry_later(const joining *join, attempt *call) {
    const double now_s = qw_seconds();
    const double pause_s = (now_s - join->start_s) / 8;
    qw_socket_close(&call->handshake.socket);
    call->time_s = now_s + (pause_s < MAX_RETRY_S ? pause_s : MAX_RETRY_S);
}

/* A rank's channels are called in turn: two processes that claim one place must not get one each.
 */
static qw_status start_call(joining *join, int32_t index, qw_error *err) {
    const int32_t rank = index / QW_N_CHANNELS;
    const qw_greeting_header header = own_header(join, rank, index % QW_N_CHANNELS);
    attempt *call = &join->attempts[index];
    if (rank >= join->n_wanted || has(join, rank, header.channel) ||
        (header.channel > 0 && !has(join, rank, header.channel - 1)) ||
        call->handshake.socket != QW_NO_SOCKET || qw_seconds() < call->time_s)
        return QW_OK;
    qw_socket socket = QW_NO_SOCKET;
    QW_CHECK(qw_socket_connect(join->roster.addresses[rank], &socket, err));
    if (socket != QW_NO_SOCKET)
        return qw_handshake_begin(&call->handshake, socket, join->token, &header, err);
    retry_later(join, call);
    return QW_OK;
}

static qw_status serve_call(joining *join, int32_t index, qw_error *err) {
    const int32_t rank = index / QW_N_CHANNELS;
    qw_handshake *handshake = &join->attempts[index].handshake;
    const qw_handshake_state state = qw_socket_is_looped(handshake->socket)
                                         ? QW_HANDSHAKE_ENDED
                                         : qw_handshake_advance(handshake);
    if (state == QW_HANDSHAKE_ENDED) retry_later(join, &join->attempts[index]);
    if (state == QW_HANDSHAKE_ENDED || state == QW_HANDSHAKE_WAITING) return QW_OK;

    const qw_address_text where = qw_address_spell(join->roster.addresses[rank]);
    if (state == QW_HANDSHAKE_FOREIGN)
        return QW_FAIL(err, QW_ERROR_CLUSTER,
                       "What listens at %s is not a Quickwood rank; choose another port",
                       where.text);
    if (state == QW_HANDSHAKE_REFUSED)
        return QW_FAIL(err, QW_ERROR_CLUSTER,
                       "Rank %d (%s) has another token; all ranks need the same "
                       "QUICKWOOD_CLUSTER_TOKEN",
                       rank, where.text);
    const qw_greeting_header *header = &handshake->heard.header;
    if (header->verdict == QW_VERDICT_WELCOME) {
        keep(join, handshake, rank, index % QW_N_CHANNELS);
        return QW_OK;
    }
    if (differs(join, header, err)) return QW_ERROR_CLUSTER;
    return QW_FAIL(err, QW_ERROR_CLUSTER,
                   "Rank %d (%s) has no place for us as rank %d: another process has taken it, or "
                   "the lists of machines differ",
                   header->rank, where.text, join->roster.rank);
}

/* ---- The loop ------------------------------------------------------------------------------- */

static qw_status serve_all(joining *join, qw_error *err) {
    for (int32_t index = 0; index < join->n_attempts; index++) {
        if (index < join->n_calls) QW_CHECK(start_call(join, index, err));
        qw_watch_set(join->watch, index, join->attempts[index].handshake.socket, true, false);
    }
    const bool takes_guests = join->n_wanted > join->roster.rank + 1;
    qw_watch_set(join->watch, join->n_attempts, join->listener, takes_guests, false);
    qw_watch_wait(join->watch, TICK_S);
    for (int32_t index = 0; index < join->n_attempts; index++) {
        qw_handshake *handshake = &join->attempts[index].handshake;
        if (handshake->socket == QW_NO_SOCKET) continue;
        if (index < join->n_calls)
            QW_CHECK(serve_call(join, index, err));
        else if (qw_watch_is_ready(join->watch, index))
            serve_guest(join, handshake);
    }
    return qw_watch_is_ready(join->watch, join->n_attempts) ? accept_guest(join, err) : QW_OK;
}

/* The lowest rank that is awaited and not yet connected, or -1. */
static int32_t first_missing(const joining *join) {
    for (int32_t rank = 0; rank < join->n_wanted; rank++)
        if (rank != join->roster.rank &&
            !(has(join, rank, QW_CHANNEL_DATA) && has(join, rank, QW_CHANNEL_CONTROL)))
            return rank;
    return -1;
}

static qw_status report_missing(const joining *join, int32_t rank, qw_error *err) {
    char refusals[96] = "";
    if (join->n_refused > 0)
        (void)snprintf(refusals, sizeof refusals,
                       "; %d connections were refused for having another token", join->n_refused);
    if (rank < join->roster.rank)
        return QW_FAIL(err, QW_ERROR_CLUSTER,
                       "Rank %d (%s) could not be reached within the time-out of %d s", rank,
                       qw_address_spell(join->roster.addresses[rank]).text, (int)join->time_out_s);
    return QW_FAIL(err, QW_ERROR_CLUSTER, "Rank %d did not connect within the time-out of %d s%s",
                   rank, (int)join->time_out_s, refusals);
}

/* Connects to the ranks below `n_wanted`. */
static qw_status connect_to(joining *join, int32_t n_wanted, qw_error *err) {
    qw_transport *transport = qw_tcp_transport(join->tcp);
    join->n_wanted = n_wanted;
    join->start_s = qw_seconds();
    qw_status status = QW_OK;
    for (int32_t missing = first_missing(join); missing >= 0; missing = first_missing(join)) {
        QW_TRY(qw_progress("the wait for the other ranks", missing, n_wanted, err));
        QW_TRY(transport->ops->check(transport, err));
        if (qw_seconds() > join->start_s + join->time_out_s)
            QW_TRY(report_missing(join, missing, err));
        QW_TRY(serve_all(join, err));
    }
done:
    if (status == QW_ERROR_CANCELLED || !join->quarrel.message[0]) return status;
    return QW_FAIL(err, QW_ERROR_CLUSTER, "%s", join->quarrel.message);
}

static qw_status start_listening(joining *join, qw_error *err) {
    qw_address *own = &join->roster.addresses[join->roster.rank];
    const qw_status status = qw_socket_listen(*own, &join->listener, err);
    if (status != QW_OK && join->roster.has_derived_port && join->roster.rank == 0) {
        const qw_error cause = *err;
        return QW_FAIL(err, status,
                       "%s. That port is MASTER_PORT + 1; to use another, give all ranks the same "
                       "local_listen_port",
                       cause.message);
    }
    QW_CHECK(status);
    return qw_socket_address(join->listener, own, err);
}

static qw_status connect_all(joining *join, qw_error *err) {
    const qw_roster *roster = &join->roster;
    if (roster->rank == 0) {
        QW_CHECK(start_listening(join, err));
        QW_CHECK(connect_to(join, roster->size, err));
        qw_socket_close(&join->listener);
        return qw_tcp_share_addresses(join->tcp, err);
    }
    QW_CHECK(connect_to(join, 1, err));
    if (roster->is_from_launcher) {
        qw_address *own = &roster->addresses[roster->rank];
        QW_CHECK(
            qw_socket_address(qw_tcp_connection(join->tcp, 0, QW_CHANNEL_DATA)->socket, own, err));
        own->port = 0;
    }
    QW_CHECK(start_listening(join, err));
    QW_CHECK(qw_tcp_share_addresses(join->tcp, err));
    return connect_to(join, roster->size, err);
}

static qw_status connect_tcp(joining *join, qw_error *err) {
    qw_status status = QW_OK;
    join->n_calls = QW_N_CHANNELS * join->roster.rank;
    const int32_t n_attempts = QW_N_CHANNELS * join->roster.size + N_STRAY_SLOTS;
    QW_TRY(qw_watch_create(n_attempts + 1, &join->watch, err));
    QW_TRY(QW_CALLOC(&join->attempts, n_attempts, err));
    for (; join->n_attempts < n_attempts; join->n_attempts++)
        join->attempts[join->n_attempts].handshake.socket = QW_NO_SOCKET;
    QW_TRY(connect_all(join, err));
done:
    for (int32_t index = 0; index < join->n_attempts; index++)
        qw_socket_close(&join->attempts[index].handshake.socket);
    qw_socket_close(&join->listener);
    qw_free(join->attempts);
    qw_watch_free(join->watch);
    return status;
}

/* Without one, whoever reached a port first could join, and would be sent a sample of the rows. */
static qw_status choose_token(const char *token, const char **out, qw_error *err) {
    *out = token ? token : getenv("QUICKWOOD_CLUSTER_TOKEN");
    if (*out && (*out)[strspn(*out, " \t\r\n")]) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "Training on several machines needs a token, which keeps strangers out of the "
                   "run. Make a long random secret once, and give it to every rank in the "
                   "environment variable QUICKWOOD_CLUSTER_TOKEN");
}

qw_status qw_cluster_join(const char *params_text, const char *token, qw_cluster **out,
                          qw_error *err) {
    qw_status status = QW_OK;
    qw_error unwanted;
    qw_params *params = NULL;
    qw_cluster *cluster = NULL;
    joining join = {.listener = QW_NO_SOCKET};
    if (!err) err = &unwanted; /* the others are still told */
    if (!out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "qw_cluster_join needs somewhere to put it");
    *out = NULL;
    QW_TRY(qw_params_parse(params_text, &params, err));
    QW_TRY(qw_roster_read(params, &join.roster, err));
    if (join.roster.size > 1) QW_TRY(choose_token(token, &join.token, err));
    join.time_out_s = qw_time_out_s(params->time_out);
    QW_TRY(qw_tcp_create(&join.roster, join.time_out_s, &join.tcp, err));
    QW_TRY(qw_cluster_create(qw_tcp_transport(join.tcp), &cluster, err));
    if (join.roster.size > 1) {
        status = connect_tcp(&join, err);
        /* Nobody goes on, perhaps to join another run at the same ports, while a listener is open.
         */
        if (status == QW_OK) status = qw_cluster_meet(cluster, 0, err);
        QW_TRY(qw_cluster_settle(cluster, status, err));
    }
    qw_log(params->verbosity, QW_LOG_INFO, "Joined the run as rank %d of %d", join.roster.rank,
           join.roster.size);
    *out = qw_cluster_retain(cluster);
done:
    if (!join.tcp) qw_free(join.roster.addresses);
    qw_cluster_free(cluster);
    qw_params_free(params);
    return status;
}
