/* What the readers and writers of model files share.
 *
 *   read.c, write.c   LightGBM's model text around the trees, and loading and saving
 *   scan.c            its lines, keys and lists of numbers
 *   tree_text.c       a tree's block
 *   objective_line.c  the header line that gives the link
 *   extension_line.c  the header line for what LightGBM's format lacks
 *   old_files.c       what LightGBM 2.0 and 2.1 write otherwise
 *   dump.c            the JSON dump
 *   c_source.c        a model as stand-alone C */
#ifndef QW_MODEL_FORMAT_FORMATS_H
#define QW_MODEL_FORMAT_FORMATS_H

#include "base/span.h"
#include "base/text.h"
#include "model/parts.h"

/* ---- Writing -------------------------------------------------------------------------------- */

typedef struct qw_saving {
    const qw_model *model;     /* a private copy of the rounds to write */
    const double *importances; /* for each column, whole numbers */
} qw_saving;

/* Running out of memory is left in `text` for the caller to check. */
qw_status qw_write_model_text(const qw_saving *saving, qw_text *text, qw_error *err);
qw_status qw_write_model_json(const qw_saving *saving, qw_text *text, qw_error *err);
qw_status qw_write_model_source(const qw_saving *saving, qw_text *text, qw_error *err);

/* Adds the lines that follow `Tree=`. */
void qw_write_tree(const qw_tree *tree, qw_text *text);

/* What LightGBM is told of a link: itself if LightGBM has it, or else an objective with the same
 * transform, or else the custom one. Of several outputs, LightGBM's other objectives would
 * transform only the first. */
qw_link qw_link_stand_in(const qw_link *link);

/* Adds what follows `objective=`. A model with the custom objective has no such line. */
void qw_write_objective_line(const qw_link *link, qw_text *text);

/* Adds the header line that holds what LightGBM's format lacks, unless there is nothing to say. */
void qw_write_extension_line(const qw_model *model, qw_text *text);

/* Adds the JSON that follows `pandas_categorical:`. */
void qw_write_pandas_levels(const qw_model *model, qw_text *text);

/* Adds the levels as a JSON list of values of their type. */
void qw_write_levels(const qw_levels *levels, qw_text *text);

/* ---- Reading -------------------------------------------------------------------------------- */

#define QW_OWN_KEY "quickwood"
#define QW_OLD_END_OF_TREES "feature importances:" /* up to LightGBM 2.1 */

/* Takes the next line off `rest`, without its line end. */
qw_span qw_cut_line(qw_span *rest);

/* Takes the next item off a list, passing over spaces. It is empty at the end. */
qw_span qw_cut_item(qw_span *list);

/* Takes `key=value` lines off `rest`, up to one that starts a tree or ends the trees, and sets the
 * values of the keys that are listed. A bare word is a key with an empty value, and the values of
 * absent keys stay NULL. */
qw_status qw_read_keys(qw_span *rest, const char *const *keys, int32_t n_keys, qw_span *values,
                       qw_error *err);

/* The value of `key`, read as a list of numbers. */
typedef struct qw_list {
    const char *key;
    qw_span rest;
} qw_list;

qw_status qw_list_require(const qw_list *list, qw_error *err);
qw_status qw_list_double(qw_list *list, double *out, qw_error *err);
qw_status qw_list_integer(qw_list *list, int64_t least, int64_t greatest, int64_t *out,
                          qw_error *err);
qw_status qw_list_int32(qw_list *list, int32_t least, int32_t greatest, int32_t *out,
                        qw_error *err);

/* Fails if any item is left. */
qw_status qw_list_finish(qw_list *list, qw_error *err);

/* A value that must be there and be one integer. */
qw_status qw_list_only(qw_list list, int32_t least, int32_t greatest, int32_t *out, qw_error *err);

/* Reads what follows `objective=`, for a model of `n_classes` trees a round. An empty or absent
 * line is the custom objective. */
qw_status qw_read_objective_line(qw_span line, int32_t n_classes, qw_link *out, qw_error *err);

/* The same for any link, also one that needs a stand-in. */
qw_status qw_read_own_objective(qw_span line, int32_t n_classes, qw_link *out, qw_error *err);

/* Takes the lines that follow `Tree=` off `rest`, and checks the tree. */
qw_status qw_read_tree(qw_span *rest, int32_t n_columns, qw_tree **out, qw_error *err);

/* These add to a model that nobody else holds yet. */
qw_status qw_finish_old_file(qw_span trees, qw_span footer, qw_model *model, qw_error *err);
qw_status qw_read_extension_line(qw_span json, qw_model *model, qw_error *err);
qw_status qw_read_pandas_levels(qw_span json, qw_model *model, qw_error *err);

struct qw_json;

qw_status qw_read_class_names(const struct qw_json *list, qw_model *model, qw_error *err);

/* Gives a column the levels of a JSON list. Their type is that of the values. */
qw_status qw_read_levels(const struct qw_json *list, bool ordered, qw_schema *schema,
                         int32_t column, qw_error *err);

#endif
