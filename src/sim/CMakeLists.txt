# The simulator. It records through the probe library, and collects through the reading library.

file(GLOB sim_sources CONFIGURE_DEPENDS *.c)
whylate_library(whylate-sim SOURCES ${sim_sources}
                USES whylate-read whylate LINKS zstd z yaml yajl m Threads::Threads)

whylate_copy_hidden(whylate-sim "/base/[^/]*$")
