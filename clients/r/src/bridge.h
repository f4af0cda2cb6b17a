/* What the routines that R calls share. The R code has checked the types of their arguments.
 *
 * R leaves a function by longjmp, so nothing here holds memory that R does not know of: scratch
 * comes from R_alloc, and what the library hands out goes straight into a handle made before. */
#ifndef QWR_BRIDGE_H
#define QWR_BRIDGE_H

#define R_NO_REMAP
#include <R.h>
#include <Rinternals.h>

#include "quickwood.h"

typedef enum qwr_kind { QWR_MEMORY, QWR_DATASET, QWR_TRAINER, QWR_MODEL, QWR_PREDICTOR } qwr_kind;

/* An empty handle, which frees what it is later given to hold. */
SEXP qwr_handle(qwr_kind kind);
void qwr_hold(SEXP handle, void *object);
void *qwr_object(SEXP handle, qwr_kind kind);
void *qwr_optional(SEXP handle, qwr_kind kind);

/* Every call of the library that can fail lies between these two. The second raises its error, or
 * resumes the interrupt or other jump that was held back while it ran. */
qw_error *qwr_enter(void);
void qwr_leave(qw_status status);
void qwr_start(void);

/* The arguments of `call` are worked out inside the pair, so they must not raise R errors. */
#define QWR_RUN(call)                \
    do {                             \
        qw_error *err = qwr_enter(); \
        qwr_leave(call);             \
    } while (0)

/* The same for a call that writes an object to `made`, which the protected `handle` then holds. */
#define QWR_MAKE(handle, type, call)   \
    do {                               \
        type *made = NULL;             \
        qw_error *err = qwr_enter();   \
        const qw_status status = call; \
        qwr_hold(handle, made);        \
        qwr_leave(status);             \
    } while (0)

const char *qwr_text(SEXP string);
const char *qwr_path(SEXP string);
const char *const *qwr_texts(SEXP strings);
SEXP qwr_utf8(const char *text);
SEXP qwr_take_text(SEXP memory);
qw_array qwr_array(SEXP numbers);
qw_table qwr_table(SEXP table);
qw_rounds qwr_rounds(SEXP first_and_count);

/* Lists of the metrics' `name` and `higher_better`, with the protected `values` as `value`. */
SEXP qwr_metrics(const qw_metric_info *metrics, int32_t count, SEXP values);
SEXP qwr_trainer_metrics(const qw_trainer *trainer, SEXP values);

/* A list of the vectors `mean` and `deviation`. */
SEXP qwr_summaries(const qw_fold_summary *summaries, R_xlen_t count);

#define QWR_ROUTINE(name, n_arguments, arguments) SEXP qwr_##name arguments;
#include "routines.h"
#undef QWR_ROUTINE

#endif
