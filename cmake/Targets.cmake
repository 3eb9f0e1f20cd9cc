# Compiler settings, and one function for each kind of target.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
set(CMAKE_C_FLAGS_RELEASE "-O2")

find_package(Threads REQUIRED)
find_package(PkgConfig)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -fno-semantic-interposition
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(WHYLATE_WERROR)
    add_compile_options(-Werror)
endif()
if(WHYLATE_TESTS OR WHYLATE_FUZZ)
    add_compile_definitions(WLY_CHECKS_INVARIANTS=1)
endif()
if(WHYLATE_SANITIZE)
    add_compile_options(-fsanitize=${WHYLATE_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
    add_link_options(-fsanitize=${WHYLATE_SANITIZE})
endif()
if(WHYLATE_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# What src/base/ calls.
set(WHYLATE_BASE_LIBRARIES archive zstd z lzma bz2 icuuc yaml)

# whylate_library(NAME SOURCES file... [USES library...] [LINKS system-library...])
#
# Makes NAME (static, for programs in this tree) and NAME-shared from one set of objects. Both are
# installed as libNAME. USES names other whylate libraries.
function(whylate_library name)
    cmake_parse_arguments(arg "" "" "SOURCES;USES;LINKS" ${ARGN})
    add_library(${name}-objects OBJECT ${arg_SOURCES})
    target_include_directories(${name}-objects PRIVATE "${PROJECT_SOURCE_DIR}/include"
                                                       "${PROJECT_SOURCE_DIR}/src")
    target_link_libraries(${name}-objects PRIVATE ${arg_LINKS})

    add_library(${name} STATIC $<TARGET_OBJECTS:${name}-objects>)
    target_link_libraries(${name} PUBLIC ${arg_USES} ${arg_LINKS})

    add_library(${name}-shared SHARED $<TARGET_OBJECTS:${name}-objects>)
    list(TRANSFORM arg_USES APPEND "-shared")
    target_link_libraries(${name}-shared PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
    target_link_options(${name}-shared PRIVATE "LINKER:-z,nodelete" "LINKER:-z,now"
                        "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
    set_target_properties(${name}-shared PROPERTIES OUTPUT_NAME ${name}
                          VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

    foreach(target ${name} ${name}-shared)
        target_include_directories(${target} INTERFACE
                                   "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                   "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
        set_target_properties(${target} PROPERTIES
                              ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
                              LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
        add_library(whylate::${target} ALIAS ${target})
    endforeach()
    install(TARGETS ${name} ${name}-shared EXPORT whylate)
endfunction()

# whylate_copy_hidden(NAME PATTERN): the shared reading library hides its internal names, so the
# shared library NAME gets its own copy of the objects that match, and of the one that base/ needs.
# The histogram's are public.
function(whylate_copy_hidden name pattern)
    string(APPEND pattern "|/format/characters[^/]*$")
    set(objects "$<FILTER:$<TARGET_OBJECTS:whylate-read-objects>,INCLUDE,${pattern}>")
    target_sources(${name}-shared PRIVATE "$<FILTER:${objects},EXCLUDE,/histogram[^/]*$>")
endfunction()

# whylate_program(NAME DIRECTORY SOURCES file... LINKS library...): built as DIRECTORY/NAME, where
# DIRECTORY is bin (installed), examples, tests or bench.
function(whylate_program name directory)
    cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
    set(target ${directory}-${name})
    add_executable(${target} ${arg_SOURCES})
    target_link_libraries(${target} PRIVATE ${arg_LINKS})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                          RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${directory}")
    if(directory STREQUAL "bin")
        install(TARGETS ${target})
    elseif(NOT directory STREQUAL "examples")
        target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
    endif()
endfunction()

if(WHYLATE_TESTS)
    add_custom_target(unit-tests)
endif()

# whylate_test(NAME [THREADED] SOURCES file... LINKS library...): a cmocka program that CTest runs.
# THREADED tests also run under ThreadSanitizer.
function(whylate_test name)
    cmake_parse_arguments(arg "THREADED" "" "SOURCES;LINKS" ${ARGN})
    if(NOT WHYLATE_TESTS OR (WHYLATE_SANITIZE STREQUAL "thread" AND NOT arg_THREADED))
        return()
    endif()
    whylate_program(${name} tests SOURCES ${arg_SOURCES} LINKS ${arg_LINKS} cmocka)
    add_dependencies(unit-tests tests-${name})
    add_test(NAME ${name} COMMAND tests-${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

# whylate_fuzz_target(NAME [SEEDS directory] SOURCES file... LINKS library...): a libFuzzer program,
# which CTest runs with a fixed seed.
function(whylate_fuzz_target name)
    cmake_parse_arguments(arg "" "SEEDS" "SOURCES;LINKS" ${ARGN})
    if(NOT WHYLATE_FUZZ)
        return()
    endif()
    whylate_program(${name} tests SOURCES ${arg_SOURCES} LINKS ${arg_LINKS})
    target_link_options(tests-${name} PRIVATE -fsanitize=fuzzer)
    set(corpus "${PROJECT_BINARY_DIR}/corpus/${name}")
    file(MAKE_DIRECTORY "${corpus}")
    if(arg_SEEDS)
        get_filename_component(arg_SEEDS "${arg_SEEDS}" ABSOLUTE)
    endif()
    add_test(NAME ${name} COMMAND tests-${name} -seed=1 -max_total_time=${WHYLATE_FUZZ_SECONDS}
                                  "${corpus}" ${arg_SEEDS})
endfunction()

# whylate_registry(KIND PATTERN HEADER OUT): each NAME.c or NAME_KIND.c that matches, at any depth,
# defines `const struct wly_KIND wly_KIND_NAME`. Generates the table wly_KINDs, in order of name, and
# puts its file in OUT.
function(whylate_registry kind pattern header out)
    file(GLOB_RECURSE names CONFIGURE_DEPENDS "${pattern}")
    list(TRANSFORM names REPLACE "^.*/|(_${kind})?\\.c$" "")
    list(SORT names)
    set(declarations "")
    set(entries "")
    foreach(name IN LISTS names)
        string(APPEND declarations "extern const struct wly_${kind} wly_${kind}_${name};\n")
        string(APPEND entries "&wly_${kind}_${name}, ")
    endforeach()
    set(table "const struct wly_${kind} *const wly_${kind}s[] = {${entries}0};")
    set(${out} "${CMAKE_CURRENT_BINARY_DIR}/${kind}_registry.c")
    file(CONFIGURE OUTPUT "${${out}}" CONTENT "#include \"${header}\"\n${declarations}${table}\n")
    set(${out} "${${out}}" PARENT_SCOPE)
endfunction()
