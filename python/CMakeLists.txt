# The Python package. BUILD/python can be put on sys.path as it is.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
set(package "${PROJECT_BINARY_DIR}/python/whylate")

# whylate_python_module(NAME SOURCES file... LINKS library...): on the stable ABI, so one build
# serves every later Python. It is never unloaded, since threads and exit handlers run its code.
function(whylate_python_module name)
    cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
    set(target python${name})
    add_library(${target} MODULE ${arg_SOURCES})
    target_link_libraries(${target} PRIVATE Python::Module ${arg_LINKS})
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
    target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN
                               WHYLATE_VERSION="${PROJECT_VERSION}")
    target_link_options(${target} PRIVATE "LINKER:-z,nodelete"
                        "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map")
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX ".abi3.so"
                          LIBRARY_OUTPUT_DIRECTORY "${package}")
    install(TARGETS ${target} DESTINATION whylate COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
list(FILTER sources EXCLUDE REGEX "/probes\\.c$")
whylate_python_module(_probes SOURCES native/probes.c LINKS whylate)
whylate_python_module(_native SOURCES ${sources} LINKS whylate-draw whylate-nr whylate-read)

file(MAKE_DIRECTORY "${package}")
file(GLOB files CONFIGURE_DEPENDS whylate/*.py whylate/*.pyi whylate/py.typed)
foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME)
    file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
    install(TARGETS bin-whylate bin-whylate-nr DESTINATION "${SKBUILD_SCRIPTS_DIR}"
            COMPONENT python)
endif()
add_custom_target(python-package DEPENDS python_probes python_native bin-whylate bin-whylate-nr)
