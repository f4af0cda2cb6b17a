add_library(quickwood_lgbm SHARED arrow.c booster.c common.c dataset.c forks.c model.c network.c predict.c
                                  row_function.c sparse_output.c streaming.c)
set_target_properties(quickwood_lgbm PROPERTIES OUTPUT_NAME _lightgbm)
target_link_libraries(quickwood_lgbm PRIVATE quickwood quickwood_system)
quickwood_install_client(quickwood_lgbm)

# Without a list, MinGW's linkers also export parts of their C runtime, such as atexit.
if(WIN32)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exports.h)
    file(READ exports.h header)
    string(REGEX MATCHALL "LGBM_[A-Za-z0-9]+\\(" functions "${header}")
    string(REGEX REPLACE "\\(;?" "\n" functions "${functions}")
    file(CONFIGURE OUTPUT exports.def CONTENT "EXPORTS\n${functions}")
    target_sources(quickwood_lgbm PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exports.def)
endif()
