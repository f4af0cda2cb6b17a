/* The argument of peer.cu's kernel. */
#ifndef QW_KERNELS_PEER_H
#define QW_KERNELS_PEER_H

#include "math/portable.h"

typedef struct qw_peer_add_args {
    uint64_t *to;
    const uint64_t *from;
    int64_t count;
} qw_peer_add_args;

#endif
