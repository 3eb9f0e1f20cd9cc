/* The report: one page, with the answer first and then the evidence. */
#include <math.h>

#include "base/error.h"
#include "present/advice.h"
#include "present/draw/page.h"
#include "present/period.h"
#include "present/stalls.h"

#define MAX_TABLE_HOPS 100
#define MAX_READINGS 4

struct section {
    const char *id, *title;
    bool (*applies)(const struct whylate_figures *figures);
    void (*write)(const struct wly_page *page);
};

typedef void whole_layout(struct wly_picture *picture, const struct whylate_figures *figures);

static void lay_out_whole(struct wly_picture *picture, const struct whylate_figures *figures,
                          const void *lay_out)
{
    (*(whole_layout *const *)lay_out)(picture, figures);
}

static void write_figure(const struct wly_page *page, whole_layout *lay_out)
{
    wly_page_figure(page, lay_out_whole, &lay_out);
}

static void write_flame(const struct wly_page *page)
{
    write_figure(page, wly_lay_out_flame);
}

static void write_distribution(const struct wly_page *page)
{
    write_figure(page, wly_lay_out_distribution);
}

static void write_hops(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    struct wly_hop_choice hops = wly_choose_hops(summary, MAX_TABLE_HOPS);
    write_figure(page, wly_lay_out_hops);
    fputs("<details><summary>The same as a table</summary><div class=\"wide\"><table><thead><tr>"
          "<th>hop<th>count<th>median<th>p99<th>slowest<th>of the tail</thead>\n",
          page->file);
    for (size_t i = 0; i < hops.count; i++) {
        const struct whylate_distribution *time = wly_hop_spans(summary, hops.items[i]);
        wly_page_sentence(page, "<tr><th scope=\"row\">", "", wly_hop_name(hops.items[i]));
        fprintf(page->file, "<td>%s<td>%s<td>%s<td>%s<td>%.0f%%\n", wly_count(time->count).text,
                wly_span_words(summary, time->p50_ns).text,
                wly_span_words(summary, time->p99_ns).text,
                wly_span_words(summary, time->max_ns).text, 100 * hops.items[i]->tail_share);
    }
    fputs("</table></div>", page->file);
    if (hops.left_out) {
        fprintf(page->file, "<p>%s more are in <code>whylate summary --json</code>.</p>",
                wly_count(hops.left_out).text);
    }
    fputs("</details>\n", page->file);
    free(hops.items);
}

static void write_causes(const struct wly_page *page)
{
    write_figure(page, wly_lay_out_causes);
}

static void write_slots(const struct wly_page *page)
{
    const struct wly_radio *radio = &page->figures->radio;
    fprintf(page->file,
            "<p>The %s of UE %lld in env %lld, and then all traced UEs in the same slots. "
            "<code>--ue</code>, <code>--since</code> and <code>--until</code> choose others.</p>\n",
            wly_direction_name(radio->direction), (long long)radio->ue, (long long)radio->env);
    write_figure(page, wly_lay_out_timeline);
    write_figure(page, wly_lay_out_slots);
}

static bool has_totals(const struct whylate_figures *figures)
{
    return figures->analysis.summary->complete > 0;
}

static bool has_slots(const struct whylate_figures *figures)
{
    return figures->radio.tables && figures->radio.tables->pair_count;
}

static bool has_journeys(const struct whylate_figures *figures)
{
    return figures->held.first != NULL;
}

static const struct section sections[] = {
    {"incidents", "Incidents", has_totals, wly_page_incidents},
    {"latency", "Latency over time", has_totals, wly_page_latency},
    {"flame", "Where late time went", wly_has_flame, write_flame},
    {"distribution", "Distribution and tail", has_totals, write_distribution},
    {"hops", "Hops", has_totals, write_hops},
    {"causes", "Causes", has_totals, write_causes},
    {"slots", "Slot timeline", has_slots, write_slots},
    {"worst", "Worst journeys", has_journeys, wly_page_worst},
};

static const char *title_of(const struct wly_page *page, const struct section *section)
{
    return section->write == wly_page_worst && page->figures->settings.has_id
               ? "Journeys with this id"
               : section->title;
}

static void write_why_empty(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    struct wly_why_empty why = wly_why_empty(summary, page->analysis->reader);
    if (summary->records && !summary->messages && page->figures->settings.has_window) {
        why.finding = "No message began in this time";
        why.advice = "Widen --since and --until.";
    }
    wly_page_text(page, "<h1>", "</h1>", "%s", why.finding);
    wly_page_text(page, "<p class=\"verdict\">", "</p>\n", "%s", why.advice);
}

/* In a slot trace, a message is a frame of some UE. */
static void write_ue(const struct wly_page *page, const struct whylate_journey *journey)
{
    const struct whylate_nr_tables *tables = page->figures->radio.tables;
    const struct whylate_nr_frame *best = NULL;
    double total_ms = (double)journey->total_ns / 1e6;
    for (size_t i = 0; tables && i < tables->frame_count; i++) {
        const struct whylate_nr_frame *frame = &tables->frames[i];
        if ((uint64_t)frame->frame == journey->id &&
            (!best || fabs(frame->delay_ms - total_ms) < fabs(best->delay_ms - total_ms))) {
            best = frame;
        }
    }
    if (best) {
        fprintf(page->file, "UE %lld in env %lld, %s: ", (long long)best->robot,
                (long long)best->env, wly_direction_name(best->dir));
    }
}

