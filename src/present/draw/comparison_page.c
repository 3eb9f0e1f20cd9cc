#include "present/draw/comparison_page.h"

#include "base/error.h"
#include "present/chain.h"
#include "present/draw/page.h"

#define MAX_DRAWN 60
#define MAX_ROWS 100

static bool has_moved(enum wly_change change)
{
    return change != WLY_WITHIN_NOISE && change != WLY_TOO_FEW;
}

static bool is_drawn(const struct wly_difference *difference)
{
    return !difference->is_cause && (!difference->from || has_moved(difference->change));
}

/* The caller frees it. */
static char *name_of(const struct wly_difference *difference)
{
    char *hop =
        difference->from
            ? wly_hop_name(&(struct whylate_hop_summary){.from = difference->from,
                                                         .to = difference->to,
                                                         .occurrence = difference->occurrence})
            : wly_copy_text("total");
    char *name =
        wly_format_text("%s, %s%s", hop, difference->is_cause ? "mean " : "", difference->measure);
    free(hop);
    return name;
}

static void draw_difference(struct wly_picture *picture, const struct wly_axis *axis,
                            const struct wly_difference *difference, double y)
{
    struct wly_point before = {wly_axis_at(axis, (double)difference->before_ns), y};
    struct wly_point after = {wly_axis_at(axis, (double)difference->after_ns), y};
    enum wly_ink ink = difference->change == WLY_FASTER   ? WLY_INK_GREEN
                       : difference->change == WLY_SLOWER ? WLY_INK_RED
                                                          : WLY_INK_MUTED;
    bool has_before = difference->change != WLY_ONLY_AFTER;
    bool has_after = difference->change != WLY_ONLY_BEFORE;
    if (has_before && has_after) {
        wly_line(picture, (struct wly_pen){.stroke = ink, .width = 2}, before.x, y, after.x, y);
    }
    if (has_before) {
        wly_marker(picture, WLY_MARKER_SQUARE, WLY_INK_TEXT, before, 4);
    }
    if (has_after) {
        wly_marker(picture, WLY_MARKER_DIAMOND, ink, after, 5);
    }
    wly_tip_over(picture, (struct wly_box){axis->from, y - 9, axis->to, y + 9},
                 "before: %s; after: %s",
                 has_before ? wly_time(difference->before_ns, difference->before_ps).text : "none",
                 has_after ? wly_time(difference->after_ns, difference->after_ps).text : "none");
}

static void lay_out(struct wly_picture *picture, const struct whylate_figures *figures,
                    const void *subject)
{
    (void)figures;
    const struct wly_differences *differences = subject;
    const struct wly_difference *drawn[MAX_DRAWN];
    char *names[MAX_DRAWN];
    struct wly_name_column column = wly_name_column(picture);
    size_t count = 0;
    uint64_t least_ns = UINT64_MAX;
    uint64_t most_ns = 1;
    for (size_t i = 0; i < differences->all.count && count < MAX_DRAWN; i++) {
        const struct wly_difference *one = &differences->all.items[i];
        if (is_drawn(one)) {
            drawn[count] = one;
            names[count] = name_of(one);
            wly_fit_name(&column, names[count++], false);
            least_ns = WLY_MIN(least_ns, one->before_ns ? one->before_ns : least_ns);
            least_ns = WLY_MIN(least_ns, one->after_ns ? one->after_ns : least_ns);
            most_ns = WLY_MAX(most_ns, WLY_MAX(one->before_ns, one->after_ns));
        }
    }
    wly_heading(picture, "The total, and the hops that moved");
    double top = picture->height;
    double bottom = top + (double)count * column.row_height;
    struct wly_axis axis = wly_log_time_axis(WLY_NANOSECONDS, WLY_MIN(least_ns, most_ns), most_ns,
                                             WLY_MARGIN + (column.is_above ? 0 : column.width + 14),
                                             picture->width - WLY_MARGIN);
    wly_x_grid(picture, &axis, top, bottom);
    for (size_t i = 0; i < count; i++) {
        double y = wly_bar_y(&column, top + (double)i * column.row_height);
        wly_draw_name(picture, &column, names[i], y, false);
        draw_difference(picture, &axis, drawn[i], y);
        free(names[i]);
    }
    wly_x_axis(picture, &axis, bottom, "time (log scale)");
    struct wly_legend legend = {.picture = picture};
    wly_legend_marker(&legend, WLY_MARKER_SQUARE, WLY_INK_TEXT, "before");
    wly_legend_marker(&legend, WLY_MARKER_DIAMOND, WLY_INK_TEXT, "after");
    if (count == MAX_DRAWN) {
        wly_note(picture, "It has room for %d rows.", MAX_DRAWN);
    }
}

