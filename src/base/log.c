#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#define PROGRESS_PERIOD_S 0.05

typedef struct listener {
    qw_log_fn *callback;
    void *context;
} listener;

static qw_fork_lock log_lock;
static listener of_process;
static _Thread_local listener of_thread;
static _Thread_local listener diversion;

typedef struct report {
    const char *stage; /* a literal */
    int64_t done;
    int64_t total;
} report;

static _Thread_local struct {
    qw_progress_fn *callback;
    void *context;
    double next_s;
    report last;
} progress;

void qw_set_log_callback(qw_log_fn *callback, void *context) {
    qw_fork_lock_take(&log_lock);
    of_process = (listener){callback, context};
    qw_fork_lock_release(&log_lock);
}

void qw_set_thread_log_callback(qw_log_fn *callback, void *context) {
    of_thread = (listener){callback, context};
}

void qw_log_divert(qw_log_fn *sink, void *context) {
    diversion = (listener){sink, context};
}

void qw_log_deliver(qw_log_level level, const char *message) {
    qw_fork_lock_take(&log_lock);
    const listener to = of_thread.callback ? of_thread : of_process;
    qw_fork_lock_release(&log_lock);
    if (to.callback) to.callback(to.context, level, message);
}

void qw_log(int32_t verbosity, qw_log_level level, const char *format, ...) {
    if (verbosity < (int32_t)level) return;
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    qw_blank_controls(message);
    if (diversion.callback)
        diversion.callback(diversion.context, level, message);
    else
        qw_log_deliver(level, message);
}

void qw_set_progress_callback(qw_progress_fn *callback, void *context) {
    progress.callback = callback;
    progress.context = context;
    progress.next_s = 0;
    progress.last = (report){"working", 0, 0};
}

void qw_progress_postpone(void) {
    if (progress.next_s == 0) progress.next_s = qw_seconds() + PROGRESS_PERIOD_S;
}

qw_status qw_progress(const char *stage, int64_t done, int64_t total, qw_error *err) {
    if (!progress.callback) return QW_OK;
    if (*stage) progress.last = (report){stage, done, total};
    const report last = progress.last;
    const double now_s = qw_seconds();
    if (now_s < progress.next_s) return QW_OK;
    progress.next_s = now_s + PROGRESS_PERIOD_S;
    if (progress.callback(progress.context, last.stage, last.done, last.total)) return QW_OK;
    return QW_FAIL(err, QW_ERROR_CANCELLED, "Cancelled during %s", last.stage);
}
