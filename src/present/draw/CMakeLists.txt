# Figures and the report page. SVG and HTML need no other library. Cairo, for PNG and PDF, is loaded
# when it is first used, so that other commands neither need it nor wait for it to load.

option(WHYLATE_CAIRO "Draw PNG and PDF files, if cairo's headers are found" ON)

file(GLOB sources CONFIGURE_DEPENDS *.c)
whylate_library(whylate-draw SOURCES ${sources} USES whylate-nr whylate-read
                LINKS ${WHYLATE_BASE_LIBRARIES} m Threads::Threads ${CMAKE_DL_LIBS})
whylate_copy_hidden(whylate-draw "/base/[^/]*$|/(present/(wording|stalls|chain_words|advice|digest|rows|lanes|short_names|period[.]c)|analysis/(journey_times|options))[^/]*$")

# The page's script as bytes, and its hash in base 64, by which the page allows it and no other.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.js)
file(READ page.js script HEX)
string(REGEX REPLACE "(..)" "0x\\1," script "${script}")
file(SHA256 "${CMAKE_CURRENT_SOURCE_DIR}/page.js" digest)
set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
set(hash "")
foreach(bit RANGE 0 255 6)
    math(EXPR at "${bit} / 4")
    string(SUBSTRING "${digest}0" ${at} 2 byte)
    math(EXPR value "(0x${byte} >> (2 - ${bit} % 4)) & 63")
    string(SUBSTRING ${alphabet} ${value} 1 letter)
    string(APPEND hash "${letter}")
endforeach()
file(CONFIGURE OUTPUT page_script.h @ONLY
     CONTENT "#define WLY_PAGE_SCRIPT @script@\n#define WLY_PAGE_SCRIPT_HASH \"@hash@=\"\n")
target_include_directories(whylate-draw-objects PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

if(WHYLATE_CAIRO)
    find_path(WHYLATE_CAIRO_HEADERS cairo-pdf.h PATH_SUFFIXES cairo)
endif()
if(WHYLATE_CAIRO AND WHYLATE_CAIRO_HEADERS)
    target_include_directories(whylate-draw-objects SYSTEM PRIVATE "${WHYLATE_CAIRO_HEADERS}")
    target_compile_definitions(whylate-draw-objects PRIVATE WLY_HAS_CAIRO)
else()
    message(STATUS "Without cairo (libcairo2-dev), `whylate plot` writes SVG but not PNG or PDF")
endif()

target_link_libraries(bin-whylate PRIVATE whylate-draw)
