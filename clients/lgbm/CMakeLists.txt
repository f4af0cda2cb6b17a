add_library(quickwood_lgbm SHARED arrow.c booster.c common.c dataset.c forks.c model.c network.c predict.c
                                  row_function.c sparse_output.c streaming.c)
set_target_properties(quickwood_lgbm PROPERTIES OUTPUT_NAME _lightgbm)
target_link_libraries(quickwood_lgbm PRIVATE quickwood quickwood_system)
quickwood_install_client(quickwood_lgbm)
