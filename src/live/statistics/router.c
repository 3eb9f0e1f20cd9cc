#include "live/statistics/router.h"
#include "format/pattern.h"

#include <math.h>

#include <whylate/consume.h>

#include "base/error.h"
#include "format/evidence.h"
#include "live/statistics/rows.h"

#define KEY_NONE (WLY_SUBJECT_ABSENT - 1)
#define KEY_STREAM (WLY_SUBJECT_ABSENT - 2)
#define KEY_EVENT (WLY_SUBJECT_ABSENT - 3)

static enum whylate_type type_of(const struct whylate_event *event, int subject)
{
    return subject >= 0 ? event->fields[subject].type : WHYLATE_TYPE_U64;
}

static int key_named(const struct whylate_event *event, const char *name)
{
    int subject = name ? wly_subject_named(event, name) : KEY_NONE;
    if (subject == WLY_SUBJECT_ABSENT && strcmp(name, "stream") == 0) {
        return KEY_STREAM;
    }
    return subject == WLY_SUBJECT_ABSENT && strcmp(name, "event") == 0 ? KEY_EVENT : subject;
}

static void add_feed(struct wly_route *route, struct wly_statistic *statistic, int value, int key)
{
    *WLY_APPEND(&route->feeds) = (struct wly_feed){
        statistic,
        value,
        key,
        key_named(route->event, statistic->then_by),
        statistic->up ? wly_patterns_match(statistic->up, route->event->name) -
                            wly_patterns_match(statistic->down, route->event->name)
                      : 0,
        statistic->selection && wly_selection_looks_at_records(statistic->selection)};
    const struct whylate_field *field = value >= 0 ? &route->event->fields[value] : NULL;
    const char *description = field ? field->description : route->event->description;
    if (!statistic->description && *description) {
        statistic->description = wly_copy_text(description);
    }
    if (!statistic->unit && field && *field->unit) {
        statistic->unit = wly_copy_text(field->unit);
    }
}

/* Probes of one name may differ in their fields. One that lacks a field just adds nothing. */
static bool namesake_has(const struct whylate_reader *reader, const struct whylate_event *event,
                         const char *field)
{
    for (uint32_t i = 0; i < whylate_reader_event_count(reader); i++) {
        const struct whylate_event *other = whylate_reader_event(reader, i);
        if (strcmp(other->name, event->name) == 0 && whylate_event_find_field(other, field) >= 0) {
            return true;
        }
    }
    return false;
}

static int connect_declared(struct wly_router *router, struct wly_statistic *statistic,
                            uint32_t number, struct whylate_error *error)
{
    struct wly_route *route = &router->routes.items[number];
    const struct whylate_event *event = route->event;
    if (wly_is_collectors(event) && !wly_selection_names(statistic->selection, event)) {
        return 0;
    }
    int is_wanted = wly_selection_offer(statistic->selection, number, event, error);
    if (is_wanted <= 0) {
        return is_wanted;
    }
    int value = statistic->field ? wly_subject_named(event, statistic->field) : KEY_NONE;
    int key = key_named(event, statistic->by);
    int second_key = key_named(event, statistic->then_by);
    if (value == WLY_SUBJECT_ABSENT || key == WLY_SUBJECT_ABSENT ||
        second_key == WLY_SUBJECT_ABSENT) {
        const char *field = value == WLY_SUBJECT_ABSENT ? statistic->field
                            : key == WLY_SUBJECT_ABSENT ? statistic->by
                                                        : statistic->then_by;
        return namesake_has(router->reader, event, field) ? 0
                                                          : wly_fail_no_field(event, field, error);
    }
    if (type_of(event, value) == WHYLATE_TYPE_TEXT) {
        return wly_fail(error,
                        "field \"%s\" of event %s is text, but a number is needed; to count its "
                        "values, use `by`",
                        statistic->field, event->name);
    }
    if (type_of(event, key) == WHYLATE_TYPE_F64 || type_of(event, second_key) == WHYLATE_TYPE_F64) {
        return wly_fail(
            error, "field \"%s\" of event %s is f64, which is no key; use `distribution`",
            type_of(event, key) == WHYLATE_TYPE_F64 ? statistic->by : statistic->then_by,
            event->name);
    }
    add_feed(route, statistic, value, key);
    return 0;
}

