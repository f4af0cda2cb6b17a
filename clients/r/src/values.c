/* Views of R's values as the library's, valid until the routine returns, and text on its way back.
 */
#include "bridge.h"

const char *qwr_text(SEXP string) {
    return Rf_translateCharUTF8(STRING_ELT(string, 0));
}

const char *qwr_path(SEXP string) {
    return Rf_translateChar(STRING_ELT(string, 0));
}

const char *const *qwr_texts(SEXP strings) {
    if (Rf_isNull(strings)) return NULL;
    const char **texts = (const char **)R_alloc((size_t)XLENGTH(strings) + 1, sizeof *texts);
    for (R_xlen_t i = 0; i < XLENGTH(strings); i++)
        texts[i] = Rf_translateCharUTF8(STRING_ELT(strings, i));
    return texts;
}

SEXP qwr_utf8(const char *text) {
    return Rf_mkCharCE(text ? text : "", CE_UTF8);
}

SEXP qwr_take_text(SEXP memory) {
    SEXP text = PROTECT(Rf_ScalarString(qwr_utf8(qwr_object(memory, QWR_MEMORY))));
    qwr_release(memory);
    UNPROTECT(1);
    return text;
}

qw_array qwr_array(SEXP numbers) {
    if (Rf_isNull(numbers)) return (qw_array){.dtype = QW_FLOAT64};
    if (TYPEOF(numbers) == INTSXP)
        return (qw_array){
            .data = INTEGER_RO(numbers), .dtype = QW_INT32, .length = XLENGTH(numbers)};
    return (qw_array){.data = REAL_RO(numbers), .dtype = QW_FLOAT64, .length = XLENGTH(numbers)};
}

qw_rounds qwr_rounds(SEXP first_and_count) {
    return (qw_rounds){INTEGER(first_and_count)[0], INTEGER(first_and_count)[1]};
}

/* Doubles, whose NA is a NaN, or codes from 0 with levels, whose NA is negative. */
static qw_column column_of(SEXP values) {
    const qw_array array = qwr_array(values);
    qw_column column = {.data = array.data, .dtype = array.dtype, .stride_bytes = sizeof(double)};
    if (array.dtype == QW_FLOAT64) return column;
    SEXP names = Rf_getAttrib(values, R_LevelsSymbol);
    qw_levels *levels = (qw_levels *)R_alloc(1, sizeof *levels);
    *levels = (qw_levels){.values = qwr_texts(names), .count = Rf_length(names)};
    levels->ordered = Rf_asLogical(Rf_getAttrib(values, Rf_install("ordered"))) == TRUE;
    column.stride_bytes = sizeof(int);
    column.levels = levels;
    return column;
}

/* The members of the list that as_table() makes. */
enum { KIND, SHAPE, VALUES, OFFSETS, INDICES };

qw_table qwr_table(SEXP list) {
    SEXP values = VECTOR_ELT(list, VALUES);
    qw_table table = {.kind = (qw_table_kind)Rf_asInteger(VECTOR_ELT(list, KIND)),
                      .n_rows = INTEGER(VECTOR_ELT(list, SHAPE))[0],
                      .n_columns = INTEGER(VECTOR_ELT(list, SHAPE))[1],
                      .dtype = QW_FLOAT64};
    if (table.kind == QW_TABLE_COLUMNS) {
        qw_column *columns = (qw_column *)R_alloc((size_t)table.n_columns + 1, sizeof *columns);
        for (int32_t i = 0; i < table.n_columns; i++) columns[i] = column_of(VECTOR_ELT(values, i));
        table.columns = columns;
        return table;
    }
    table.values = REAL_RO(values);
    if (table.kind == QW_TABLE_DENSE) {
        table.row_stride_bytes = sizeof(double);
        table.column_stride_bytes = table.n_rows * table.row_stride_bytes;
        return table;
    }
    table.offsets = INTEGER_RO(VECTOR_ELT(list, OFFSETS));
    table.indices = INTEGER_RO(VECTOR_ELT(list, INDICES));
    table.offset_dtype = table.index_dtype = QW_INT32;
    table.n_values = XLENGTH(values);
    return table;
}
