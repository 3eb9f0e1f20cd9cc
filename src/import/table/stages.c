/* The stages that a row gives, and the stage to which each other column is a field. */
#include "import/table/measure.h"

struct wly_stage *wly_table_add_stage(struct wly_table *table, char *name,
                                      const struct wly_column *column)
{
    struct wly_stage *stage = WLY_APPEND(&table->stages);
    *stage = (struct wly_stage){.column = column};
    stage->name = name;
    return stage;
}

/* A start, the end of each part, and so the end of the whole. */
static void add_duration_stages(struct wly_table *table)
{
    const struct wly_column *time = table->times.count ? table->times.items[0] : NULL;
    bool is_named = time && !table->ends_at_time && strcmp(time->name, "end") != 0;
    wly_table_add_stage(table, wly_copy_text(is_named ? time->name : "start"), NULL);
    const struct wly_column *part;
    WLY_FOR_EACH(part, &table->parts)
    {
        wly_table_add_stage(table, wly_format_text("%s.end", part->name), part)->cause = part->name;
    }
    if (!table->parts.count) {
        is_named = time && table->ends_at_time && strcmp(time->name, "start") != 0;
        wly_table_add_stage(table, wly_copy_text(is_named ? time->name : "end"), table->total);
    }
    if (!table->stage_name) {
        table->stages.items[0].place = WHYLATE_PLACE_FIRST;
        for (size_t i = 1; i < table->stages.count; i++) {
            table->stages.items[i].place =
                i + 1 < table->stages.count ? WHYLATE_PLACE_MIDDLE : WHYLATE_PLACE_END;
        }
    }
}

static size_t common_prefix(const char *a, const char *b)
{
    size_t words_end = 0;
    size_t at = 0;
    for (; a[at] && a[at] == b[at]; at++) {
        words_end = strchr("._- /", a[at]) ? at + 1 : words_end;
    }
    return !b[at] && a[at] && strchr("._- /", a[at]) ? at + 1 : words_end;
}

/* "gtp.out.length" belongs to "gtp.out.timestamp"; a column like none belongs to the first stage.
 */
static struct wly_stage *owner_of(struct wly_table *table, const struct wly_column *field)
{
    struct wly_stage *owner = table->stages.items;
    size_t best = 0;
    for (size_t i = 0; i < table->stages.count && !table->stage_name && table->times.count > 1;
         i++) {
        const char *name = table->stages.items[i].name;
        size_t shared = common_prefix(field->name, name);
        if (shared > best || (shared && shared == best && strlen(name) < strlen(owner->name))) {
            owner = &table->stages.items[i];
            best = shared;
        }
    }
    return owner;
}

static enum whylate_type type_of(const struct wly_column *column)
{
    if (column->texts || column->dates ||
        (column->clues & (WLY_CLUE_LEADING_ZERO | WLY_CLUE_OWN_UNIT))) {
        return WHYLATE_TYPE_TEXT;
    }
    if ((column->clues & (WLY_CLUE_FRACTION | WLY_CLUE_HUGE)) ||
        (column->negatives && (column->least < -0x1p63 || column->most > 0x1p63))) {
        return WHYLATE_TYPE_F64;
    }
    return column->negatives ? WHYLATE_TYPE_I64 : WHYLATE_TYPE_U64;
}

static void assign_fields(struct wly_table *table)
{
    bool has_rules = wly_source_setting(table->source, "rules") != NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        column->type = type_of(column);
        /* Rules may name any column, whatever was inferred of it. */
        bool is_taken = column == table->stage_name ||
                        (!has_rules && (column == table->id || column == table->stream));
        if (column->part == WLY_PART_FIELD && !is_taken && wly_column_filled(column)) {
            struct wly_stage *owner = owner_of(table, column);
            *WLY_APPEND(&owner->fields) = column;
        }
    }
}

void wly_table_make_stages(struct wly_table *table)
{
    if (table->total || table->parts.count) {
        add_duration_stages(table);
    } else {
        const struct wly_column *time;
        WLY_FOR_EACH(time, &table->times)
        {
            const char *name = table->times.count > 1 ? time->name : table->title;
            wly_table_add_stage(table, wly_copy_text(name), time);
        }
    }
    assign_fields(table);
    if (!table->stage_name && table->times.count > 1) {
        wly_table_fold_numbered(table);
    }
}
