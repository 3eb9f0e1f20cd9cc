# CTF needs libbabeltrace2. Without it a CTF trace is still recognised, and refused with a remedy.

option(WHYLATE_CTF "Read CTF traces, if libbabeltrace2 is found" ON)
find_library(WHYLATE_LIBRARY_babeltrace2 babeltrace2)
find_path(WHYLATE_BABELTRACE2_INCLUDE babeltrace2/babeltrace.h)

# Builds the rules in as wly_NAME_rules, and installs them for users to copy and change.
function(whylate_ready_rules name text)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    file(WRITE "${stem}.yaml" "${text}")
    install(FILES "${stem}.yaml" DESTINATION "${CMAKE_INSTALL_DATADIR}/whylate")
    string(HEX "${text}" bytes)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(MAKE_C_IDENTIFIER "wly_${name}_rules" symbol)
    file(CONFIGURE OUTPUT "${stem}.c" CONTENT "const char ${symbol}[] = {${bytes}0};\n")
    set(read_sources ${read_sources} "${stem}.c" PARENT_SCOPE)
endfunction()

if(WHYLATE_CTF AND WHYLATE_LIBRARY_babeltrace2 AND WHYLATE_BABELTRACE2_INCLUDE)
    list(APPEND read_libraries babeltrace2)
    set_source_files_properties(import/ctf/ctf_format.c PROPERTIES COMPILE_DEFINITIONS WLY_WITH_CTF)

    set(rules "${CMAKE_CURRENT_LIST_DIR}/ctf")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${rules}/ros2.yaml"
                                                                   "${rules}/ros2-chains.yaml")
    file(READ "${rules}/ros2.yaml" ros2)
    file(READ "${rules}/ros2-chains.yaml" ros2_chains)
    string(REGEX REPLACE "^.*\nrules:\n" "" ros2_list "${ros2}")
    whylate_ready_rules(ros2 "${ros2}")
    whylate_ready_rules(ros2-chains "${ros2_chains}${ros2_list}")
else()
    message(STATUS "CTF traces will not be read: libbabeltrace2 is missing or turned off")
    list(FILTER read_sources EXCLUDE REGEX "/import/ctf/[^/]*$")
    list(APPEND read_sources import/ctf/ctf_format.c)
endif()
