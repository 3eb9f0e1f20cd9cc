/* The report: one page without scripts, with the answer first and then the evidence. */
#include "base/error.h"
#include "base/output.h"
#include "base/units.h"
#include "present/advice.h"
#include "present/chain.h"
#include "present/digest.h"
#include "present/draw/page.h"

#define MAX_INCIDENTS 6
#define MAX_FINDINGS 6
#define MAX_TABLE_HOPS 100
#define MAX_DIGESTS 8
#define MAX_FIELD_BYTES 400

struct section {
    const char *id, *title;
    bool needs_slots;
    void (*write)(const struct wly_page *page);
};

static void write_figure(const struct wly_page *page,
                         void (*lay_out)(struct wly_picture *, const struct whylate_figures *))
{
    struct wly_picture picture = wly_page_picture();
    lay_out(&picture, page->figures);
    wly_page_figure(page, &picture);
}

/* What a model says of the causes of the hop that the verdict names. */
static void write_digests(const struct wly_page *page, const struct whylate_journey *journey)
{
    const struct whylate_hop *hop = journey->verdict.hop;
    for (uint32_t i = 0; hop && i < hop->cause_count && i < MAX_DIGESTS; i++) {
        const char *cause = whylate_cause_name(page->analysis->explainer, hop->causes[i].cause);
        char *digest = wly_digest_cause(page->analysis->reader, journey, hop, cause);
        if (digest) {
            wly_page_text(page, "<p class=\"muted\">", "</p>\n", "%s %s: %s", cause,
                          wly_time(hop->causes[i].ns, hop->causes[i].ps).text, digest);
            free(digest);
        }
    }
}

static void write_fields(const struct wly_page *page, const struct whylate_hop *hop)
{
    const struct whylate_record *ends[] = {hop->from_record, hop->to_record};
    for (size_t i = 0; i < WLY_COUNT_OF(ends); i++) {
        char *fields = wly_digest_record(page->analysis->reader, ends[i]);
        if (fields) {
            wly_page_text(page, "<p class=\"muted\">", "</p>\n", "At %s: %.*s",
                          i ? hop->to : hop->from, MAX_FIELD_BYTES, fields);
            free(fields);
        }
    }
}

static void write_roots(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    fputs("<p>The roots, by the lateness that they caused:</p><ul>\n", page->file);
    for (size_t i = 0; i < summary->root_count && i < MAX_INCIDENTS; i++) {
        const struct whylate_root *root = &summary->roots[i];
        char *words = wly_word_root(page->analysis, root->step);
        wly_page_text(page, "<li>", "</li>\n", "%s in %s message%s: %s",
                      wly_duration(root->lateness_ns).text, wly_count(root->late_count).text,
                      wly_plural(root->late_count), words);
        free(words);
    }
    fputs("</ul>\n", page->file);
}

/* The inside of a <details> element, and its end. */
static void write_journey(const struct wly_page *page, const struct whylate_journey *journey)
{
    wly_page_sentence(page, "<p>", "</p>\n", wly_word_verdict(page->analysis, journey));
    struct wly_picture picture = wly_page_picture();
    wly_lay_out_journey(&picture, page->figures, journey);
    wly_page_figure(page, &picture);
    write_digests(page, journey);
    if (journey->verdict.hop) {
        write_fields(page, journey->verdict.hop);
    }
    fputs("</details>\n", page->file);
}

static void write_incidents(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    if (!summary->incident_count) {
        wly_page_sentence(page, "<p>", "</p>\n", wly_word_lateness(summary));
        return;
    }
    wly_page_sentence(page, "<p>",
                      summary->incident_count > MAX_INCIDENTS ? ". The worst:</p>\n" : ".</p>\n",
                      wly_word_lateness(summary));
    for (size_t i = 0; i < summary->incident_count && i < MAX_INCIDENTS; i++) {
        const struct whylate_incident *incident = &summary->incidents[i];
        wly_page_sentence(page, "<details><summary>", "</summary>\n",
                          wly_word_incident(page->analysis, incident));
        wly_page_sentence(page, "<p>Its slowest: ", ".</p>\n",
                          wly_word_journey(page->analysis, incident->slowest));
        write_journey(page, incident->slowest);
    }
    if (wly_roots_say_more(summary)) {
        write_roots(page);
    }
    if (summary->finding_count) {
        fputs("<p>What sets slow messages apart (it goes with slowness, and need not cause it):"
              "</p><ul>\n",
              page->file);
        for (size_t i = 0; i < summary->finding_count && i < MAX_FINDINGS; i++) {
            wly_page_sentence(page, "<li>", "</li>\n", wly_word_finding(&summary->findings[i]));
        }
        fputs("</ul>\n", page->file);
    }
}

static void write_latency(const struct wly_page *page)
{
    write_figure(page, wly_lay_out_latency);
}

static void write_distribution(const struct wly_page *page)
{
    write_figure(page, wly_lay_out_distribution);
}

