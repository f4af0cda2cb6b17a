/* LightGBM's C interface, as lib_lightgbm.so exports it. docs/c-api.md has its conventions. */
#ifndef QW_LGBM_EXPORTS_H
#define QW_LGBM_EXPORTS_H

#include "quickwood.h"

/* Callers see these as void *. */
typedef struct lgbm_dataset *DatasetHandle;
typedef struct lgbm_booster *BoosterHandle;
typedef struct lgbm_fast_config *FastConfigHandle;
typedef struct lgbm_bytes *ByteBufferHandle;

struct ArrowArrayStream;

enum { C_API_DTYPE_FLOAT32, C_API_DTYPE_FLOAT64, C_API_DTYPE_INT32, C_API_DTYPE_INT64 };
enum {
    C_API_PREDICT_NORMAL,
    C_API_PREDICT_RAW_SCORE,
    C_API_PREDICT_LEAF_INDEX,
    C_API_PREDICT_CONTRIB
};
enum { C_API_MATRIX_TYPE_CSR, C_API_MATRIX_TYPE_CSC };
enum { C_API_FEATURE_IMPORTANCE_SPLIT, C_API_FEATURE_IMPORTANCE_GAIN };

#pragma GCC visibility push(default)

const char *LGBM_GetLastError(void);
int LGBM_DumpParamAliases(int64_t buffer_len, int64_t *out_len, char *out_str);
int LGBM_RegisterLogCallback(void (*callback)(const char *));
int LGBM_GetSampleCount(int32_t num_total_row, const char *params, int *out);
int LGBM_SampleIndices(int32_t num_total_row, const char *params, void *out, int32_t *out_len);
int LGBM_ByteBufferGetAt(ByteBufferHandle h, int32_t index, uint8_t *out_val);
int LGBM_ByteBufferFree(ByteBufferHandle h);
int LGBM_DatasetCreateFromFile(const char *filename, const char *params, DatasetHandle reference,
                               DatasetHandle *out);
int LGBM_DatasetCreateFromSampledColumn(double **sample_data, int **sample_indices, int32_t ncol,
                                        const int *num_per_col, int32_t num_sample_row,
                                        int32_t num_local_row, int64_t num_dist_row,
                                        const char *params, DatasetHandle *out);
int LGBM_DatasetCreateByReference(DatasetHandle reference, int64_t num_total_row,
                                  DatasetHandle *out);
int LGBM_DatasetInitStreaming(DatasetHandle dataset, int32_t has_weights, int32_t has_init_scores,
                              int32_t has_queries, int32_t nclasses, int32_t nthreads,
                              int32_t omp_max_threads);
int LGBM_DatasetCreateFromSerializedReference(const void *ref_buffer, int32_t ref_buffer_size,
                                              int64_t num_row, int32_t num_classes,
                                              const char *params, DatasetHandle *out);
int LGBM_DatasetPushRows(DatasetHandle dataset, const void *data, int data_type, int32_t nrow,
                         int32_t ncol, int32_t start_row);
int LGBM_DatasetPushRowsWithMetadata(DatasetHandle dataset, const void *data, int data_type,
                                     int32_t nrow, int32_t ncol, int32_t start_row,
                                     const float *label, const float *weight,
                                     const double *init_score, const int32_t *query, int32_t tid);
int LGBM_DatasetPushRowsByCSR(DatasetHandle dataset, const void *indptr, int indptr_type,
                              const int32_t *indices, const void *data, int data_type,
                              int64_t nindptr, int64_t nelem, int64_t num_col, int64_t start_row);
int LGBM_DatasetPushRowsByCSRWithMetadata(DatasetHandle dataset, const void *indptr,
                                          int indptr_type, const int32_t *indices, const void *data,
                                          int data_type, int64_t nindptr, int64_t nelem,
                                          int64_t start_row, const float *label,
                                          const float *weight, const double *init_score,
                                          const int32_t *query, int32_t tid);
