/* The page's incidents and journeys, and the links between them. */
#include <ctype.h>
#include <inttypes.h>

#include "present/chain.h"
#include "present/digest.h"
#include "present/draw/page.h"
#include "present/lanes.h"
#include "present/period.h"

#define UNFOLDED_INCIDENTS 6
#define INCIDENTS_ROOM_BYTES 1000000
#define MAX_FINDINGS 6
#define MAX_DIGESTS 8
#define MAX_FIELD_BYTES 400
#define MAX_FRAMES 24
#define MAX_LINKS WLY_MAX_MENTIONS_OF_ONE

/* The messages that a sentence may name. */
struct links {
    struct wly_mention items[MAX_LINKS];
    size_t count;
    const struct whylate_journey *known[MAX_LINKS]; /* where it need not be sought */
    bool is_written[MAX_LINKS];
};

void wly_page_link(const struct wly_page *page, uint64_t id, const struct whylate_journey *held)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    if (!page->figures) {
        wly_page_text(page, "message ", "", "%s",
                      whylate_reader_id_text(page->analysis->reader, id, buffer));
        return;
    }
    size_t place = wly_held_place(&page->figures->held, held);
    if (place == SIZE_MAX) {
        fputs("<a href=\"#find\" class=\"elsewhere\">", page->file);
    } else {
        fprintf(page->file, "<a href=\"#m%zu\">", place);
    }
    wly_page_text(page, "message ", "</a>", "%s",
                  whylate_reader_id_text(page->analysis->reader, id, buffer));
}

/* The link whose id begins `text`, and its length; or NULL. */
static const struct wly_mention *link_at(const struct wly_page *page, const struct links *links,
                                         const char *text, size_t *bytes)
{
    for (size_t i = 0; i < links->count; i++) {
        char buffer[WHYLATE_ID_TEXT_BYTES];
        const char *id = whylate_reader_id_text(page->analysis->reader, links->items[i].id, buffer);
        *bytes = strlen(id);
        if (strncmp(text, id, *bytes) == 0 && !isalnum((unsigned char)text[*bytes])) {
            return &links->items[i];
        }
    }
    return NULL;
}

/* Writes a sentence in which each "message ID" of `links` is a link, and frees it. */
static void write_linked(const struct wly_page *page, char *sentence, struct links *links)
{
    static const char word[] = "message ";
    const char *rest = sentence;
    size_t count = 0;
    for (const char *at = sentence; count < MAX_LINKS && (at = strstr(at, word));) {
        size_t bytes;
        const struct wly_mention *link = link_at(page, links, at + strlen(word), &bytes);
        if (link) {
            wly_page_lines(page, rest, (size_t)(at - rest));
            const struct whylate_journey *known = links->known[link - links->items];
            wly_page_link(page, link->id,
                          known ? known : wly_held_find(&page->figures->held, *link));
            rest = at + strlen(word) + bytes;
            links->is_written[link - links->items] = true;
            count++;
        }
        at = link ? rest : at + strlen(word);
    }
    wly_page_lines(page, rest, strlen(rest));
    free(sentence);
}