static void write_hops(const struct wly_page *page)
{
    struct wly_hop_choice hops = wly_choose_hops(page->analysis->summary, MAX_TABLE_HOPS);
    write_figure(page, wly_lay_out_hops);
    fputs("<details><summary>The same as a table</summary><div class=\"wide\"><table><thead><tr>"
          "<th>hop<th>count<th>median<th>p99<th>slowest<th>of the tail</thead>\n",
          page->file);
    for (size_t i = 0; i < hops.count; i++) {
        const struct whylate_distribution *time = &hops.items[i]->time;
        wly_page_sentence(page, "<tr><th scope=\"row\">", "", wly_hop_name(hops.items[i]));
        fprintf(page->file, "<td>%s<td>%s<td>%s<td>%s<td>%.0f%%\n", wly_count(time->count).text,
                wly_duration(time->p50_ns).text, wly_duration(time->p99_ns).text,
                wly_duration(time->max_ns).text, 100 * hops.items[i]->tail_share);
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

static void write_worst(const struct wly_page *page)
{
    const struct whylate_journey *journey;
    for (size_t i = 0; i < page->figures->settings.worst &&
                       (journey = whylate_explainer_kept(page->analysis->explainer, i));
         i++) {
        if (!wly_page_has_room(page)) {
            fputs("<p>The rest are left out, to keep the page small.</p>\n", page->file);
            break;
        }
        wly_page_sentence(page, i ? "<details><summary>" : "<details open><summary>", "",
                          wly_word_journey(page->analysis, journey));
        for (unsigned bit = 0; bit < WHYLATE_JOURNEY_FLAG_COUNT; bit++) {
            if (journey->flags >> bit & 1) {
                fprintf(page->file, " <strong>(%s)</strong>", whylate_journey_flag_name(bit));
            }
        }
        fprintf(page->file, " <span class=\"muted\">began at %s</span></summary>\n",
                wly_duration(journey->start_ns - page->figures->origin_ns).text);
        write_journey(page, journey);
    }
}

static const struct section sections[] = {
    {"incidents", "Incidents", false, write_incidents},
    {"latency", "Latency over time", false, write_latency},
    {"distribution", "Distribution and tail", false, write_distribution},
    {"hops", "Hops", false, write_hops},
    {"causes", "Causes", false, write_causes},
    {"slots", "Slot timeline", true, write_slots},
    {"worst", "Worst journeys", false, write_worst},
};

static bool has_section(const struct wly_page *page, const struct section *section)
{
    const struct whylate_nr_tables *tables = page->figures->radio.tables;
    return section->needs_slots ? tables && tables->pair_count : page->analysis->summary->complete;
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

static void write_verdict(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    const struct whylate_journey *worst = whylate_explainer_kept(page->analysis->explainer, 0);
    if (!worst || !summary->complete) {
        write_why_empty(page);
        return;
    }
    wly_page_sentence(page, "<h1>", "</h1>\n", wly_word_journey(page->analysis, worst));
    wly_page_sentence(page, "<p class=\"verdict\">", "</p>\n",
                      wly_word_verdict(page->analysis, worst));
    const struct {
        const char *name;
        struct wly_words value;
    } facts[] = {{"messages", wly_count(summary->messages)},
                 {"complete", wly_count(summary->complete)},
                 {"late", wly_count(summary->late)},
                 {"median", wly_duration(summary->total.p50_ns)},
                 {"99th percentile", wly_duration(summary->total.p99_ns)},
                 {"slowest", wly_duration(summary->total.max_ns)}};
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
        wly_page_text(page, "", "", ", from %s%s to %s%s", summary->first_stages[0],
                      summary->first_stages[1] ? " and others" : "", summary->end_stages[0],
                      summary->end_stages[1] ? " and others" : "");
    }
    if (settings->has_window && !page->figures->radio.tables) {
        fprintf(page->file, ". Only messages that began from %s to %s are counted",
                wly_duration(settings->since_ns).text,
                settings->until_ns == UINT64_MAX ? "the end"
                                                 : wly_duration(settings->until_ns).text);
    }
    fputs("</p>\n", page->file);
}

static void write_page(const struct wly_page *page)
{
    wly_page_head(page, whylate_reader_path(page->analysis->reader));
    fputs("<main>", page->file);
    write_source(page);
    write_verdict(page);
    wly_page_doubt(page);
    fputs("<nav aria-label=\"Sections\">", page->file);
    for (size_t i = 0; i < WLY_COUNT_OF(sections); i++) {
        if (has_section(page, &sections[i])) {
            fprintf(page->file, "<a href=\"#%s\">%s</a>", sections[i].id, sections[i].title);
        }
    }
    fputs("</nav>\n", page->file);
    for (size_t i = 0; i < WLY_COUNT_OF(sections); i++) {
        if (has_section(page, &sections[i])) {
            fprintf(page->file, "<section id=\"%s\"><h2>%s</h2>\n", sections[i].id,
                    sections[i].title);
            sections[i].write(page);
            fputs("</section>\n", page->file);
        }
    }
    fputs("</main></body></html>\n", page->file);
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
    struct wly_output *output = text ? wly_output_open(path, error) : NULL;
    if (output) {
        fputs(text, wly_output_file(output));
    }
    free(text);
    return output ? wly_output_commit(output, error) : -1;
}
