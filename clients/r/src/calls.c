/* Handles, and the passage of errors, messages and interrupts between the library and R. */
#include <setjmp.h>

#include "bridge.h"

static int n_held;
static qw_error last_error;
static SEXP held_jump; /* where R was going when a callback stopped it */
static bool is_jump_held;
static bool is_in_callback;

static void release(SEXP handle) {
    void *object = R_ExternalPtrAddr(handle);
    if (!object) return;
    R_ClearExternalPtr(handle);
    n_held--;
    switch ((qwr_kind)INTEGER(R_ExternalPtrTag(handle))[0]) {
    case QWR_MEMORY: qw_free(object); break;
    case QWR_DATASET: qw_dataset_free(object); break;
    case QWR_TRAINER: qw_trainer_free(object); break;
    case QWR_MODEL: qw_model_free(object); break;
    case QWR_PREDICTOR: qw_predictor_free(object); break;
    }
}

static void refuse_reentry(void) {
    if (is_in_callback) Rf_error("Quickwood cannot be called from a handler of its own messages");
}

SEXP qwr_handle(qwr_kind kind) {
    SEXP tag = PROTECT(Rf_ScalarInteger((int)kind));
    SEXP handle = PROTECT(R_MakeExternalPtr(NULL, tag, R_NilValue));
    R_RegisterCFinalizerEx(handle, release, FALSE);
    UNPROTECT(2);
    return handle;
}

void qwr_hold(SEXP handle, void *object) {
    R_SetExternalPtrAddr(handle, object);
    n_held += object != NULL;
}

static bool is_live(SEXP handle) {
    return TYPEOF(handle) == EXTPTRSXP && R_ExternalPtrAddr(handle);
}

void *qwr_object(SEXP handle, qwr_kind kind) {
    if (!is_live(handle) || Rf_asInteger(R_ExternalPtrTag(handle)) != (int)kind)
        Rf_error("The object has been freed, or belongs to another R process");
    return R_ExternalPtrAddr(handle);
}

void *qwr_optional(SEXP handle, qwr_kind kind) {
    return Rf_isNull(handle) ? NULL : qwr_object(handle, kind);
}

SEXP qwr_is_live(SEXP handle) {
    return Rf_ScalarLogical(is_live(handle));
}

SEXP qwr_release(SEXP handle) {
    refuse_reentry();
    if (is_live(handle)) release(handle);
    return R_NilValue;
}

SEXP qwr_n_held(void) {
    return Rf_ScalarInteger(n_held);
}

static void call_package(const char *function, int code, const char *text) {
    SEXP package = PROTECT(Rf_mkString("quickwood"));
    SEXP scope = PROTECT(R_FindNamespace(package));
    SEXP number = PROTECT(Rf_ScalarInteger(code));
    SEXP string = PROTECT(Rf_ScalarString(qwr_utf8(text)));
    SEXP call = PROTECT(Rf_lang3(Rf_install(function), number, string));
    Rf_eval(call, scope);
    UNPROTECT(5);
}

static void catch_jump(void *landing, Rboolean is_jumping) {
    if (is_jumping) longjmp(*(jmp_buf *)landing, 1);
}

/* Runs R code from inside the library. A jump out of it would skip the library's clean-up, so it is
 * held back until the library has returned. */
static bool shielded(SEXP (*body)(void *), void *context) {
    if (is_jump_held) return false;
    jmp_buf landing;
    is_in_callback = true;
    if (setjmp(landing))
        is_jump_held = true;
    else
        R_UnwindProtect(body, context, catch_jump, &landing, held_jump);
    is_in_callback = false;
    return !is_jump_held;
}

typedef struct log_line {
    qw_log_level level;
    const char *message;
} log_line;

static SEXP deliver(void *context) {
    const log_line *line = context;
    call_package("relay_message", (int)line->level, line->message);
    return R_NilValue;
}

static void on_log(void *context, qw_log_level level, const char *message) {
    (void)context;
    (void)shielded(deliver, &(log_line){level, message});
}

static SEXP check_interrupt(void *context) {
    (void)context;
    R_CheckUserInterrupt();
    return R_NilValue;
}

static bool on_progress(void *context, const char *stage, int64_t done, int64_t total) {
    (void)stage, (void)done, (void)total;
    return shielded(check_interrupt, context);
}

void qwr_start(void) {
    held_jump = R_MakeUnwindCont();
    R_PreserveObject(held_jump);
    qw_set_log_callback(on_log, NULL);
    qw_set_progress_callback(on_progress, NULL);
}

qw_error *qwr_enter(void) {
    refuse_reentry();
    return &last_error;
}

/* Exit handlers may call the library while the jump goes on, so they get a new token. */
static void resume_jump(void) {
    is_jump_held = false;
    SEXP jump = PROTECT(held_jump);
    SEXP next = R_MakeUnwindCont();
    R_PreserveObject(next);
    held_jump = next;
    R_ReleaseObject(jump);
    R_ContinueUnwind(jump);
}

void qwr_leave(qw_status status) {
    if (is_jump_held) resume_jump();
    if (status != QW_OK) call_package("relay_error", (int)status, last_error.message);
}
