/* Taking over Arrow input, as tables or as the values of a field. */
#include <math.h>

#include "adapter.h"

/* The structs of the Arrow C data and stream interfaces. */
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

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

static int stream_failure(struct ArrowArrayStream *stream) {
    const char *reason = stream->get_last_error(stream);
    return REFUSE("Could not read the Arrow stream: %s", reason ? reason : "it gives no reason");
}

static int read_chunks(struct ArrowArrayStream *stream, arrow_input *out) {
    CHECK(ALLOCATE(&out->schema, 1));
    if (stream->get_schema(stream, out->schema) != 0) return stream_failure(stream);
    for (int64_t capacity = 0;; out->n_chunks++) {
        if (out->n_chunks == capacity) {
            capacity = 2 * capacity + 8;
            struct ArrowArray *more = realloc(out->chunks, (size_t)capacity * sizeof *more);
            if (!more) return REFUSE("Out of memory for an Arrow stream's batches");
            out->chunks = more;
        }
        if (stream->get_next(stream, &out->chunks[out->n_chunks]) != 0)
            return stream_failure(stream);
        if (!out->chunks[out->n_chunks].release) return 0;
    }
}

int arrow_read_stream(struct ArrowArrayStream *stream, arrow_input *out) {
    *out = (arrow_input){.is_from_stream = true};
    if (!stream || !stream->release) return REFUSE("The Arrow stream is NULL or released");
    const int outcome = read_chunks(stream, out);
    stream->release(stream);
    return outcome;
}

void arrow_release(arrow_input *input) {
    for (int64_t i = 0; input->chunks && i < input->n_chunks; i++) {
        if (input->chunks[i].release) input->chunks[i].release(&input->chunks[i]);
    }
    if (input->schema && input->schema->release) input->schema->release(input->schema);
    if (input->is_from_stream) {
        free(input->chunks);
        free(input->schema);
    }
    free(input->tables);
}

static int check_input(const arrow_input *input) {
    NEED(input->schema);
    if (!input->schema->release) return REFUSE("The Arrow schema has been released");
    if (input->n_chunks > 0) NEED(input->chunks);
    return 0;
}

int arrow_make_tables(arrow_input *input) {
    CHECK(check_input(input));
    CHECK(ALLOCATE(&input->tables, input->n_chunks));
    for (int64_t i = 0; i < input->n_chunks; i++) {
        input->tables[i] = (qw_table){.kind = QW_TABLE_ARROW,
                                      .n_rows = input->chunks[i].length,
                                      .n_columns = (int32_t)input->schema->n_children,
                                      .schema = input->schema,
                                      .batch = &input->chunks[i]};
    }
    return 0;
}

static bool bit(const void *bits, int64_t index) {
    return ((const uint8_t *)bits)[index >> 3] >> (index & 7) & 1;
}

static double value_at(const struct ArrowArray *array, char type, int64_t index) {
    const void *data = array->buffers[1];
    index += array->offset;
    if (array->buffers[0] && !bit(array->buffers[0], index)) return NAN;
    switch (type) {
    case 'b': return bit(data, index);
    case 'c': return ((const int8_t *)data)[index];
    case 'C': return ((const uint8_t *)data)[index];
    case 's': return ((const int16_t *)data)[index];
    case 'S': return ((const uint16_t *)data)[index];
    case 'i': return ((const int32_t *)data)[index];
    case 'I': return ((const uint32_t *)data)[index];
    case 'l': return (double)((const int64_t *)data)[index];
    case 'L': return (double)((const uint64_t *)data)[index];
    case 'f': return ((const float *)data)[index];
    default: return ((const double *)data)[index];
    }
}

/* `column` is -1 if the chunks are plain arrays. */
static int copy_column(const arrow_input *input, int64_t column, double **to) {
    const struct ArrowSchema *schema = column < 0 ? input->schema : input->schema->children[column];
    if (strlen(schema->format) != 1 || !strchr("bcCsSiIlLfg", *schema->format) ||
        schema->dictionary) {
        return REFUSE("A field must hold numbers, but its Arrow format is \"%s\"", schema->format);
    }
    for (const struct ArrowArray *chunk = input->chunks; chunk < input->chunks + input->n_chunks;
         chunk++) {
        const struct ArrowArray *array = column < 0 ? chunk : chunk->children[column];
        const int64_t first = column < 0 ? 0 : chunk->offset;
        for (int64_t i = 0; i < chunk->length; i++)
            *(*to)++ = value_at(array, *schema->format, first + i);
    }
    return 0;
}

int arrow_values(const arrow_input *input, double **out, int64_t *length) {
    CHECK(check_input(input));
    const bool is_table = strcmp(input->schema->format, "+s") == 0;
    const int64_t n_columns = is_table ? input->schema->n_children : 1;
    *length = 0;
    for (int64_t i = 0; i < input->n_chunks; i++) *length += input->chunks[i].length * n_columns;
    CHECK(ALLOCATE(out, *length));
    double *to = *out;
    for (int64_t i = 0; i < n_columns; i++) CHECK(copy_column(input, is_table ? i : -1, &to));
    return 0;
}
