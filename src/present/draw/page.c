#include "present/draw/page.h"

#include "base/output.h"
#include "page_script.h"
#include "present/draw/letters.h"

#define WIDE_FIGURE 880
#define NARROW_FIGURE 340
#define MAX_LINES 24

/* Figures and journeys stop here. The text that can follow is bounded by its lists' lengths and by
 * wly_clean_format(), to less than the rest of 5 MB. */
#define ROOM_BYTES 3500000

static const char style[] =
    "*{box-sizing:border-box}"
    "body{margin:0 auto;max-width:944px;padding:24px 16px 64px;background:var(--paper);"
    "color:var(--text);font:16px/1.5 system-ui,Helvetica,Arial,sans-serif;overflow-wrap:anywhere}"
    "h1{font-size:1.65rem;line-height:1.25;margin:.3em 0}h1::first-letter{text-transform:uppercase}"
    "h2{font-size:1.2rem;margin:2em 0 .4em}p{margin:.5em 0}ul{margin:.4em 0;padding-left:1.3em}"
    "li a,p a{display:inline-block}a{color:var(--blue)}:focus-visible{outline:3px solid "
    "var(--blue);outline-offset:2px}"
    ".muted,dt,thead{color:var(--muted);font-size:.875rem}.verdict{font-size:1.1rem}"
    "nav{display:flex;flex-wrap:wrap;gap:2px 18px;margin-top:16px;font-size:.9rem}"
    "dl{display:flex;flex-wrap:wrap;gap:8px;margin:18px 0}"
    "dl div{flex:1 0 auto;min-width:130px;white-space:nowrap;padding:8px "
    "12px;background:var(--wash);border-radius:6px}"
    "dd{margin:0;font-size:1.25rem;font-weight:600}"
    ".doubt{border-left:5px solid var(--green);background:var(--wash);padding:8px 14px}"
    ".doubt.some{border-color:var(--amber)}.doubt h2{font-size:1rem;margin:0}"
    ".doubt p,.doubt ul{margin:.2em 0;font-size:.94rem}"
    "details{border:1px solid var(--grid);border-radius:6px;margin:6px 0}"
    "details>:not(summary){margin:8px 14px}"
    "summary{cursor:pointer;padding:7px 14px}summary:hover{background:var(--wash)}"
    "figure,details>figure:not(summary){margin:8px 0}figure,.wide{overflow-x:auto}"
    /* A figure is never shown smaller than it was laid out, so its text keeps its size. */
    "svg{display:block;height:auto}figure>svg:last-child{display:none}"
    "@media screen and (max-width:929px){body{padding:12px 8px 48px}h1{font-size:1.35rem}"
    "figure>svg:first-child{display:none}"
    "figure>svg:last-child{display:block;width:100%;min-width:340px;max-width:520px}"
    ".wide table th:first-child{min-width:5em}.wide td,.wide th{padding:3px 4px}"
    ".wide td:last-child{white-space:normal;overflow-wrap:normal}"
    ".doubt tr{display:flex;flex-wrap:wrap;border-top:1px solid var(--grid)}.doubt "
    "thead{display:none}"
    ".doubt td{border:0}.doubt td:nth-child(n+3){flex-basis:100%}}"
    ".doubt td,.doubt "
    "th{text-align:left;vertical-align:top;white-space:normal;min-width:0;padding:3px 14px 3px 0}"
    ".doubt td:nth-child(-n+2),.doubt th{white-space:nowrap}.doubt .serious,.doubt "
    ".fatal{font-weight:600}"
    "svg path:not([pointer-events]){pointer-events:none}"
    "li{margin:.25em 0}time{color:var(--muted);font-variant-numeric:tabular-nums}"
    ".stack{font:.85rem/1.4 monospace;margin-top:0}:target{outline:2px solid var(--amber)}"
    "form,.controls{display:flex;flex-wrap:wrap;gap:6px;align-items:center;margin:10px 0}"
    "[hidden]{display:none!important}input,button{font:inherit;font-size:.9rem;padding:4px 10px}"
    "input{width:9em}[data-plot]{cursor:crosshair;touch-action:pan-y;user-select:none}"
    "#tip{position:absolute;pointer-events:none;max-width:min(320px,90vw);padding:3px "
    "8px;font-size:.85rem;"
    "background:var(--text);color:var(--paper);border-radius:4px}"
    "table{border-collapse:collapse;width:100%;font-size:.9rem;font-variant-numeric:tabular-nums}"
    "td,th{padding:3px 8px;text-align:right;border-top:1px solid var(--grid);white-space:nowrap}"
    "th{font-weight:400}th:first-child{text-align:left;white-space:normal;min-width:12em}"
    "code{font-size:.9em;background:var(--wash);padding:1px 4px;border-radius:3px}"
    "@media print{nav,form,.controls{display:none}figure,details{break-inside:avoid}}";

