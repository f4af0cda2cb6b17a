#include "backend/cuda/profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"

enum { MOST_PENDING = 1024, MOST_NAMES = 256 };

typedef struct total {
    const char *name;
    int64_t n_calls;
    double ms;
} total;

typedef struct step {
    const char *name;
    qw_cu_event *start;
    qw_cu_event *end;
} step;

struct qw_profile {
    qw_cu_stream *stream;
    double start_s;
    double waited_s;
    int64_t n_waits;
    bool is_timing;
    int32_t n_pending;
    int32_t n_totals;
    step pending[MOST_PENDING];
    total totals[MOST_NAMES];
};

qw_status qw_profile_create(qw_cu_stream *stream, qw_profile **out, qw_error *err) {
    QW_CHECK(QW_CALLOC(out, 1, err));
    (*out)->stream = stream;
    (*out)->start_s = qw_seconds();
    return QW_OK;
}

static void add(qw_profile *profile, const char *name, double ms) {
    int32_t i = 0;
    while (i < profile->n_totals && strcmp(profile->totals[i].name, name) != 0) i++;
    if (i == MOST_NAMES) return;
    if (i == profile->n_totals) profile->totals[profile->n_totals++].name = name;
    profile->totals[i].n_calls++;
    profile->totals[i].ms += ms;
}

static void collect(qw_profile *profile) {
    for (int32_t i = 0; i < profile->n_pending; i++) {
        const step *timed = &profile->pending[i];
        float ms = 0;
        if (qw_cu.event_wait(timed->end) == QW_CU_OK &&
            qw_cu.event_elapsed(&ms, timed->start, timed->end) == QW_CU_OK)
            add(profile, timed->name, ms);
    }
    profile->n_pending = 0;
}

static bool record(qw_profile *profile, qw_cu_event **event) {
    return (*event || qw_cu.event_create(event, 0) == QW_CU_OK) &&
           qw_cu.event_record(*event, profile->stream) == QW_CU_OK;
}

void qw_profile_begin(qw_profile *profile, const char *name) {
    if (!profile) return;
    if (profile->n_pending == MOST_PENDING) collect(profile);
    profile->pending[profile->n_pending].name = name;
    profile->is_timing = record(profile, &profile->pending[profile->n_pending].start);
}

void qw_profile_end(qw_profile *profile) {
    if (profile && profile->is_timing && record(profile, &profile->pending[profile->n_pending].end))
        profile->n_pending++;
}

void qw_profile_waited(qw_profile *profile, double seconds) {
    if (!profile) return;
    profile->n_waits++;
    profile->waited_s += seconds;
}

static int slowest_first(const void *left, const void *right) {
    const double difference = ((const total *)right)->ms - ((const total *)left)->ms;
    return (difference > 0) - (difference < 0);
}

/* Whole numbers only, since the spelling of fractions follows the locale. */
static void report(qw_profile *profile, const char *device) {
    double busy_ms = 0;
    qsort(profile->totals, (size_t)profile->n_totals, sizeof(total), slowest_first);
    for (int32_t i = 0; i < profile->n_totals; i++) busy_ms += profile->totals[i].ms;
    qw_log(QW_ALWAYS, QW_LOG_INFO,
           "Profile of %s: busy for %.0f us of %.0f; the host waited %lld times, for %.0f us",
           device, 1e3 * busy_ms, 1e6 * (qw_seconds() - profile->start_s),
           (long long)profile->n_waits, 1e6 * profile->waited_s);
    for (int32_t i = 0; i < profile->n_totals; i++) {
        const total *each = &profile->totals[i];
        qw_log(QW_ALWAYS, QW_LOG_INFO, "  %-32s %10.0f us %8lld calls %8.0f us each", each->name,
               1e3 * each->ms, (long long)each->n_calls, 1e3 * each->ms / (double)each->n_calls);
    }
}

void qw_profile_finish(qw_profile *profile, const char *device) {
    if (!profile) return;
    collect(profile);
    if (profile->n_totals > 0) report(profile, device);
    for (int32_t i = 0; i < MOST_PENDING; i++) {
        if (profile->pending[i].start) (void)qw_cu.event_destroy(profile->pending[i].start);
        if (profile->pending[i].end) (void)qw_cu.event_destroy(profile->pending[i].end);
    }
}
