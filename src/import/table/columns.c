/* Columns as flags name them, and messages about them. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "import/table/measure.h"

#define NAMES_SHOWN 12
#define LONGEST_WORD_BYTES 40

int wly_table_fail(const struct wly_table *table, const char *problem, const char *remedy,
                   struct whylate_error *error)
{
    char names[512] = "";
    for (size_t i = 0; i < table->columns.count && i <= NAMES_SHOWN; i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%.36s", i ? ", " : "",
                 i < NAMES_SHOWN ? table->columns.items[i].name : "...");
    }
    return wly_fail(error, "%s: %s; %s. Its columns are: %s", table->path, problem, remedy, names);
}

void wly_table_doubt(const struct wly_table *table, const char *name, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    wly_source_warn(table->source, "%s", text);
    char *remedy = strrchr(text, ';');
    if (remedy && remedy[1]) {
        *remedy = '\0';
        remedy += strlen("; ");
        *remedy = (char)toupper((unsigned char)*remedy);
    }
    *text = (char)toupper((unsigned char)*text);
    wly_source_doubt(table->source, &(struct whylate_doubt){name, WHYLATE_SEVERITY_FATAL, 1, text,
                                                            remedy ? remedy : ""});
}

struct wly_column *wly_table_column(struct wly_table *table, const char *flag, const char *name,
                                    struct whylate_error *error)
{
    struct wly_column *alike = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (strcmp(column->name, name) == 0) {
            return column;
        }
        alike = !alike && wly_names_alike(column->name, name) ? column : alike;
    }
    uint64_t number;
    if (!alike && wly_parse_u64(name, &number) && number >= 1 && number <= table->columns.count) {
        return &table->columns.items[number - 1];
    }
    if (!alike) {
        const char *nearest = wly_nearest_name(name, (const char *const *)table->names.texts.items,
                                               table->columns.count);
        char *problem = wly_format_text("it has no column \"%.80s\" for --%s", name, flag);
        char *remedy = nearest ? wly_format_text("try \"%.80s\"", nearest)
                               : wly_copy_text("give a name, or a number from 1");
        wly_table_fail(table, problem, remedy, error);
        free(problem);
        free(remedy);
    }
    return alike;
}

void wly_table_give_part(struct wly_table *table, struct wly_column *column, enum wly_part part)
{
    if (column->part == WLY_PART_TIME || column->part == WLY_PART_DURATION) {
        return;
    }
    column->part = part;
    if (part == WLY_PART_TIME) {
        *WLY_APPEND(&table->times) = column;
    } else {
        *WLY_APPEND(&table->parts) = column;
    }
}

void wly_table_keep_times(struct wly_table *table, size_t count)
{
    for (; table->times.count > count; table->times.count--) {
        table->times.items[table->times.count - 1]->part = WLY_PART_FIELD;
    }
}

char *wly_column_as_word(const struct wly_column *column)
{
    bool is_awkward = strpbrk(column->name, ",'*?") || strlen(column->name) > LONGEST_WORD_BYTES ||
                      strcmp(column->name, "none") == 0;
    return is_awkward ? wly_format_text("%zu", column->number + 1) : wly_copy_text(column->name);
}

static int take_named(struct wly_table *table, const char *flag, const char *name,
                      enum wly_part part, struct whylate_error *error)
{
    bool matched = false;
    for (size_t i = 0; strpbrk(name, "*?") && i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (fnmatch(name, column->name, FNM_CASEFOLD) == 0 && wly_column_holds_values(column)) {
            wly_table_give_part(table, column, part);
            matched = true;
        }
    }
    struct wly_column *column = matched ? NULL : wly_table_column(table, flag, name, error);
    if (column && !column->numbers && !column->dates) {
        return wly_fail(error, "%s: column \"%s\" holds no numbers or dates; leave it out of --%s",
                        table->path, column->name, flag);
    }
    if (column) {
        wly_table_give_part(table, column, part);
    }
    return matched || column ? 1 : -1;
}

int wly_table_take_list(struct wly_table *table, const char *flag, enum wly_part part,
                        struct whylate_error *error)
{
    const char *list = wly_source_setting(table->source, flag);
    if (!list || strcmp(list, "none") == 0) {
        return list != NULL;
    }
    char *copy = wly_copy_text(list);
    char *rest = copy;
    int status = 1;
    for (char *name; status > 0 && (name = strsep(&rest, ","));) {
        status = take_named(table, flag, name + strspn(name, " "), part, error);
    }
    free(copy);
    return status;
}
