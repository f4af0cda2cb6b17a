# Each fuzz_NAME.c is a libFuzzer target, which `make fuzz` runs. Other builds only compile them, so
# that they keep up with the code.

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
add_custom_target(fuzzers)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    if(QUICKWOOD_SANITIZE MATCHES fuzzer)
        add_executable(${name} EXCLUDE_FROM_ALL ${source})
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
    endif()
    target_link_libraries(${name} PRIVATE quickwood_internals)
    add_dependencies(fuzzers ${name})
endforeach()