static void write_colours(FILE *file, bool is_dark)
{
    static const char *const names[WLY_INK_COUNT] = {
        [WLY_INK_PAPER] = "paper", [WLY_INK_TEXT] = "text",  [WLY_INK_MUTED] = "muted",
        [WLY_INK_GRID] = "grid",   [WLY_INK_WASH] = "wash",  [WLY_INK_BLUE] = "blue",
        [WLY_INK_AMBER] = "amber", [WLY_INK_GREEN] = "green"};
    fprintf(file, ":root{color-scheme:%s", is_dark ? "dark" : "light");
    for (int ink = 0; ink < WLY_INK_COUNT; ink++) {
        if (names[ink]) {
            fprintf(file, ";--%s:#%06x", names[ink], wly_ink_rgb(ink, is_dark));
        }
    }
    fputs("}", file);
}

void wly_page_head(const struct wly_page *page, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none';style-src 'unsafe-inline';"
          "script-src 'sha256-" WLY_PAGE_SCRIPT_HASH "'\">\n",
          page->file);
    wly_page_text(page, "<title>", "</title>\n<style>", "%s: whylate report", title);
    write_colours(page->file, page->theme == WLY_THEME_DARK);
    if (page->theme == WLY_THEME_AUTO) {
        fputs("@media screen and (prefers-color-scheme:dark){", page->file);
        write_colours(page->file, true);
        fputs("}", page->file);
        wly_write_dark_rules(page->file);
    }
    fprintf(page->file, "%s</style></head>\n<body>", style);
}

void wly_page_text(const struct wly_page *page, const char *before, const char *after,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_clean_format(format, arguments);
    va_end(arguments);
    fputs(before, page->file);
    wly_write_escaped(page->file, text);
    fputs(after, page->file);
    free(text);
}

void wly_page_lines(const struct wly_page *page, const char *text, size_t bytes)
{
    bool is_item = false;
    for (size_t count = 0; bytes && count < MAX_LINES; count++) {
        const char *end = memchr(text, '\n', bytes);
        size_t length = end ? (size_t)(end - text) : bytes;
        bool was_item = is_item;
        is_item = end && length + 1 < bytes && end[1] == ' ';
        wly_page_text(page, "",
                      !end                  ? ""
                      : is_item || was_item ? "<br>\n"
                                            : " ",
                      "%.*s", (int)length, text);
        text += length + (end != NULL);
        bytes -= length + (end != NULL);
    }
    fputs(bytes ? "…" : "", page->file);
}

void wly_page_sentence(const struct wly_page *page, const char *before, const char *after,
                       char *sentence)
{
    if (sentence) {
        fputs(before, page->file);
        wly_page_lines(page, sentence, strlen(sentence));
        fputs(after, page->file);
        free(sentence);
    }
}

bool wly_page_has_room(const struct wly_page *page)
{
    return ftell(page->file) < ROOM_BYTES;
}

void wly_page_figure(const struct wly_page *page, wly_layout *lay_out, const void *subject)
{
    static const double widths[] = {WIDE_FIGURE, NARROW_FIGURE};
    char *svg = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&svg, &bytes);
    for (size_t i = 0; file && i < WLY_COUNT_OF(widths); i++) {
        struct wly_picture picture = wly_picture_begin(widths[i], true);
        lay_out(&picture, page->figures, subject);
        wly_picture_end(&picture);
        wly_write_svg(file, &picture, page->theme, true);
        wly_picture_free(&picture);
    }
    if (file) {
        fclose(file);
    }
    if (svg && (size_t)ftell(page->file) + bytes < ROOM_BYTES) {
        fprintf(page->file, "<figure>%s</figure>\n", svg);
    } else {
        fputs("<p class=\"muted\">This figure is left out, to keep the page small. "
              "<code>whylate plot</code> draws it.</p>\n",
              page->file);
    }
    free(svg);
}

void wly_page_end(const struct wly_page *page)
{
    static const unsigned char script[] = {WLY_PAGE_SCRIPT};
    fputs("<div id=\"tip\" hidden></div><script>", page->file);
    fwrite(script, 1, sizeof script, page->file);
    fputs("</script></body></html>\n", page->file);
}

int wly_page_save(char *text, const char *path, struct whylate_error *error)
{
    struct wly_output *output = wly_output_open(path, error);
    if (output) {
        fputs(text, wly_output_file(output));
    }
    free(text);
    return output ? wly_output_commit(output, error) : -1;
}
