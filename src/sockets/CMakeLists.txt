# The library that `record --sockets` preloads. It has a recorder of its own, so that it shares
# nothing with any probes of the program, and it exports only the calls that it stands in for.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(whylate-sockets MODULE ${sources} $<TARGET_OBJECTS:whylate-objects>)
target_include_directories(whylate-sockets PRIVATE "${PROJECT_SOURCE_DIR}/include"
                                                   "${PROJECT_SOURCE_DIR}/src")
# The C library's headers must not rename or inline what is defined here. A blocked thread is
# unwound from its stack pointer alone, and a cancelled one through these frames.
target_compile_options(whylate-sockets PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS
                       -fomit-frame-pointer -fasynchronous-unwind-tables -fvisibility=hidden)
# Each call finds the caches as a system call has left them, so its code should lie together.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    target_compile_options(whylate-sockets PRIVATE -flto)
    target_link_options(whylate-sockets PRIVATE -flto -flto-partition=one)
endif()
target_link_libraries(whylate-sockets PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(whylate-sockets PRIVATE "LINKER:-z,now"
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(whylate-sockets PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/whylate")
install(TARGETS whylate-sockets DESTINATION "${CMAKE_INSTALL_LIBDIR}/whylate")

file(RELATIVE_PATH from_command "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(bin-whylate PRIVATE WLY_LIBRARIES_FROM_COMMAND="${from_command}")
add_dependencies(bin-whylate whylate-sockets)
if(SKBUILD)
    install(TARGETS whylate-sockets DESTINATION "${SKBUILD_DATA_DIR}/lib/whylate" COMPONENT python)
endif()