int LGBM_DatasetSetWaitForManualFinish(DatasetHandle dataset, int wait);
int LGBM_DatasetMarkFinished(DatasetHandle dataset);
int LGBM_DatasetCreateFromCSR(const void *indptr, int indptr_type, const int32_t *indices,
                              const void *data, int data_type, int64_t nindptr, int64_t nelem,
                              int64_t num_col, const char *params, DatasetHandle reference,
                              DatasetHandle *out);
int LGBM_DatasetCreateFromCSRFunc(void *get_row_funptr, int num_rows, int64_t num_col,
                                  const char *params, DatasetHandle reference, DatasetHandle *out);
int LGBM_DatasetCreateFromCSC(const void *col_ptr, int col_ptr_type, const int32_t *indices,
                              const void *data, int data_type, int64_t ncol_ptr, int64_t nelem,
                              int64_t num_row, const char *params, DatasetHandle reference,
                              DatasetHandle *out);
int LGBM_DatasetCreateFromMat(const void *data, int data_type, int32_t nrow, int32_t ncol,
                              int is_row_major, const char *params, DatasetHandle reference,
                              DatasetHandle *out);
int LGBM_DatasetCreateFromMats(int32_t nmat, const void **data, int data_type, int32_t *nrow,
                               int32_t ncol, int *is_row_major, const char *params,
                               DatasetHandle reference, DatasetHandle *out);
int LGBM_DatasetCreateFromArrow(int64_t n_chunks, struct ArrowArray *chunks,
                                struct ArrowSchema *schema, const char *params,
                                DatasetHandle reference, DatasetHandle *out);
int LGBM_DatasetCreateFromArrowStream(struct ArrowArrayStream *stream, const char *params,
                                      DatasetHandle reference, DatasetHandle *out);
int LGBM_DatasetGetSubset(DatasetHandle h, const int32_t *used_row_indices,
                          int32_t num_used_row_indices, const char *params, DatasetHandle *out);
int LGBM_DatasetSetFeatureNames(DatasetHandle h, const char **feature_names, int num_feature_names);
int LGBM_DatasetGetFeatureNames(DatasetHandle h, int len, int *num_feature_names, size_t buffer_len,
                                size_t *out_buffer_len, char **feature_names);
int LGBM_DatasetFree(DatasetHandle h);
int LGBM_DatasetSaveBinary(DatasetHandle h, const char *filename);
int LGBM_DatasetSerializeReferenceToBinary(DatasetHandle h, ByteBufferHandle *out,
                                           int32_t *out_len);
int LGBM_DatasetDumpText(DatasetHandle h, const char *filename);
int LGBM_DatasetSetField(DatasetHandle h, const char *field_name, const void *field_data,
                         int num_element, int type);
int LGBM_DatasetSetFieldFromArrow(DatasetHandle h, const char *field_name, int64_t n_chunks,
                                  struct ArrowArray *chunks, struct ArrowSchema *schema);
int LGBM_DatasetSetFieldFromArrowStream(DatasetHandle h, const char *field_name,
                                        struct ArrowArrayStream *stream);
int LGBM_DatasetGetField(DatasetHandle h, const char *field_name, int *out_len,
                         const void **out_ptr, int *out_type);
int LGBM_DatasetUpdateParamChecking(const char *old_parameters, const char *new_parameters);
int LGBM_DatasetGetNumData(DatasetHandle h, int *out);
int LGBM_DatasetGetNumFeature(DatasetHandle h, int *out);
int LGBM_DatasetGetFeatureNumBin(DatasetHandle h, int feature, int *out);
int LGBM_DatasetAddFeaturesFrom(DatasetHandle target, DatasetHandle source);
int LGBM_BoosterGetLinear(BoosterHandle h, int *out);
int LGBM_BoosterCreate(DatasetHandle train_data, const char *params, BoosterHandle *out);
int LGBM_BoosterCreateFromModelfile(const char *filename, int *out_num_iterations,
                                    BoosterHandle *out);
int LGBM_BoosterLoadModelFromString(const char *model_str, int *out_num_iterations,
                                    BoosterHandle *out);
int LGBM_BoosterGetLoadedParam(BoosterHandle h, int64_t buffer_len, int64_t *out_len,
                               char *out_str);
