/* Who takes part in a run and where: from `machines`, its file, or torchrun's environment. */
#ifndef QW_CLUSTER_ROSTER_H
#define QW_CLUSTER_ROSTER_H

#include "base/socket.h"
#include "params/params.h"

enum { QW_MAX_PROCESSES = 4096 };

typedef struct qw_roster {
    int32_t size;
    int32_t rank;
    /* Where each listens. Only rank 0's need be complete: another with port 0 takes a free port. */
    qw_address *addresses;
    /* Only rank 0's address is known. The others listen on the one from which they reach it. */
    bool is_from_launcher;
    bool has_derived_port; /* rank 0's is the one after the launcher's */
} qw_roster;

/* `addresses` is the caller's, also after a failure. */
qw_status qw_roster_read(const qw_params *params, qw_roster *out, qw_error *err);

#endif
