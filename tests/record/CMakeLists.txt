if(NOT WHYLATE_TESTS)
    return()
endif()
whylate_test(test_format SOURCES test_format.c LINKS whylate-read)
whylate_test(test_rings THREADED SOURCES test_rings.c LINKS whylate-read whylate)
if(WHYLATE_SANITIZE STREQUAL "thread")
    return()
endif()
whylate_program(scenario tests SOURCES scenario.c LINKS whylate-shared ${CMAKE_DL_LIBS})
whylate_program(script tests SOURCES script.c LINKS whylate)

# One plug-in shares the program's probe library; the other brings its own copy.
foreach(library whylate whylate-shared)
    add_library(plugin-${library} MODULE plugin.c)
    target_link_libraries(plugin-${library} PRIVATE ${library})
    target_link_options(plugin-${library} PRIVATE "LINKER:--exclude-libs,ALL")
    set_target_properties(plugin-${library} PROPERTIES PREFIX ""
                          LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endforeach()
