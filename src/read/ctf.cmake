# CTF needs libbabeltrace2. Without it a CTF trace is still recognised, and refused with a remedy.

option(WHYLATE_CTF "Read CTF traces, if libbabeltrace2 is found" ON)
find_library(WHYLATE_LIBRARY_babeltrace2 babeltrace2)
find_path(WHYLATE_BABELTRACE2_INCLUDE babeltrace2/babeltrace.h)
set(ros2_rules "${CMAKE_CURRENT_LIST_DIR}/ctf/ros2.yaml")

if(WHYLATE_CTF AND WHYLATE_LIBRARY_babeltrace2 AND WHYLATE_BABELTRACE2_INCLUDE)
    list(APPEND read_libraries babeltrace2)
    set_source_files_properties(read/formats/ctf.c PROPERTIES COMPILE_DEFINITIONS WLY_WITH_CTF)

    # The ready rules are built in, and installed for users to copy and change.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ros2_rules}")
    file(READ "${ros2_rules}" bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    file(CONFIGURE OUTPUT ros2_rules.c CONTENT "const char wly_ros2_rules[] = {${bytes}0};\n")
    list(APPEND read_sources "${CMAKE_CURRENT_BINARY_DIR}/ros2_rules.c")
    install(FILES "${ros2_rules}" DESTINATION "${CMAKE_INSTALL_DATADIR}/whylate")
else()
    message(STATUS "CTF traces will not be read: libbabeltrace2 is missing or turned off")
    list(FILTER read_sources EXCLUDE REGEX "/read/ctf/")
endif()
