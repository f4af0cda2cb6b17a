/* Record batches of the Arrow C data interface. */
#ifndef QW_INPUT_ARROW_H
#define QW_INPUT_ARROW_H

#include "input/frame.h"

/* The interface fixes these two structs, and the guard that lets several libraries define them. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

/* Checks that the table's batch is a record batch of its shape. */
qw_status qw_arrow_check(const qw_table *table, qw_error *err);

/* Describes a column of a batch that was checked. */
qw_status qw_arrow_column(const qw_table *table, int32_t column, qw_frame_column *out,
                          qw_error *err);

#endif
