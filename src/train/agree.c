/* What the processes of a run must have in common, apart from parameters and bins. Each would
 * otherwise go on with its own, and end with another model than the others. */
#include "base/file.h"
#include "base/memory.h"
#include "base/wire.h"
#include "cluster/cluster.h"
#include "train/trainer.h"

static qw_status agree_on_base(const qw_trainer *trainer, qw_error *err) {
    const qw_tree_list *base = &trainer->base;
    uint32_t crc = 0;
    for (int32_t i = 0; i < base->count; i++)
        for (int32_t leaf = 0; leaf < base->items[i]->n_leaves; leaf++) {
            const double value = base->items[i]->leaves[leaf].value + 0.0; /* -0 becomes 0 */
            crc = qw_crc32(crc, &value, sizeof value);
        }
    return qw_cluster_agree_on_data(trainer->cluster, "models to continue", base->count, "trees",
                                    crc, err);
}

static qw_status agree_on_forced_splits(const qw_trainer *trainer, qw_error *err) {
    const char *path = trainer->params->forcedsplits_filename;
    char *text = NULL;
    size_t size_bytes = 0;
    if (path[0]) QW_CHECK(qw_file_read(path, &text, &size_bytes, err));
    const uint32_t crc = text ? qw_crc32(0, text, size_bytes) : 0;
    qw_free(text);
    return qw_cluster_agree_on_data(trainer->cluster, "files of forced splits", (int64_t)size_bytes,
                                    "bytes", crc, err);
}

qw_status qw_trainer_agree_on_inputs(const qw_trainer *trainer, qw_error *err) {
    if (!trainer->cluster && trainer->params->num_machines > 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "num_machines is %d, but the Dataset was built on this machine alone. Join "
                       "the other machines before building it",
                       trainer->params->num_machines);
    if (qw_cluster_size(trainer->cluster) == 1) return QW_OK;
    QW_CHECK(agree_on_base(trainer, err));
    return agree_on_forced_splits(trainer, err);
}
