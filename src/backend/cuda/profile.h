/* QUICKWOOD_PROFILE=1: each kernel's time on the card, logged when its back end is freed. The
 * events cost a few microseconds a launch, so the run as a whole is slower. Every call accepts a
 * NULL profile, and needs the context otherwise. Steps that the driver fails to time are left out.
 */
#ifndef QW_BACKEND_CUDA_PROFILE_H
#define QW_BACKEND_CUDA_PROFILE_H

#include "backend/cuda/driver.h"

typedef struct qw_profile qw_profile;

/* Released with qw_free(), after qw_profile_finish(). */
qw_status qw_profile_create(qw_cu_stream *stream, qw_profile **out, qw_error *err);

/* Around one step on the stream. The name must outlive the profile. */
void qw_profile_begin(qw_profile *profile, const char *name);
void qw_profile_end(qw_profile *profile);
void qw_profile_waited(qw_profile *profile, double seconds);

/* Logs the table, whatever the verbosity, and gives up the events. */
void qw_profile_finish(qw_profile *profile, const char *device);

#endif