void wly_page_verdict(const struct wly_page *page, const char *before,
                      const struct whylate_journey *journey)
{
    char *sentence = wly_word_verdict(page->analysis, journey);
    struct links links = {0};
    links.count = wly_mentions_of(journey, links.items);
    if (sentence) {
        fputs(before, page->file);
        write_linked(page, sentence, &links);
        fputs("</p>\n", page->file);
    }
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

/* The innermost frame first, as a debugger lists them. */
static void write_stack(const struct wly_page *page, const struct whylate_step *step)
{
    wly_page_text(page, "<p class=\"muted\">", "</p><ol class=\"stack\">",
                  "The stack of %s:", step->role ? step->role : "the thread");
    size_t end = strlen(step->stack);
    for (size_t count = 0; end && count < MAX_FRAMES; count++) {
        const char *mark = memrchr(step->stack, ';', end);
        size_t start = mark ? (size_t)(mark - step->stack) + 1 : 0;
        wly_page_text(page, "<li>", "", "%.*s", (int)WLY_MIN(end - start, MAX_FIELD_BYTES),
                      step->stack + start);
        end = start ? start - 1 : 0;
    }
    fputs(end ? "<li>…</ol>\n" : "</ol>\n", page->file);
}

static void lay_out_whole(struct wly_picture *picture, const struct whylate_figures *figures,
                          const void *journey)
{
    wly_lay_out_journey(picture, figures, journey, false);
}

static void lay_out_brief(struct wly_picture *picture, const struct whylate_figures *figures,
                          const void *journey)
{
    wly_lay_out_journey(picture, figures, journey, true);
}

void wly_page_picture(const struct wly_page *page, const struct whylate_journey *journey)
{
    wly_page_figure(page, lay_out_brief, journey);
    char *why = wly_word_why_no_place(page->analysis, journey);
    wly_page_sentence(page, "<p class=\"muted\">", "</p>\n", why);
}

/* Those that are only named have their lesser hops folded, so that many fit. */
static void write_evidence(const struct wly_page *page, const struct whylate_journey *journey,
                           bool is_listed)
{
    wly_page_verdict(page, "<p>", journey);
    wly_page_figure(page, is_listed ? lay_out_whole : lay_out_brief, journey);
    write_digests(page, journey);
    if (journey->verdict.hop) {
        write_fields(page, journey->verdict.hop);
    }
    for (size_t i = 0; i < journey->chain_count && wly_page_has_room(page); i++) {
        if (journey->chain[i].stack) {
            write_stack(page, &journey->chain[i]);
        }
    }
}

/* Links may lead here, so even one for which there is no room has its element. */
static void write_journey(const struct wly_page *page, size_t place)
{
    const struct whylate_journey *journey = page->figures->held.all.items[place];
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *id = whylate_reader_id_text(page->analysis->reader, journey->id, buffer);
    fprintf(page->file, "<details id=\"m%zu\"%s", place, place ? "" : " open");
    if (!wly_page_has_room(page)) {
        wly_page_text(page, "><summary>", "</summary>", "message %.80s", id);
        wly_page_text(
            page,
            "<p>It is left out, to keep the page small. <a href=\"#find\" class=\"elsewhere\">",
            "</a> has a page of its own.</p></details>\n", "message %.80s", id);
        return;
    }
    wly_page_text(page, " data-id=\"", "\">", "%s", id);
    wly_page_sentence(page, "<summary>", "", wly_word_journey(page->analysis, journey));
    for (unsigned bit = 0; bit < WHYLATE_JOURNEY_FLAG_COUNT; bit++) {
        if (journey->flags >> bit & 1) {
            fprintf(page->file, " <strong>(%s)</strong>", whylate_journey_flag_name(bit));
        }
    }
    fprintf(page->file, " <span class=\"muted\">began at %s</span></summary>\n",
            wly_moment_words(page->figures, journey->start_ns).text);
    write_evidence(page, journey, place < page->figures->held.worst_count);
    fputs("</details>\n", page->file);
}

void wly_page_worst(const struct wly_page *page)
{
    const struct wly_held *held = &page->figures->held;
    for (size_t i = 0; i < held->worst_count; i++) {
        write_journey(page, i);
    }
    if (held->victim_count) {
        fprintf(page->file,
                "<p class=\"muted\">Only the worst victim of each stall is listed; at least %s "
                "more waited behind the same work.</p>\n",
                wly_count(held->victim_count).text);
    }
    if (held->all.count > held->worst_count) {
        fputs("<h3>Other messages that this page names</h3>\n", page->file);
    }
    for (size_t i = held->worst_count; i < held->all.count; i++) {
        write_journey(page, i);
    }
}

/* The worst message that the root made late, or NULL if that is not held. */
static const struct whylate_journey *example_of(const struct wly_page *page,
                                                const struct whylate_root *root)
{
    const struct whylate_summary *summary = page->analysis->summary;
    const struct whylate_journey *example =
        wly_held_find(&page->figures->held, wly_mention_of_example(root));
    for (size_t i = summary->incident_count; i-- > 0;) {
        const struct whylate_journey *worst = summary->incidents[i].slowest;
        if (wly_root_of(worst) == root->step || (!example && worst->id == root->example_id)) {
            example = worst;
        }
    }
    return example;
}

static void write_roots(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    fputs("<p>The roots, by the lateness that they caused:</p><ul>\n", page->file);
    for (size_t i = 0; i < summary->root_count && i < WLY_PAGE_ROOTS; i++) {
        const struct whylate_root *root = &summary->roots[i];
        char *words = wly_word_root(page->analysis, root->step);
        wly_page_text(page, "<li>", "", "%s in %s message%s: %s. See ",
                      wly_span_words(summary, wly_span_from(summary, root->lateness_ns, 0)).text,
                      wly_count(root->late_count).text, wly_plural(root->late_count), words);
        free(words);
        wly_page_link(page, root->example_id, example_of(page, root));
        fputs(".</li>\n", page->file);
    }
    fputs("</ul>\n", page->file);
}

static void write_incident(const struct wly_page *page, const struct whylate_incident *incident)
{
    const struct whylate_backlog *origin = &incident->origin;
    const struct whylate_journey *worst = incident->slowest;
    const struct whylate_step *root = wly_root_of(worst);
    /* In the order in which a sentence's "message ID" is taken to mean them. */
    enum {
        ORIGIN,
        WORST,
        ROOT
    };
    struct links links = {
        {[ORIGIN] = wly_mention_of_hop(origin),
         [WORST] = {worst->id, worst->start_ns, worst->start_ns + worst->total_ns, NULL}},
        .count = ROOT,
        .known = {[ORIGIN] = origin->is_activity ? worst : NULL, [WORST] = worst}};
    if (origin->is_activity) {
        links.items[ORIGIN] = links.items[WORST];
    }
    if (root && wly_step_serves_another(worst, root, &links.items[ROOT].id) &&
        links.items[ROOT].id != links.items[ORIGIN].id) {
        links.items[ROOT].start_ns = root->start_ns;
        links.items[links.count++].end_ns = root->end_ns;
    }
    fprintf(page->file, "<li data-times=\"%" PRIu64 " %" PRIu64 "\"><time>At %s,</time> ",
            wly_since_origin(page->figures, origin->start_ns),
            wly_since_origin(page->figures, origin->end_ns),
            wly_moment_words(page->figures, origin->start_ns).text);
    write_linked(page, wly_word_incident(page->analysis, incident), &links);
    const struct wly_held *held = &page->figures->held;
    const struct whylate_journey *first =
        origin->is_activity ? worst : wly_held_find(held, links.items[ORIGIN]);
    bool began_with_worst = first ? wly_held_place(held, first) == wly_held_place(held, worst)
                                  : links.items[ORIGIN].id == worst->id;
    if (links.count > ROOT && !links.is_written[ROOT]) {
        fputs(". At the root is ", page->file);
        wly_page_link(page, links.items[ROOT].id, wly_held_find(held, links.items[ROOT]));
    }
    if (!began_with_worst && !links.is_written[ORIGIN]) {
        fputs(incident->is_pile_up ? ". It began with " : ". Its longest stall is in ", page->file);
        wly_page_link(page, origin->id, first);
    }
    if (!links.is_written[WORST] && !(began_with_worst && links.is_written[ORIGIN])) {
        fputs(worst->id == origin->id ? ". Its worst is another " : ". Its worst is ", page->file);
        wly_page_link(page, worst->id, worst);
    }
    fputs(".</li>\n", page->file);
}

static void write_incident_list(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    size_t i = 0;
    fputs("<ol>", page->file);
    for (; i < summary->incident_count && ftell(page->file) < INCIDENTS_ROOM_BYTES; i++) {
        if (i == UNFOLDED_INCIDENTS) {
            fprintf(page->file, "</ol><details><summary>%s more</summary><ol start=\"%zu\">",
                    wly_count(summary->incident_count - i).text, i + 1);
        }
        write_incident(page, &summary->incidents[i]);
    }
    fputs(i > UNFOLDED_INCIDENTS ? "</ol></details>\n" : "</ol>\n", page->file);
    if (i < summary->incident_count) {
        fputs("<p>The rest are left out, to keep the page small. <code>whylate summary "
              "--json</code> lists them.</p>\n",
              page->file);
    }
}

void wly_page_incidents(const struct wly_page *page)
{
    const struct whylate_summary *summary = page->analysis->summary;
    wly_page_sentence(page, "<p>", summary->incident_count ? ".</p>\n" : "</p>\n",
                      wly_word_lateness(summary));
    wly_page_sentence(page, "<p>", "</p>\n", wly_word_periods(page->analysis));
    if (!summary->incident_count) {
        return;
    }
    if (wly_roots_say_more(summary)) {
        write_roots(page);
        fputs("<p>The incidents, the worst first:</p>\n", page->file);
    }
    write_incident_list(page);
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
