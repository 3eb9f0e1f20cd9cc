# What is installed besides libraries and programs. All of it survives moving the prefix.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/whylate TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC OPTIONAL)
install(DIRECTORY docs TYPE DOC OPTIONAL)

set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/whylate")
install(EXPORT whylate NAMESPACE whylate:: FILE whylateTargets.cmake
        DESTINATION "${package_directory}")
write_basic_package_version_file(whylateConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/whylateConfig.cmake "${PROJECT_BINARY_DIR}/whylateConfigVersion.cmake"
        DESTINATION "${package_directory}")

# whylate_pkg_config(NAME DESCRIPTION [REQUIRES module...] [INCLUDE subdirectory])
function(whylate_pkg_config name description)
    if(NOT TARGET ${name})
        return()
    endif()
    cmake_parse_arguments(arg "" "INCLUDE" "REQUIRES" ${ARGN})
    list(JOIN arg_REQUIRES " " requires)
    file(RELATIVE_PATH to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
         "${CMAKE_INSTALL_FULL_INCLUDEDIR}/${arg_INCLUDE}")
    # Outside the system's own directories, a program would otherwise build and then not start.
    if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
        set(rpath " -Wl,-rpath,\${libdir}")
    endif()
    set(private "-pthread")
    get_target_property(links ${name} LINK_LIBRARIES)
    foreach(link IN LISTS links)
        if(TARGET ${link} AND link MATCHES "^PkgConfig::")
            get_target_property(files ${link} INTERFACE_LINK_LIBRARIES)
            list(JOIN files " " files)
            string(APPEND private " ${files}")
        elseif(IS_ABSOLUTE "${link}")
            string(APPEND private " ${link}")
        elseif(link MATCHES "^[a-z][-a-z0-9_.]*$" AND NOT TARGET ${link})
            string(APPEND private " -l${link}")
        endif()
    endforeach()
    configure_file(cmake/module.pc.in "pkgconfig/${name}.pc" @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc"
            DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

whylate_pkg_config(whylate "Probes that record why a message was late")
whylate_pkg_config(whylate-read "Reading, consuming and explaining traces" REQUIRES whylate)
whylate_pkg_config(whylate-sim "Exact multi-clock simulation" REQUIRES whylate-read whylate)
whylate_pkg_config(whylate-nr "A model of the 5G NR MAC" REQUIRES whylate-read whylate)
whylate_pkg_config(whylate-draw "Figures and the report page"
                   REQUIRES whylate-nr whylate-read whylate)
whylate_pkg_config(whylate-latrec "latrec's header on whylate's probes" REQUIRES whylate
                   INCLUDE whylate-latrec)

# An interpreter that was built without a sanitizer cannot load a module that has one.
include(CMakeDependentOption)
set(python_default OFF)
if(WHYLATE_TESTS OR WHYLATE_BENCH)
    set(python_default ON)
endif()
cmake_dependent_option(WHYLATE_PYTHON "Build the Python package" ${python_default}
                       "NOT WHYLATE_SANITIZE;NOT WHYLATE_PROBES_ONLY;NOT CMAKE_CROSSCOMPILING" OFF)
if(WHYLATE_PYTHON)
    add_subdirectory(python parts/python)
endif()

# The programs write their own manual pages and completion, so they must be able to run here.
if(TARGET bin-whylate AND WHYLATE_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING AND NOT WHYLATE_SANITIZE)
    set(share "${PROJECT_BINARY_DIR}/share")
    file(MAKE_DIRECTORY "${share}")
    add_custom_command(OUTPUT share/whylate.bash share/whylate.fish share/whylate-nr.bash
                              share/whylate-nr.fish
                       DEPENDS bin-whylate bin-whylate-nr
                       COMMAND "${CMAKE_COMMAND}" -E rm -rf share/man1
                       COMMAND bin-whylate manual -o share/man1
                       COMMAND bin-whylate completion bash >share/whylate.bash
                       COMMAND bin-whylate completion fish >share/whylate.fish
                       COMMAND bin-whylate-nr --manual share/man1
                       COMMAND bin-whylate-nr --completion bash >share/whylate-nr.bash
                       COMMAND bin-whylate-nr --completion fish >share/whylate-nr.fish
                       COMMENT "Writing manual pages and shell completion")
    add_custom_target(manual ALL DEPENDS share/whylate.bash share/whylate.fish)
    install(DIRECTORY "${share}/man1" TYPE MAN)
    foreach(program whylate whylate-nr)
        install(FILES "${share}/${program}.bash" RENAME ${program}
                DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
    endforeach()
    install(FILES "${share}/whylate.fish" "${share}/whylate-nr.fish"
            DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")
endif()

if(WHYLATE_TOP_LEVEL AND NOT SKBUILD)
    include(cmake/Debian.cmake)
endif()