int LGBM_BoosterFree(BoosterHandle h);
int LGBM_BoosterShuffleModels(BoosterHandle h, int start_iter, int end_iter);
int LGBM_BoosterMerge(BoosterHandle h, BoosterHandle other_handle);
int LGBM_BoosterAddValidData(BoosterHandle h, DatasetHandle valid_data);
int LGBM_BoosterResetTrainingData(BoosterHandle h, DatasetHandle train_data);
int LGBM_BoosterResetParameter(BoosterHandle h, const char *params);
int LGBM_BoosterGetNumClasses(BoosterHandle h, int *out_len);
int LGBM_BoosterUpdateOneIter(BoosterHandle h, int *no_split);
int LGBM_BoosterRefit(BoosterHandle h, const int32_t *leaf_preds, int32_t nrow, int32_t ncol);
int LGBM_BoosterUpdateOneIterCustom(BoosterHandle h, const float *grad, const float *hess,
                                    int *no_split);
int LGBM_BoosterRollbackOneIter(BoosterHandle h);
int LGBM_BoosterGetCurrentIteration(BoosterHandle h, int *out_iteration);
int LGBM_BoosterNumModelPerIteration(BoosterHandle h, int *out_tree_per_iteration);
int LGBM_BoosterNumberOfTotalModel(BoosterHandle h, int *out_models);
int LGBM_BoosterGetEvalCounts(BoosterHandle h, int *out_len);
int LGBM_BoosterGetEvalNames(BoosterHandle h, int len, int *out_len, size_t buffer_len,
                             size_t *out_buffer_len, char **out_strs);
int LGBM_BoosterGetFeatureNames(BoosterHandle h, int len, int *out_len, size_t buffer_len,
                                size_t *out_buffer_len, char **out_strs);
int LGBM_BoosterValidateFeatureNames(BoosterHandle h, const char **data_names,
                                     int data_num_features);
int LGBM_BoosterGetNumFeature(BoosterHandle h, int *out_len);
int LGBM_BoosterGetEval(BoosterHandle h, int data_idx, int *out_len, double *out_results);
int LGBM_BoosterGetNumPredict(BoosterHandle h, int data_idx, int64_t *out_len);
int LGBM_BoosterGetPredict(BoosterHandle h, int data_idx, int64_t *out_len, double *out_result);
int LGBM_BoosterPredictForFile(BoosterHandle h, const char *data_filename, int data_has_header,
                               int predict_type, int start_iter, int n_iter, const char *params,
                               const char *result_filename);
int LGBM_BoosterCalcNumPredict(BoosterHandle h, int num_row, int predict_type, int start_iter,
                               int n_iter, int64_t *out_len);
int LGBM_FastConfigFree(FastConfigHandle fastConfig);
int LGBM_BoosterPredictForCSR(BoosterHandle h, const void *indptr, int indptr_type,
                              const int32_t *indices, const void *data, int data_type,
                              int64_t nindptr, int64_t nelem, int64_t num_col, int predict_type,
                              int start_iter, int n_iter, const char *params, int64_t *out_len,
                              double *out_result);
int LGBM_BoosterPredictSparseOutput(BoosterHandle h, const void *indptr, int indptr_type,
                                    const int32_t *indices, const void *data, int data_type,
                                    int64_t nindptr, int64_t nelem, int64_t num_col_or_row,
                                    int predict_type, int start_iter, int n_iter,
                                    const char *params, int matrix_type, int64_t *out_len,
                                    void **out_indptr, int32_t **out_indices, void **out_data);
int LGBM_BoosterFreePredictSparse(void *indptr, int32_t *indices, void *data, int indptr_type,
                                  int data_type);
int LGBM_BoosterPredictForCSRSingleRow(BoosterHandle h, const void *indptr, int indptr_type,
                                       const int32_t *indices, const void *data, int data_type,
                                       int64_t nindptr, int64_t nelem, int64_t num_col,
                                       int predict_type, int start_iter, int n_iter,
                                       const char *params, int64_t *out_len, double *out_result);
