#include "backend/predict.h"

#include "base/memory.h"
#include "math/bits.h"

qw_status qw_narrow_nodes(const qw_packed_model *model, qw_narrow_node **out, qw_error *err) {
    const qw_packed_node *nodes = model->forest.nodes;
    bool fits =
        model->forest.n_slots <= (int32_t)QW_NARROW_SET_NODE && !(model->mode & QW_WALK_LISTS);
    for (int64_t i = 0; i < model->n_nodes; i++) fits &= nodes[i].child <= UINT16_MAX;
    *out = NULL;
    if (!fits) return QW_OK;
    QW_CHECK(QW_MALLOC(out, model->n_nodes, err));
    for (int64_t i = 0; i < model->n_nodes; i++) {
        const bool has_set = nodes[i].slot & QW_SET_NODE;
        (*out)[i].key = has_set || nodes[i].child == 0
                            ? (uint32_t)nodes[i].key
                            : qw_narrow_threshold(qw_key_value(nodes[i].key));
        (*out)[i].link = nodes[i].child << 16 | (nodes[i].slot & ~QW_SET_NODE) |
                         (has_set ? QW_NARROW_SET_NODE : 0);
    }
    return QW_OK;
}
