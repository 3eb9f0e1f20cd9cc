/* What to try with a trace that has slices, but neither flows nor async operations. */
#include <ctype.h>

#include "import/chrome/trace.h"

char *wly_chrome_pattern_of(const char *name)
{
    size_t stem = strlen(name);
    while (stem && isdigit((unsigned char)name[stem - 1])) {
        stem--;
    }
    return wly_format_text("%.*s%s", (int)stem, name, name[stem] ? "*" : "");
}

/* The slices that take most time, of those that come more than once. */
void wly_chrome_advise(const struct wly_chrome_trace *trace)
{
    struct wly_names patterns = {0};
    struct wly_chrome_use *uses = wly_allocate(trace->uses.count, sizeof *uses);
    for (uint32_t name = 0; name < trace->uses.count; name++) {
        if (trace->uses.items[name].count) {
            char *pattern = wly_chrome_pattern_of(wly_chrome_name(trace, name));
            struct wly_chrome_use *use = &uses[wly_names_add(&patterns, pattern)];
            use->count += trace->uses.items[name].count;
            use->ns += trace->uses.items[name].ns;
            free(pattern);
        }
    }
    size_t best = 0;
    for (size_t i = 1; i < patterns.texts.count; i++) {
        bool repeats = uses[i].count > 1;
        best =
            (repeats == (uses[best].count > 1) ? uses[i].ns > uses[best].ns : repeats) ? i : best;
    }
    if (patterns.texts.count) {
        /* A shell or a pattern would read these otherwise. */
        for (char *at = patterns.texts.items[best]; (at = strpbrk(at, "'[\\"));) {
            *at = '?';
        }
        wly_source_set(trace->source, "advice",
                       "This trace has slices, but no flows or async operations. Make slices the "
                       "messages, as with --slice '%s'.",
                       patterns.texts.items[best]);
    }
    free(uses);
    wly_names_free(&patterns);
}