static void begin_table(const struct wly_page *page, const char *title)
{
    fprintf(page->file,
            "<div class=\"wide\"><table><thead><tr><th>%s<th>before<th>after<th>change</thead>\n",
            title);
}

/* Takes over `name`. */
static void write_row(const struct wly_page *page, const struct wly_comparison *comparison,
                      char *name, struct wly_words before, struct wly_words after,
                      enum wly_change change)
{
    wly_page_sentence(page, "<tr><th scope=\"row\">", "", name);
    fprintf(page->file, "<td>%s<td>%s<td>%s\n", change == WLY_ONLY_AFTER ? "" : before.text,
            change == WLY_ONLY_BEFORE ? "" : after.text, comparison->change_names[change]);
}

static void end_table(const struct wly_page *page, size_t count)
{
    fputs("</table></div>\n", page->file);
    if (count > MAX_ROWS) {
        fprintf(page->file, "<p>%s more are in <code>whylate diff --json</code>.</p>\n",
                wly_count(count - MAX_ROWS).text);
    }
}

static void write_measures(const struct wly_page *page, const struct wly_comparison *comparison,
                           bool are_notable)
{
    size_t count = 0;
    begin_table(page, "measure");
    for (size_t i = 0; i < comparison->differences->all.count; i++) {
        const struct wly_difference *one = &comparison->differences->all.items[i];
        bool is_unknown = one->is_cause && strcmp(one->measure, "unknown") == 0;
        bool is_notable = !one->from || (has_moved(one->change) && !is_unknown);
        if (is_notable == are_notable && count++ < MAX_ROWS) {
            write_row(page, comparison, name_of(one), wly_time(one->before_ns, one->before_ps),
                      wly_time(one->after_ns, one->after_ps), one->change);
        }
    }
    end_table(page, count);
}

static void write_roots(const struct wly_page *page, const struct wly_comparison *comparison)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->roots->all.count; i++) {
        const struct wly_root_difference *root = &comparison->roots->all.items[i];
        if (root->change == WLY_WITHIN_NOISE || root->step->cause == WHYLATE_CAUSE_UNKNOWN) {
            continue;
        }
        if (!count) {
            fputs("<h2>Roots whose lateness moved</h2>\n", page->file);
            begin_table(page, "root");
        }
        if (count++ < MAX_ROWS) {
            const struct wly_analysis *run =
                &comparison->runs[root->explainer == comparison->runs[1].explainer];
            write_row(page, comparison, wly_word_root(run, root->step),
                      wly_duration(root->before_ns), wly_duration(root->after_ns), root->change);
        }
    }
    if (count) {
        end_table(page, count);
    }
}

static void write_page(struct wly_page *page, const struct wly_comparison *comparison)
{
    const struct wly_analysis *runs = comparison->runs;
    wly_page_head(page, whylate_reader_path(runs[1].reader));
    wly_page_text(page, "<main><p class=\"muted\">", "</p>\n",
                  "whylate diff of %.400s (%s messages) and %.400s (%s)",
                  whylate_reader_path(runs[0].reader), wly_count(runs[0].summary->complete).text,
                  whylate_reader_path(runs[1].reader), wly_count(runs[1].summary->complete).text);
    wly_page_text(page, "<h1>", "</h1>\n", "%s", comparison->finding);
    wly_page_figure(page, lay_out, comparison->differences);
    write_measures(page, comparison, true);
    fputs("<details><summary>The other measures</summary>", page->file);
    write_measures(page, comparison, false);
    fputs("</details>\n", page->file);
    write_roots(page, comparison);
    for (int i = 0; i < 2; i++) {
        fprintf(page->file, "<h2>%s</h2>\n", i ? "After" : "Before");
        page->analysis = &runs[i];
        wly_page_doubt(page);
    }
    fputs("<p class=\"muted\">Noise is judged within each run. To see how runs differ on this "
          "host, diff two "
          "runs of the same program.</p></main></body></html>\n",
          page->file);
}

int wly_comparison_page_save(const struct wly_comparison *comparison, const char *path,
                             struct whylate_error *error)
{
    char *text = NULL;
    size_t bytes;
    struct wly_page page = {.file = open_memstream(&text, &bytes), .theme = WLY_THEME_AUTO};
    if (page.file) {
        write_page(&page, comparison);
        fclose(page.file);
    }
    return text ? wly_page_save(text, path, error)
                : wly_fail(error, "there is no memory for the page");
}
