whylate_test(draw_parts SOURCES parts.c LINKS whylate-draw)
whylate_test(draw_library SOURCES library.c LINKS whylate-draw-shared)
# Its own copy of this file, compiled as it is where cairo's headers are missing.
whylate_test(draw_without_cairo SOURCES without_cairo.c "${PROJECT_SOURCE_DIR}/src/present/draw/cairo.c"
             LINKS whylate-read)