/* A cycle that began late comes before the worst message, as in `explain`. */
static bool write_gaps(const struct wly_page *page)
{
    char *text = wly_gaps_lead(page->analysis) ? wly_word_gaps(page->analysis) : NULL;
    if (!text) {
        return false;
    }
    int headline_bytes = (int)strcspn(text, "\n");
    wly_page_text(page, "<h1>", "</h1>\n", "%.*s", headline_bytes, text);
    text[wly_first_gap_bytes(text)] = '\0';
    wly_page_sentence(page, "<p class=\"verdict\">", "</p>\n",
                      wly_copy_text(text + headline_bytes));
    free(text);
    struct whylate_journey wait = wly_wait_in_gap(wly_worst_gap(page->analysis));
    if (wait.chain_count && wait.chain->cause != WHYLATE_CAUSE_UNKNOWN) {
        wly_page_picture(page, &wait);
    }
    return true;
}

static void write_verdict(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    const struct whylate_journey *worst = page->figures->held.first;
    if (!worst) {
        write_why_empty(page);
        return;
    }
    bool is_second = write_gaps(page);
    fputs(is_second ? "<h2>" : "<h1>", page->file);
    write_ue(page, worst);
    wly_page_sentence(page, "", is_second ? "</h2>\n" : "</h1>\n",
                      wly_word_journey(page->analysis, worst));
    wly_page_verdict(page, "<p class=\"verdict\">", worst);
    wly_page_picture(page, worst);
    fputs("<p><a href=\"#m0\">See every hop, its fields and its stacks</a></p>\n", page->file);
    if (!summary->complete) {
        return;
    }
    const struct {
        const char *name;
        struct wly_words value;
    } facts[] = {{"messages", wly_count(summary->messages)},
                 {"complete", wly_count(summary->complete)},
                 {"late", wly_count(summary->late)},
                 {"median", wly_span_words(summary, wly_total_spans(summary)->p50_ns)},
                 {"99th percentile", wly_span_words(summary, wly_total_spans(summary)->p99_ns)},
                 {"slowest", wly_span_words(summary, wly_total_spans(summary)->max_ns)}};
    fputs("<dl>", page->file);
    for (size_t i = 0; i < WLY_COUNT_OF(facts); i++) {
        fprintf(page->file, "<div><dt>%s<dd>%s</div>", facts[i].name, facts[i].value.text);
    }
    fputs("</dl>\n", page->file);
}

static void write_source(const struct wly_page *page)
{
    const struct whylate_reader *reader = page->analysis->reader;
    const struct whylate_summary *summary = page->analysis->summary;
    const struct wly_draw_settings *settings = &page->figures->settings;
    wly_page_text(page, "<p class=\"muted\">", "", "whylate report on %s: %s records",
                  whylate_reader_path(reader), wly_count(summary->records).text);
    if (summary->first_stages[0] && summary->end_stages[0]) {
        wly_page_sentence(page, "", "", wly_word_stages(", from ", summary->first_stages));
        wly_page_sentence(page, "", "", wly_word_stages(" to ", summary->end_stages));
    }
    if (settings->has_window && !page->figures->radio.tables) {
        fprintf(page->file, ". Only messages that began from %s to %s are counted",
                wly_duration(settings->since_ns).text,
                settings->until_ns == UINT64_MAX ? "the end"
                                                 : wly_duration(settings->until_ns).text);
    }
    const struct whylate_property *property;
    for (size_t i = 0, count = 0; (property = whylate_reader_property_at(reader, i)); i++) {
        if (strncmp(property->key, "read_as", strlen("read_as")) == 0 && count++ < MAX_READINGS) {
            const char *number = strchr(property->key, '.');
            wly_page_text(page, "", "", ". In %s%s, %s", number ? "input " : "the input",
                          number ? number + 1 : "", property->value);
        }
    }
    fputs("</p>\n", page->file);
}

static void write_page(const struct wly_page *page)
{
    wly_page_head(page, whylate_reader_path(page->analysis->reader));
    fputs("<main>", page->file);
    write_source(page);
    wly_page_sentence(page, "<p class=\"verdict\">", "</p>\n",
                      wly_word_standstills(page->analysis));
    write_verdict(page);
    wly_page_doubt(page);
    fputs("<nav aria-label=\"Sections\">", page->file);
    for (size_t i = 0; i < WLY_COUNT_OF(sections); i++) {
        if (sections[i].applies(page->figures)) {
            fprintf(page->file, "<a href=\"#%s\">%s</a>", sections[i].id,
                    title_of(page, &sections[i]));
        }
    }
    wly_page_text(page, "</nav>\n<form id=\"find\" hidden data-command=\"",
                  "\"><label for=\"id\">Find a message by id</label><input id=\"id\" required>"
                  "<button>Find</button></form><p id=\"found\" role=\"status\"></p>\n",
                  "%s", page->figures->command);
    for (size_t i = 0; i < WLY_COUNT_OF(sections); i++) {
        if (sections[i].applies(page->figures)) {
            fprintf(page->file, "<section id=\"%s\"><h2>%s</h2>\n", sections[i].id,
                    title_of(page, &sections[i]));
            sections[i].write(page);
            fputs("</section>\n", page->file);
        }
    }
    fputs("</main>", page->file);
    wly_page_end(page);
}

char *whylate_report_html(const struct whylate_figures *figures, struct whylate_error *error)
{
    char *text = NULL;
    size_t bytes;
    struct wly_page page = {open_memstream(&text, &bytes), figures, &figures->analysis,
                            figures->settings.has_theme ? figures->settings.theme : WLY_THEME_AUTO};
    if (page.file) {
        write_page(&page);
        fclose(page.file);
    }
    if (!text) {
        wly_error_set(error, "there is no memory for the report");
    }
    return text;
}

int whylate_report_save(const struct whylate_figures *figures, const char *path,
                        struct whylate_error *error)
{
    char *text = whylate_report_html(figures, error);
    return text ? wly_page_save(text, path, error) : -1;
}
