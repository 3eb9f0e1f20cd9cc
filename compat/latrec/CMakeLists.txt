# <libe3/latrec.h> on top of the probe library. A program chooses LIBE3_ENABLE_LATREC for itself.

whylate_library(whylate-latrec SOURCES rings.c threads.c USES whylate LINKS Threads::Threads)
target_include_directories(whylate-latrec-objects PRIVATE include)
target_compile_definitions(whylate-latrec-objects PRIVATE LIBE3_ENABLE_LATREC)
foreach(target whylate-latrec whylate-latrec-shared)
    target_include_directories(${target} INTERFACE
                               "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                               "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/whylate-latrec>")
endforeach()

# In a directory of its own, so that it never hides or replaces an installed libe3.
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/whylate-latrec")
