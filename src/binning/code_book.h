/* Preparing a binning for encoding. */
#ifndef QW_BINNING_CODE_BOOK_H
#define QW_BINNING_CODE_BOOK_H

#include "backend/backend.h"
#include "binning/binning.h"
#include "math/encode.h"

/* All the book's tables are one block of the back end's memory. On failure the book is zeroed. */
qw_status qw_code_book_create(const qw_binning *binning, qw_backend *backend, qw_code_book *out,
                              qw_error *err);

/* Accepts a book that is all zeros. */
void qw_code_book_free(qw_code_book *book, qw_backend *backend);

#endif