int wly_router_connect(struct wly_router *router, uint32_t number,
                       const struct whylate_event *event, struct whylate_error *error)
{
    struct wly_route *route = WLY_AT(&router->routes, number);
    route->event = event;
    route->is_ready = router->is_declared;
    for (size_t i = 0; router->is_declared && i < router->statistics->all.count; i++) {
        struct wly_statistic *statistic = router->statistics->all.items[i];
        struct whylate_error why;
        if (statistic->selection && connect_declared(router, statistic, number, &why) < 0) {
            return wly_yaml_fail(statistic->declaration, error, "%s: %s", statistic->name,
                                 why.message);
        }
    }
    return (int)route->feeds.count;
}

/* EVENT.SUFFIX, with a number behind it if that is the name of another kind of statistic. */
static struct wly_statistic *default_statistic(struct wly_router *router, const char *event,
                                               const char *suffix, enum wly_measure measure,
                                               const char *by)
{
    struct wly_statistic *statistic = NULL;
    for (int clashes = 0; !statistic; clashes++) {
        char *name = clashes ? wly_format_text("%s.%s_%d", event, suffix, clashes + 1)
                             : wly_format_text("%s.%s", event, suffix);
        uint32_t number = wly_names_add(&router->default_names, name);
        if (number == router->defaults.count) {
            statistic = wly_statistics_add(router->statistics, name, measure);
            statistic->by = by;
            *WLY_APPEND(&router->defaults) = statistic;
        }
        statistic = router->defaults.items[number];
        statistic = statistic->measure == measure && !statistic->by == !by ? statistic : NULL;
        free(name);
    }
    return statistic;
}

static void connect_defaults(struct wly_router *router, struct wly_route *route)
{
    const struct whylate_event *event = route->event;
    struct wly_statistic *count = default_statistic(router, event->name, "count", WLY_COUNT, NULL);
    add_feed(route, count, KEY_NONE, KEY_NONE);
    default_statistic(router, event->name, "rate", WLY_RATE, NULL)->numerator = count;
    route->of_link = wly_link_meaning_of(event);
    router->links.statistics = router->statistics;
    router->links.reader = router->reader;
    bool holds_ids = route->of_link.is_wait || event->kind == WHYLATE_KIND_LINK ||
                     event->kind == WHYLATE_KIND_RANGE_HELD ||
                     event->kind == WHYLATE_KIND_RANGE_CARRIED;
    for (int i = 0; !holds_ids && i < (int)event->field_count; i++) {
        const char *name = event->fields[i].name;
        if (event->fields[i].type == WHYLATE_TYPE_ENUM) {
            add_feed(route, default_statistic(router, event->name, name, WLY_COUNT, name), KEY_NONE,
                     i);
        } else if (event->fields[i].type != WHYLATE_TYPE_TEXT &&
                   !(route->of_link.step && strcmp(name, WLY_PORT_FIELD) == 0)) {
            add_feed(route, default_statistic(router, event->name, name, WLY_DISTRIBUTION, NULL), i,
                     KEY_NONE);
        }
    }
    route->is_ready = true;
}

/* The key of a subject that is not a number; otherwise NULL. */
static const char *text_key(const struct wly_router *router, int subject,
                            const struct whylate_event *event, const struct whylate_record *record)
{
    if (subject == KEY_STREAM) {
        return whylate_reader_stream(router->reader, record->stream)->role;
    }
    if (subject == KEY_EVENT) {
        return event->name;
    }
    return type_of(event, subject) == WHYLATE_TYPE_TEXT ? whylate_record_text(record, subject)
                                                        : NULL;
}

/* The caller frees it. */
static char *spell_key(const struct wly_router *router, int subject,
                       const struct whylate_event *event, const struct whylate_record *record,
                       struct wly_key_rank *rank)
{
    const char *label = text_key(router, subject, event, record);
    if (label) {
        return wly_copy_text(label);
    }
    struct wly_filtered_record filtered = wly_filtered(record);
    uint64_t word = wly_subject_word(subject, &filtered);
    enum whylate_type type = type_of(event, subject);
    *rank = (struct wly_key_rank){true, type == WHYLATE_TYPE_U64 ? (__int128)word
                                                                 : (__int128)(int64_t)word};
    struct wly_figure_text digits = wly_figure_text((struct wly_figure){.whole = rank->number});
    size_t length = 0;
    if (type == WHYLATE_TYPE_ENUM) {
        label = whylate_field_label(&event->fields[subject], (int64_t)word, &length);
    } else if (subject == WLY_SUBJECT_ID) {
        label = whylate_reader_id_text(router->reader, word, digits.text);
        length = strlen(label);
    }
    return label ? wly_format_text("%.*s", (int)length, label) : wly_copy_text(digits.text);
}

