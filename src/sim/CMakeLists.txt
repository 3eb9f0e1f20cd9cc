# The simulator. It records through the probe library, and collects through the reading library.

file(GLOB sim_sources CONFIGURE_DEPENDS *.c)
whylate_library(whylate-sim SOURCES ${sim_sources}
                USES whylate-read whylate LINKS ${WHYLATE_BASE_LIBRARIES} m Threads::Threads)

whylate_copy_hidden(whylate-sim "/base/[^/]*$")