int LGBM_BoosterPredictForCSRSingleRowFastInit(BoosterHandle h, int predict_type, int start_iter,
                                               int n_iter, int data_type, int64_t num_col,
                                               const char *params, FastConfigHandle *out);
int LGBM_BoosterPredictForCSRSingleRowFast(FastConfigHandle cfg, const void *indptr,
                                           int indptr_type, const int32_t *indices,
                                           const void *data, int64_t nindptr, int64_t nelem,
                                           int64_t *out_len, double *out_result);
int LGBM_BoosterPredictForCSC(BoosterHandle h, const void *col_ptr, int col_ptr_type,
                              const int32_t *indices, const void *data, int data_type,
                              int64_t ncol_ptr, int64_t nelem, int64_t num_row, int predict_type,
                              int start_iter, int n_iter, const char *params, int64_t *out_len,
                              double *out_result);
int LGBM_BoosterPredictForMat(BoosterHandle h, const void *data, int data_type, int32_t nrow,
                              int32_t ncol, int is_row_major, int predict_type, int start_iter,
                              int n_iter, const char *params, int64_t *out_len, double *out_result);
int LGBM_BoosterPredictForMatSingleRow(BoosterHandle h, const void *data, int data_type, int ncol,
                                       int is_row_major, int predict_type, int start_iter,
                                       int n_iter, const char *params, int64_t *out_len,
                                       double *out_result);
int LGBM_BoosterPredictForMatSingleRowFastInit(BoosterHandle h, int predict_type, int start_iter,
                                               int n_iter, int data_type, int32_t ncol,
                                               const char *params, FastConfigHandle *out);
int LGBM_BoosterPredictForMatSingleRowFast(FastConfigHandle cfg, const void *data, int64_t *out_len,
                                           double *out_result);
int LGBM_BoosterPredictForMats(BoosterHandle h, const void **data, int data_type, int32_t nrow,
                               int32_t ncol, int predict_type, int start_iter, int n_iter,
                               const char *params, int64_t *out_len, double *out_result);
int LGBM_BoosterPredictForArrow(BoosterHandle h, int64_t n_chunks, struct ArrowArray *chunks,
                                struct ArrowSchema *schema, int predict_type, int start_iter,
                                int n_iter, const char *params, int64_t *out_len,
                                double *out_result);
int LGBM_BoosterPredictForArrowStream(BoosterHandle h, struct ArrowArrayStream *stream,
                                      int predict_type, int start_iter, int n_iter,
                                      const char *params, int64_t *out_len, double *out_result);
int LGBM_BoosterSaveModel(BoosterHandle h, int start_iter, int n_iter, int imp_type,
                          const char *filename);
int LGBM_BoosterSaveModelToString(BoosterHandle h, int start_iter, int n_iter, int imp_type,
                                  int64_t buffer_len, int64_t *out_len, char *out_str);
int LGBM_BoosterDumpModel(BoosterHandle h, int start_iter, int n_iter, int imp_type,
                          int64_t buffer_len, int64_t *out_len, char *out_str);
int LGBM_BoosterGetLeafValue(BoosterHandle h, int tree_idx, int leaf_idx, double *out_val);
int LGBM_BoosterSetLeafValue(BoosterHandle h, int tree_idx, int leaf_idx, double val);
int LGBM_BoosterFeatureImportance(BoosterHandle h, int n_iter, int importance_type,
                                  double *out_results);
int LGBM_BoosterGetUpperBoundValue(BoosterHandle h, double *out_results);
int LGBM_BoosterGetLowerBoundValue(BoosterHandle h, double *out_results);
int LGBM_NetworkInit(const char *machines, int local_listen_port, int listen_time_out,
                     int num_machines);
int LGBM_NetworkFree(void);
int LGBM_NetworkInitWithFunctions(int num_machines, int rank, void *reduce_scatter_ext_fun,
                                  void *allgather_ext_fun);
int LGBM_SetMaxThreads(int num_threads);
int LGBM_GetMaxThreads(int *out);

#pragma GCC visibility pop

#endif