static size_t spell_cell(const struct wly_router *router, const struct wly_feed *feed,
                         const struct whylate_event *event, const struct whylate_record *record)
{
    struct wly_key_rank ranks[2] = {{0}};
    char *key = spell_key(router, feed->key, event, record, &ranks[0]);
    if (feed->second_key != KEY_NONE) {
        char *first = key;
        char *second = spell_key(router, feed->second_key, event, record, &ranks[1]);
        for (char *at = first; (at = strchr(at, WLY_KEY_SEPARATOR));) {
            *at = ' ';
        }
        key = wly_format_text("%s%c%s", first, WLY_KEY_SEPARATOR, second);
        free(first);
        free(second);
    }
    size_t cell = wly_statistic_cell(feed->statistic, key, ranks);
    free(key);
    return cell;
}

static size_t cell_of(const struct wly_router *router, const struct wly_feed *feed,
                      const struct whylate_event *event, const struct whylate_record *record)
{
    struct wly_statistic *statistic = feed->statistic;
    if (feed->second_key != KEY_NONE) {
        return spell_cell(router, feed, event, record);
    }
    const char *text = text_key(router, feed->key, event, record);
    if (text) {
        return wly_statistic_cell(statistic, text, NULL);
    }
    struct wly_filtered_record filtered = wly_filtered(record);
    uint64_t word = wly_subject_word(feed->key, &filtered);
    uint64_t known = wly_map_get(&statistic->cell_of_word, word, record->event);
    if (known) {
        return known - 1;
    }
    size_t cell = spell_cell(router, feed, event, record);
    if (statistic->cell_of_word.count < WLY_MAX_KEYS) {
        wly_map_put(&statistic->cell_of_word, word, record->event, cell + 1);
    }
    return cell;
}

/* Each key has a level of its own, and the total is their sum. */
static void move_level(const struct wly_router *router, const struct wly_feed *feed,
                       const struct whylate_event *event, const struct whylate_record *record)
{
    struct wly_statistic *statistic = feed->statistic;
    struct wly_tally *tally = &statistic->total;
    if (feed->key != KEY_NONE) {
        size_t cell = cell_of(router, feed, event, record);
        tally = &statistic->cells.items[cell].tally;
    }
    struct wly_filtered_record filtered = wly_filtered(record);
    long double level =
        feed->value == KEY_NONE
            ? tally->level + feed->step
            : wly_word_value(type_of(event, feed->value), wly_subject_word(feed->value, &filtered));
    if (!isfinite(level)) {
        return;
    }
    long double now_ns = record->time_ns + wly_rest_ns(router->reader, record);
    statistic->has_gone_below_zero |= statistic->up && level < 0;
    wly_tally_set_level(&statistic->total, statistic->total.level + (level - tally->level), now_ns);
    wly_tally_set_level(tally, level, now_ns);
}

static void add_to(struct wly_tally *tally, const struct wly_feed *feed,
                   const struct whylate_event *event, const struct whylate_record *record)
{
    if (feed->value == KEY_NONE) {
        tally->count++;
        return;
    }
    struct wly_filtered_record filtered = wly_filtered(record);
    uint64_t word = wly_subject_word(feed->value, &filtered);
    if (feed->statistic->measure == WLY_SUM) {
        wly_tally_sum(tally, type_of(event, feed->value), word);
    } else {
        wly_tally_sample(tally, &feed->statistic->buckets, type_of(event, feed->value), word);
    }
}

void wly_router_count(struct wly_router *router, const struct whylate_record *record)
{
    struct wly_route *route = &router->routes.items[record->event];
    if (!route->is_ready) {
        connect_defaults(router, route);
    }
    if (route->of_link.step || route->of_link.is_wait) {
        wly_link_tallies_count(&router->links, route->of_link, record);
    }
    for (size_t i = 0; i < route->feeds.count; i++) {
        const struct wly_feed *feed = &route->feeds.items[i];
        struct wly_statistic *statistic = feed->statistic;
        if (feed->is_filtered &&
            !wly_selection_takes(statistic->selection, router->reader, record)) {
            continue;
        }
        if (statistic->measure == WLY_AVERAGE) {
            move_level(router, feed, route->event, record);
            continue;
        }
        add_to(&statistic->total, feed, route->event, record);
        if (feed->key != KEY_NONE) {
            size_t cell = cell_of(router, feed, route->event, record);
            add_to(&statistic->cells.items[cell].tally, feed, route->event, record);
        }
    }
}

void wly_router_free(struct wly_router *router)
{
    for (size_t i = 0; i < router->routes.count; i++) {
        free(router->routes.items[i].feeds.items);
    }
    free(router->routes.items);
    free(router->defaults.items);
    wly_link_tallies_free(&router->links);
    wly_names_free(&router->default_names);
}
