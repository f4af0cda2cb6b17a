# Where things go. A wheel keeps the libraries inside the Python package; any other installation is
# the usual prefix, with a pkg-config file and a CMake package.

if(SKBUILD)
    set(library_folder quickwood)
    set(program_folder quickwood/bin)
else()
    set(library_folder ${CMAKE_INSTALL_LIBDIR})
    set(program_folder ${CMAKE_INSTALL_BINDIR})
endif()

if(APPLE)
    set(origin @loader_path)
else()
    set(origin $ORIGIN)
endif()

# Installs a client's program or library so that it finds libquickwood wherever the tree is moved.
# On Windows the libraries go beside the program.
function(quickwood_install_client target)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL EXECUTABLE AND SKBUILD)
        set_target_properties(${target} PROPERTIES INSTALL_RPATH "${origin}/..")
    elseif(type STREQUAL EXECUTABLE)
        file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
        set_target_properties(${target} PROPERTIES INSTALL_RPATH "${origin}/${to_libraries}")
    else()
        set_target_properties(${target} PROPERTIES INSTALL_RPATH "${origin}")
    endif()
    install(TARGETS ${target} LIBRARY DESTINATION ${library_folder} ARCHIVE DESTINATION ${library_folder}
                              RUNTIME DESTINATION ${program_folder})
endfunction()

install(TARGETS quickwood EXPORT quickwood LIBRARY DESTINATION ${library_folder}
        RUNTIME DESTINATION ${program_folder} ARCHIVE DESTINATION ${library_folder})
if(SKBUILD)
    install(FILES include/quickwood.h DESTINATION quickwood/include)
    install(FILES clients/python/_quickwood_launcher.py DESTINATION .)
    return()
endif()

set_target_properties(quickwood PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(FILES include/quickwood.h TYPE INCLUDE)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/quickwood)
install(EXPORT quickwood NAMESPACE quickwood:: FILE quickwood-config.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(quickwood-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/quickwood-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/quickwood.pc.in quickwood.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/quickwood.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
