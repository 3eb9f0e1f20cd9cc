/* The report's table of doubts. It is never folded away, and says so when there is none. */
#include "base/words.h"
#include "present/advice.h"
#include "present/draw/page.h"

#define MAX_LISTED 6
#define MAX_ROWS 30

struct table {
    const struct wly_page *page;
    size_t row_count;
    struct wly_names losses; /* until a row has told them */
};

static const char heading[] = "<h2>Loss and doubt</h2>";

/* The count has a column of its own, so "3 messages dropped" loses its number. */
static const char *without_count(const char *text, uint64_t count)
{
    struct wly_words words = wly_count(count);
    size_t bytes = strlen(words.text);
    return strncmp(text, words.text, bytes) == 0 && text[bytes] == ' ' ? text + bytes + 1 : text;
}

static void begin_row(struct table *table, enum whylate_severity severity, uint64_t count,
                      const char *finding)
{
    if (!table->row_count++) {
        fprintf(table->page->file,
                "<aside class=\"doubt "
                "some\">%s<table><thead><tr><th>severity<th>count<th>what<th>remedy</thead>\n",
                heading);
    }
    fprintf(table->page->file, "<tr><td class=\"%s\">%s<td>%s", wly_severity_name(severity),
            wly_severity_name(severity), count ? wly_count(count).text : "");
    wly_page_text(table->page, "<td>", "", "%s", without_count(finding, count));
}

static void add_rest(const struct table *table, size_t count)
{
    if (count > MAX_LISTED) {
        fprintf(table->page->file,
                "<div class=\"muted\">and %s more, in <code>whylate summary --json</code></div>",
                wly_count(count - MAX_LISTED).text);
    }
}

static void add_losses(struct table *table)
{
    for (size_t i = 0; i < table->losses.texts.count && i < MAX_LISTED; i++) {
        wly_page_text(table->page, "<div class=\"muted\">", "</div>", "%s",
                      table->losses.texts.items[i]);
    }
    add_rest(table, table->losses.texts.count);
    wly_names_free(&table->losses);
    table->losses = (struct wly_names){0};
}

/* Where those messages stopped, and an example of each. */
static void add_outcomes(const struct table *table, enum whylate_status status, uint64_t all)
{
    const struct whylate_summary *summary = table->page->analysis->summary;
    size_t count = 0;
    for (size_t i = 0; i < summary->outcome_count; i++) {
        const struct whylate_outcome *outcome = &summary->outcomes[i];
        if (outcome->status != status || count++ >= MAX_LISTED) {
            continue;
        }
        wly_page_text(table->page, "<div class=\"muted\">", "", "%s%s%s%s%s%s%s, such as ",
                      outcome->count < all ? wly_count(outcome->count).text : "",
                      outcome->count < all ? " " : "",
                      status == WHYLATE_DROPPED      ? "reason "
                      : outcome->first_stage_missing ? "without a first stage, "
                                                     : "",
                      status == WHYLATE_DROPPED ? outcome->drop_reason : "last seen at ",
                      status != WHYLATE_DROPPED ? ""
                      : outcome->last_stage     ? ", after "
                                                : ", before any stage",
                      outcome->last_stage ? outcome->last_stage : "",
                      !outcome->last_stage && status != WHYLATE_DROPPED ? "a link" : "");
        wly_page_link(table->page, outcome->example_id, NULL);
        fputs("</div>", table->page->file);
    }
    add_rest(table, count);
}

static void add_doubt(struct table *table, const struct whylate_doubt *doubt)
{
    begin_row(table, doubt->severity, doubt->count, doubt->finding);
    if (wly_is_one_of(doubt->name, "lost_records lost_switches unknown_loss")) {
        add_losses(table);
    } else if (wly_is_one_of(doubt->name, "dropped incomplete")) {
        add_outcomes(table, *doubt->name == 'd' ? WHYLATE_DROPPED : WHYLATE_INCOMPLETE,
                     doubt->count);
    }
    wly_page_text(table->page, "<td>", "\n", "%s", doubt->remedy);
}

static bool is_a_doubt(const struct whylate_summary *summary, const char *warning)
{
    for (size_t i = 0; i < summary->doubt_count; i++) {
        if (strstr(warning, summary->doubts[i].finding)) {
            return true;
        }
    }
    return false;
}

/* A warning holds its own remedy. */
static void add_note(struct table *table, const char *text)
{
    begin_row(table, WHYLATE_SEVERITY_NOTE, 0, text);
    fputs("<td>\n", table->page->file);
}

static void add_warnings(struct table *table)
{
    const struct wly_analysis *analysis = table->page->analysis;
    const char *refusal = whylate_reader_property(analysis->reader, "switches_refused");
    const char *warning;
    size_t count = 0;
    for (size_t i = 0; (warning = whylate_reader_warning(analysis->reader, i)); i++) {
        if (!is_a_doubt(analysis->summary, warning) && count++ < MAX_LISTED) {
            add_note(table, warning);
        }
    }
    if (count > MAX_LISTED) {
        begin_row(table, WHYLATE_SEVERITY_NOTE, count - MAX_LISTED, "more warnings");
        fputs("<td><code>whylate info</code> lists them\n", table->page->file);
    }
    if (refusal) {
        char *text = wly_format_text("Causes are unknown: %s", refusal);
        add_note(table, text);
        free(text);
    }
}

void wly_page_doubt(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    struct table table = {.page = page};
    wly_word_losses(page->analysis->reader, &table.losses);
    for (size_t i = 0; i < summary->doubt_count && i < MAX_ROWS; i++) {
        add_doubt(&table, &summary->doubts[i]);
    }
    if (summary->doubt_count > MAX_ROWS) {
        begin_row(&table, summary->doubts[MAX_ROWS].severity, summary->doubt_count - MAX_ROWS,
                  "more doubts");
        fputs("<td><code>whylate summary</code> lists them\n", page->file);
    }
    for (size_t i = 0; i < table.losses.texts.count && i < MAX_LISTED; i++) {
        add_note(&table, table.losses.texts.items[i]);
    }
    wly_names_free(&table.losses);
    add_warnings(&table);
    if (table.row_count) {
        fputs("</table></aside>\n", page->file);
    } else {
        fprintf(
            page->file,
            "<aside class=\"doubt\">%s<p>None: no loss is on record, and no message is dropped, "
            "incomplete or flagged.</p></aside>\n",
            heading);
    }
}
