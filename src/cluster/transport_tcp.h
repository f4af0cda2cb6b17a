/* The TCP transport: every process is connected to every other.
 *
 * In an exchange each sends straight to each, which moves as few bytes as a ring, takes one step
 * instead of one for each process, and lets everybody see for itself who is late. */
#ifndef QW_CLUSTER_TRANSPORT_TCP_H
#define QW_CLUSTER_TRANSPORT_TCP_H

#include "cluster/handshake.h"
#include "cluster/roster.h"
#include "cluster/transport.h"

typedef struct qw_tcp qw_tcp;

/* Starts with no connections. The addresses, which serve for messages, are taken over. */
qw_status qw_tcp_create(qw_roster *roster, double time_out_s, qw_tcp **out, qw_error *err);
qw_transport *qw_tcp_transport(qw_tcp *tcp);

/* Where the connection to a rank is kept. Its socket is QW_NO_SOCKET until it is made. */
qw_connection *qw_tcp_connection(qw_tcp *tcp, int32_t rank, qw_channel channel);

/* Completes everybody's addresses with each one's own. Needs only the connections to rank 0. */
qw_status qw_tcp_share_addresses(qw_tcp *tcp, qw_error *err);

#endif
