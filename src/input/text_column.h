/* Whether a frame's column of strings holds categories, or numbers, dates or amounts. */
#ifndef QW_INPUT_TEXT_COLUMN_H
#define QW_INPUT_TEXT_COLUMN_H

#include "input/text_value.h"

/* Judges by the column's distinct strings. For categories `*values` is NULL. Otherwise it is the
 * caller's array of what each string is worth, and `*notation` says how they are written. */
qw_status qw_text_column_values(const qw_levels *strings, qw_notation *notation, double **values,
                                qw_error *err);

#endif
