/* How a table was read: a property for each choice, and one sentence for the head of an answer. */
#include <inttypes.h>
#include <stdio.h>

#include "base/bytes.h"
#include "import/table/measure.h"

#define NAMES_IN_SENTENCE 3U
#define SUMMANDS_IN_SENTENCE 8U

static void add(struct wly_bytes *text, const char *words)
{
    wly_bytes_add_text(text, words);
    text->items[text->count] = '\0';
}

static void add_names(struct wly_bytes *text, struct wly_column *const *columns, size_t count,
                      const char *separator)
{
    for (size_t i = 0; i < count; i++) {
        add(text, i ? separator : "");
        add(text, columns[i]->name);
    }
}

static void add_unit(struct wly_bytes *text, const struct wly_table *table,
                     const struct wly_column *column)
{
    if (wly_column_holds_dates(column)) {
        add(text, column->has_minutes_first           ? "m:s"
                  : column->part == WLY_PART_DURATION ? "h:m:s"
                  : column->clues & WLY_CLUE_NO_DATE  ? "times of day"
                                                      : "date");
    } else if ((column->clues & WLY_CLUE_OWN_UNIT) ||
               (column->unit_column && column->unit_column->distinct.texts.count > 1)) {
        add(text, "by cell");
    } else if (table->counted && column->hints.counted) {
        add(text, table->counted);
    } else if (table->counted && table->times.count && table->times.items[0]->hints.counted) {
        char words[48];
        snprintf(words, sizeof words, "steps of %.6Lg %s", wly_column_unit_ns(column),
                 table->counted);
        add(text, words);
    } else if (column->power == 9 && (column->factor == 60 || column->factor == 3600)) {
        add(text, column->factor == 60 ? "minutes" : "hours");
    } else if (column->power == 11) {
        add(text, "days");
    } else if (column->factor > 0 || column->power % 3 || column->power < -3 || column->power > 9) {
        char words[48];
        snprintf(words, sizeof words, "ticks of %.6Lg ns", wly_column_unit_ns(column));
        add(text, words);
    } else {
        add(text, wly_unit_name(column->power));
    }
}

static void add_common_unit(struct wly_bytes *text, const struct wly_table *table,
                            struct wly_column *const *columns, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (columns[i]->power != columns[0]->power || columns[i]->factor != columns[0]->factor) {
            add(text, "by column");
            return;
        }
    }
    add_unit(text, table, columns[0]);
}

static void describe_columns(const struct wly_table *table, const char *names_key,
                             const char *unit_key, struct wly_column *const *columns, size_t count,
                             struct wly_bytes *sentence)
{
    struct wly_bytes text = {0};
    add_names(&text, columns, count, ", ");
    wly_source_set(table->source, names_key, "%s", text.items);
    bool are_summed = columns[0]->part == WLY_PART_DURATION;
    bool are_named = count <= (are_summed ? SUMMANDS_IN_SENTENCE : NAMES_IN_SENTENCE);
    if (are_named) {
        add_names(sentence, columns, count, are_summed ? " + " : ", ");
    } else {
        char words[32];
        snprintf(words, sizeof words, "%zu columns", count);
        add(sentence, words);
    }
    text.count = 0;
    add_common_unit(&text, table, columns, count);
    wly_source_set(table->source, unit_key, "%s", text.items);
    if (!wly_name_has_word(columns[0]->name, text.items) || !are_named) {
        add(sentence, " (");
        add(sentence, text.items);
        add(sentence,
            table->is_since_1970 && columns[0]->part == WLY_PART_TIME ? " since 1970)" : ")");
    }
    free(text.items);
}

static void describe_durations(const struct wly_table *table, struct wly_bytes *sentence)
{
    add(sentence, " that takes ");
    describe_columns(table, "duration_column", "duration_unit",
                     table->total ? &table->total : table->parts.items,
                     table->total ? 1 : table->parts.count, sentence);
    if (table->total && table->parts.count) {
        add(sentence, " = ");
        add_names(sentence, table->parts.items, table->parts.count, " + ");
    } else if (table->parts.count) {
        add(sentence, " in turn");
    }
}

void wly_table_describe(const struct wly_table *table)
{
    struct wly_source *source = table->source;
    bool has_durations = table->total || table->parts.count;
    wly_source_set(source, "layout",
                   table->has_metrics  ? "metrics"
                   : table->stage_name ? "long"
                                       : "wide");
    wly_source_set(source, "id_column", "%s", table->id ? table->id->name : "(row number)");

    struct wly_bytes sentence = {0};
    add(&sentence, table->has_metrics ? "rows of metrics make up " : "a row is ");
    if (table->stage_name) {
        wly_source_set(source, "stage_column", "%s", table->stage_name->name);
        add(&sentence, "the stage under ");
        add(&sentence, table->stage_name->name);
    } else {
        add(&sentence, "a message");
    }
    if (has_durations) {
        describe_durations(table, &sentence);
    }
    if (table->times.count) {
        add(&sentence, !has_durations        ? ", timed by "
                       : table->ends_at_time ? ", until "
                                             : ", from ");
        describe_columns(table, "time_columns", "time_unit", table->times.items, table->times.count,
                         &sentence);
    }
    if (table->other_clock && table->other_clock->part == WLY_PART_FIELD) {
        add(&sentence, "; ");
        add(&sentence, table->other_clock->name);
        add(&sentence, " is on another clock, and no stage");
    }
    add(&sentence, table->numbered ? "; numbered columns are segments or attempts" : "");
    add(&sentence, table->id ? "; ids from " : "; ids are row numbers");
    add(&sentence, table->id ? table->id->name : "");
    if (table->repeated_ids) {
        char words[64];
        snprintf(words, sizeof words, ", which repeat in %" PRIu64 " of the rows",
                 table->repeated_ids);
        add(&sentence, words);
        wly_source_set(source, "ids_repeated", "%" PRIu64, table->repeated_ids);
    }
    wly_source_set(source, "read_as", "%s", sentence.items);
    free(sentence.items);
}
