/* Arbitrary bytes as parameters, as a config file and as a model's parameters block. What parses
 * must survive being written out and parsed again, and be safe to train with. A block must always
 * give valid JSON. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/span.h"
#include "params/params.h"
#include "support.h"

static void check_json(const char *block, size_t size_bytes) {
    qw_text json = {0};
    qw_json *root;
    qw_params_block_to_json(block, size_bytes, &json);
    require(qw_json_parse(json.data, json.size_bytes, &root, NULL) == QW_OK);
    qw_json_free(root);
    qw_text_free(&json);
}

/* Files named by the fuzzer are not opened, and many classes are slow but no fault. */
static void train(const qw_params *params, const char *given) {
    if (QW_GIVEN(params, forcedsplits_filename) || QW_GIVEN(params, forcedbins_filename) ||
        QW_GIVEN(params, machine_list_filename) || QW_GIVEN(params, machines) ||
        params->num_class > MOST_ODD_CLASSES)
        return;
    qw_text text = {0};
    qw_text_format(&text, "device_type=cpu num_threads=1 %s min_data=2", given);
    qw_dataset *rows = odd_rows(3, &(qw_dataset_options){.params = text.data});
    if (rows) train_and_reload(rows, text.data, NULL);
    qw_dataset_free(rows);
    qw_text_free(&text);
}

static const char *const names[] = {"a", "a,b", ""};

/* Once its columns have numbers, no constraint names any. */
static void check_named_constraints(const qw_params *params) {
    static const char *const plain_names[] = {"a", "a_b", "Column_2"};
    qw_params *numbered = NULL;
    const qw_column_names columns = {names, plain_names, 3};
    if (qw_params_number_columns(params, &columns, &numbered, NULL) != QW_OK) return;
    const char *directions = numbered->given[QW_PARAM_monotone_constraints];
    const char *sets = numbered->given[QW_PARAM_interaction_constraints];
    require(!(directions && strstr(directions, "name:")) && !(sets && strstr(sets, "name:")));
    qw_params_free(numbered);
}

static void check_parameters(const char *text) {
    qw_params *params[2];
    qw_text canonical[2] = {0};
    qw_text given = {0};
    qw_text block = {0};
    bool marks[3];
    if (qw_params_parse(text, &params[0], NULL) != QW_OK) return;
    qw_params_write_given(params[0], &given);
    require(qw_params_parse(given.data, &params[1], NULL) == QW_OK);
    for (int i = 0; i < 2; i++) qw_params_write_canonical(params[i], &canonical[i]);
    require(strcmp(canonical[0].data, canonical[1].data) == 0);
    require(qw_params_check_dataset(params[0], params[1], NULL) == QW_OK);

    (void)qw_params_check_training(params[0], 3, NULL);
    (void)qw_params_mark_columns(params[0], QW_PARAM_ignore_column, names, 3, marks, NULL);
    check_named_constraints(params[0]);
    qw_params_write_block(params[0], &block);
    check_json(block.data, block.size_bytes);
    train(params[0], given.data ? given.data : "");
    for (int i = 0; i < 2; i++) {
        qw_params_free(params[i]);
        qw_text_free(&canonical[i]);
    }
    qw_text_free(&given);
    qw_text_free(&block);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    const char *bytes = (const char *)data;
    char *text;
    qw_text config = {0};
    require(qw_span_copy(&text, (qw_span){bytes, bytes + size_bytes}, NULL) == QW_OK);
    check_parameters(text);
    check_json(bytes, size_bytes);
    if (qw_params_from_config(bytes, size_bytes, &config, NULL) == QW_OK) {
        check_parameters(config.data);
    }
    qw_text_free(&config);
    qw_free(text);
    return 0;
}
