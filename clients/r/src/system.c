/* Devices, threads and parameters, and the package's registration with R. */
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "bridge.h"

SEXP qwr_gpus(void) {
    int32_t count = 0;
    QWR_RUN(qw_gpu_count(&count, err));
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"name", "architecture", "bytes", ""}));
    SEXP names = SET_VECTOR_ELT(out, 0, Rf_allocVector(STRSXP, count));
    int *architectures = INTEGER(SET_VECTOR_ELT(out, 1, Rf_allocVector(INTSXP, count)));
    double *sizes_bytes = REAL(SET_VECTOR_ELT(out, 2, Rf_allocVector(REALSXP, count)));
    for (int32_t i = 0; i < count; i++) {
        qw_gpu_info gpu = {0};
        QWR_RUN(qw_gpu_describe(i, &gpu, err));
        SET_STRING_ELT(names, i, qwr_utf8(gpu.name));
        architectures[i] = gpu.architecture;
        sizes_bytes[i] = (double)gpu.memory_bytes;
    }
    UNPROTECT(1);
    return out;
}

/* Sets the cap unless `n_threads` is NULL, and gives it. */
SEXP qwr_max_threads(SEXP n_threads) {
    if (!Rf_isNull(n_threads)) qw_set_max_threads(Rf_asInteger(n_threads));
    return Rf_ScalarInteger(qw_max_threads());
}

/* A column for each parameter: its name, aliases, group, type, default and range. */
SEXP qwr_param_table(void) {
    qw_param_info info;
    int32_t count = 0;
    while (qw_param_describe(count, &info)) count++;
    SEXP out = PROTECT(Rf_allocMatrix(STRSXP, 6, count));
    R_xlen_t cell = 0;
    for (int32_t i = 0; qw_param_describe(i, &info); i++) {
        const char *texts[] = {info.name, info.aliases,       info.group,
                               info.type, info.default_value, info.range};
        for (int row = 0; row < Rf_nrows(out); row++)
            SET_STRING_ELT(out, cell++, qwr_utf8(texts[row]));
    }
    UNPROTECT(1);
    return out;
}

SEXP qwr_param_value(SEXP params, SEXP name) {
    const char *text = qwr_text(params);
    const char *key = qwr_text(name);
    SEXP value = PROTECT(qwr_handle(QWR_MEMORY));
    QWR_MAKE(value, char, qw_params_value(text, key, &made, NULL, err));
    SEXP out = qwr_take_text(value);
    UNPROTECT(1);
    return out;
}

SEXP qwr_objective_traits(SEXP params) {
    const char *text = qwr_text(params);
    qw_objective_traits traits = {0};
    QWR_RUN(qw_params_objective(text, &traits, err));
    const char *names[] = {"is_multiclass", "is_binary", "is_probability", ""};
    const bool flags[] = {traits.is_multiclass, traits.is_binary, traits.is_probability};
    SEXP out = PROTECT(Rf_mkNamed(VECSXP, names));
    for (int i = 0; i < Rf_length(out); i++) SET_VECTOR_ELT(out, i, Rf_ScalarLogical(flags[i]));
    UNPROTECT(1);
    return out;
}

SEXP qwr_params_check_change(SEXP before, SEXP after) {
    const char *old_text = qwr_text(before);
    const char *new_text = qwr_text(after);
    QWR_RUN(qw_params_check_change(old_text, new_text, err));
    return R_NilValue;
}

#define QWR_ROUTINE(name, n_arguments, arguments) \
    {#name, (DL_FUNC)(void (*)(void))qwr_##name, n_arguments},
static const R_CallMethodDef routines[] = {
#include "routines.h"
    {NULL, NULL, 0}};

attribute_visible void R_init_quickwood(DllInfo *library) {
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
    R_forceSymbols(library, TRUE);
    qwr_start();
}
