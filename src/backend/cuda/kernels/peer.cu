#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/peer.h"

/* Adds another rank's values to this rank's.
 * Mapping: thread = value.
 * Traffic: per value, 16 B read and 8 B written. */
QW_KERNEL(qw_peer_add, qw_peer_add_args, 256, 0) {
    QW_FOR_EACH(item, args.count) args.to[item] += args.from[item];
}
