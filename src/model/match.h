/* A model as what a table is matched to.
 *
 * LightGBM's files list the levels of a frame's category columns without saying which columns those
 * were. They are worked out from what the model says of its features, and from the table's types.
 */
#ifndef QW_MODEL_MATCH_H
#define QW_MODEL_MATCH_H

#include "input/match.h"

/* For qw_match_target: a feature is read and needed if a tree uses it. The array is the caller's.
 */
qw_status qw_model_uses(const qw_model *model, uint8_t **out, qw_error *err);

/* Whether training had bins for the feature. */
bool qw_model_had_bins(const qw_model *model, int32_t feature);

/* For qw_match_target: the levels of each feature, borrowed from the model, in an array that is the
 * caller's. It is NULL if those of the schema serve. */
qw_status qw_model_place_levels(const qw_model *model, const qw_match *match, qw_level_set ***out,
                                qw_error *err);

/* Gives those levels to a schema of the model's columns. */
qw_status qw_model_lend_levels(const qw_model *model, const qw_match *match, qw_schema *schema,
                               qw_error *err);

/* The caller's copy of the schema with those levels, or NULL if qw_model_schema() serves. `is_text`
 * is NULL, or says for each feature whether a file holds words for it. */
qw_status qw_model_schema_for(const qw_model *model, const bool *is_text, qw_schema **out,
                              qw_error *err);

#endif
