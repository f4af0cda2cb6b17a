/* Messages and progress, which reach the user only through their callbacks. Call these on the
 * thread that entered the library, never from a pool's task. */
#ifndef QW_BASE_LOG_H
#define QW_BASE_LOG_H

#include "base/error.h"
#include "base/thread.h"

/* A `verbosity` that admits a message whatever the user set. */
#define QW_ALWAYS QW_LOG_DEBUG

void qw_log(int32_t verbosity, qw_log_level level, const char *format, ...) QW_PRINTF(3);

/* Sends the calling thread's messages to `sink` instead of the user, until it is set to NULL. */
void qw_log_divert(qw_log_fn *sink, void *context);

/* Hands a diverted message to the user. */
void qw_log_deliver(qw_log_level level, const char *message);

/* Reports progress and fails with QW_ERROR_CANCELLED if the user wants to stop. Cheap: it reaches
 * the callback at most twenty times a second. Call it at least twice a second in long work. */
qw_status qw_progress(const char *stage, int64_t done, int64_t total, qw_error *err);

/* As the stage, repeats the last report: for work that does not know what it is part of. */
#define QW_SAME_STAGE ""

/* A new callback hears the first report at once. After this, only if the work lasts a while. */
void qw_progress_postpone(void);

#endif
