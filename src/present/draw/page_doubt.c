/* The report's box of loss and doubt. It is never folded away, and says so when there is none. */
#include "base/units.h"
#include "present/advice.h"
#include "present/draw/page.h"

#define MAX_LISTED 6

struct list {
    const struct wly_page *page;
    bool is_open;
};

static const char heading[] = "<h2>Loss and doubt</h2>";

/* Takes over `text`. */
static void add_item(struct list *list, char *text)
{
    if (!list->is_open) {
        fprintf(list->page->file, "<section id=\"doubt\" class=\"some\">%s<ul>\n", heading);
        list->is_open = true;
    }
    wly_page_sentence(list->page, "<li>", "</li>\n", text);
}

static void add_rest(struct list *list, size_t count, const char *what)
{
    if (count > MAX_LISTED) {
        add_item(list, wly_format_text("%s more %s; whylate summary --json and whylate info "
                                       "list them",
                                       wly_count(count - MAX_LISTED).text, what));
    }
}

static void add_losses(struct list *list)
{
    struct wly_names losses = {0};
    wly_word_losses(list->page->analysis->reader, &losses);
    for (size_t i = 0; i < losses.texts.count && i < MAX_LISTED; i++) {
        add_item(list, wly_copy_text(losses.texts.items[i]));
    }
    add_rest(list, losses.texts.count, "roles with loss");
    wly_names_free(&losses);
}

static void add_journeys(struct list *list)
{
    const struct wly_analysis *analysis = list->page->analysis;
    const struct whylate_summary *summary = analysis->summary;
    for (size_t i = 0; i < summary->outcome_count && i < MAX_LISTED; i++) {
        add_item(list, wly_word_outcome(analysis, &summary->outcomes[i]));
    }
    add_rest(list, summary->outcome_count, "ways in which messages did not complete");
    for (size_t i = 0; i < summary->doubt_count; i++) {
        add_item(list, wly_word_doubt(&summary->doubts[i]));
    }
}

static void add_warnings(struct list *list)
{
    const struct whylate_reader *reader = list->page->analysis->reader;
    const char *refusal = whylate_reader_property(reader, "switches_refused");
    const char *warning;
    size_t count = 0;
    for (; (warning = whylate_reader_warning(reader, count)); count++) {
        if (count < MAX_LISTED) {
            add_item(list, wly_copy_text(warning));
        }
    }
    add_rest(list, count, "warnings");
    if (refusal) {
        add_item(list, wly_format_text("Causes are unknown: %s", refusal));
    }
}

void wly_page_doubt(const struct wly_page *page)
{
    struct list list = {.page = page};
    add_losses(&list);
    add_journeys(&list);
    add_warnings(&list);
    if (list.is_open) {
        fputs("</ul></section>\n", page->file);
    } else {
        fprintf(page->file,
                "<section id=\"doubt\">%s<p>None: no loss is on record, and no message is dropped, "
                "incomplete or flagged.</p></section>\n",
                heading);
    }
}
