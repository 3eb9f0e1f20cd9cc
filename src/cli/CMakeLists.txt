file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
whylate_registry(command "commands/*.c" cli/command.h command_registry)
whylate_program(whylate bin SOURCES ${sources} ${command_registry} LINKS whylate-read)
target_include_directories(bin-whylate PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_definitions(bin-whylate PRIVATE WHYLATE_VERSION="${PROJECT_VERSION}")
# Consumers that are loaded as shared objects call the public functions of this very program.
set_target_properties(bin-whylate PROPERTIES ENABLE_EXPORTS ON)
