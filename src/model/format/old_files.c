/* What the files of LightGBM 2.0 and 2.1 need beyond their trees. */
#include "base/memory.h"
#include "model/format/formats.h"

/* An old file ends with a line for each feature that has splits. */
static qw_status check_old_importances(qw_span rest, const qw_model *model, qw_error *err) {
    bool *is_split;
    int64_t n_unlisted = 0;
    QW_CHECK(QW_CALLOC(&is_split, qw_model_schema(model)->n_columns, err));
    for (int32_t t = 0; t < model->n_trees; t++) {
        for (int32_t i = 0; i + 1 < model->trees[t]->n_leaves; i++) {
            const qw_tree_node *node = &model->trees[t]->nodes[i];
            if (!(node->gain > 0) || is_split[node->column]) continue;
            is_split[node->column] = true;
            n_unlisted++;
        }
    }
    qw_free(is_split);
    for (int64_t count; rest.at != rest.end;) {
        qw_span line = qw_cut_line(&rest);
        (void)qw_span_cut(&line, '=');
        n_unlisted -= qw_span_int64(line, &count);
    }
    return n_unlisted <= 0
               ? QW_OK
               : QW_FAIL(err, QW_ERROR_FORMAT, "it is cut short among the feature importances");
}

/* Two kinds of old model hold predictions in their leaves, whatever objective they name: forests,
 * and Poisson models up to LightGBM 2.0.6, the last to write leaf_parent. */
static qw_status mend_old_link(qw_span trees, qw_model *model, qw_error *err) {
    qw_link *link = &model->settings->link;
    bool is_direct = model->settings->is_averaged && model->n_classes == 1;
    while (link->objective == QW_OBJECTIVE_POISSON && !is_direct && trees.at != trees.end) {
        qw_span line = qw_cut_line(&trees);
        is_direct = qw_span_skip(&line, "leaf_parent=");
    }
    return is_direct ? qw_read_objective_line(qw_span_of("regression"), 1, link, err) : QW_OK;
}

qw_status qw_finish_old_file(qw_span trees, qw_span footer, qw_model *model, qw_error *err) {
    QW_CHECK(check_old_importances(footer, model, err));
    return mend_old_link(trees, model, err);
}
