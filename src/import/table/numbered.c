/* Numbered columns are the segments or attempts of one stage.
 *
 *     rlc.0.mac.0.time  rlc.0.mac.1.time  rlc.0.done  rlc.1.mac.0.time  rlc.1.done
 *
 * The first number counts segments, and a second one the attempts at a segment. A message waits for
 * the segment that is done last, and that for its last attempt, so every row has the same stages:
 *
 *     rlc (first segment) -> mac.time (first attempt) -> mac.time -> rlc.done
 *                    segmentation                    retry
 *
 * The columns themselves stay, as notes.
 */
#include <ctype.h>

#include "import/table/measure.h"

#define NO_NUMBER (-1)
#define MAX_NUMBER_DIGITS 4
#define ATTEMPT_WORDS "attempt attempts try tries retry retries retx round harq"

/* A numbered column, taken apart. */
struct member {
    size_t stage; /* its own, which becomes a note */
    uint32_t family, step, segment;
    int outer, inner;
};

/* The columns that differ only in their numbers. */
struct step {
    uint32_t family;
    size_t lowest_member; /* by its numbers */
    bool has_attempts;
    size_t stage, first_attempt_stage; /* the latter is 0 for none */
};

/* The columns of a family that have one first number, in the latest row. */
struct segment {
    uint64_t begin_ns, end_ns;
};

/* The columns that are the same up to their first number. */
struct family {
    bool is_folded, are_attempts;
    size_t first_stage;         /* the first segment's or attempt's */
    size_t next_stage;          /* what follows them all, or 0 */
    const struct segment *last; /* in the latest row, the one that is done last */
};

struct wly_numbered {
    WLY_ARRAY(struct member) members;
    WLY_ARRAY(struct step) steps;
    WLY_ARRAY(struct family) families;
    WLY_ARRAY(struct segment) segments;
    struct wly_names step_names, family_names, segment_names;
};

/* The first ".12" or "[12]" in `name` that is a whole part of it, or NULL. */
static char *find_number(char *name, int *number, size_t *bytes)
{
    for (char *at = name + (*name != '\0'); (at = strpbrk(at, ".[")); at++) {
        size_t digits = strspn(at + 1, "0123456789");
        char after = at[1 + digits];
        if (digits && digits <= MAX_NUMBER_DIGITS &&
            (*at == '[' ? after == ']' : after == '.' || !after)) {
            *number = (int)strtol(at + 1, NULL, 10);
            *bytes = 1 + digits + (*at == '[');
            return at;
        }
    }
    return NULL;
}

static void add_member(struct wly_numbered *numbered, const struct wly_table *table, size_t stage)
{
    char *name = wly_copy_text(table->stages.items[stage].name);
    struct member member = {.stage = stage, .inner = NO_NUMBER};
    size_t bytes;
    char *at = find_number(name, &member.outer, &bytes);
    if (at) {
        member.family = wly_names_add_bytes(&numbered->family_names, name, (size_t)(at - name));
        member.segment =
            wly_names_add_bytes(&numbered->segment_names, name, (size_t)(at - name) + bytes);
        *WLY_AT(&numbered->segments, member.segment) = (struct segment){0};
        memmove(at, at + bytes, strlen(at + bytes) + 1);
        if ((at = find_number(name, &member.inner, &bytes))) {
            memmove(at, at + bytes, strlen(at + bytes) + 1);
        }
        member.step = wly_names_add(&numbered->step_names, name);
        if (member.step == numbered->steps.count) {
            *WLY_APPEND(&numbered->steps) =
                (struct step){.family = member.family, .lowest_member = numbered->members.count};
        }
        *WLY_APPEND(&numbered->members) = member;
        struct step *step = &numbered->steps.items[member.step];
        const struct member *lowest = &numbered->members.items[step->lowest_member];
        if (member.outer < lowest->outer ||
            (member.outer == lowest->outer && member.inner < lowest->inner)) {
            step->lowest_member = numbered->members.count - 1;
        }
        step->has_attempts |= member.inner > 0;
    }
    free(name);
}

/* Numbers that every row fills, in a table that has no other time, count stages: "t.0,t.1,t.2". */
static bool choose_families(struct wly_numbered *numbered, const struct wly_table *table)
{
    bool has_any = false;
    for (size_t i = 0; i < numbered->members.count; i++) {
        const struct member *member = &numbered->members.items[i];
        const struct step *step = &numbered->steps.items[member->step];
        struct family *family = WLY_AT(&numbered->families, member->family);
        const char *name = numbered->family_names.texts.items[member->family];
        bool is_sparse =
            wly_column_filled(table->stages.items[member->stage].column) < table->row_count;
        family->are_attempts = wly_name_has_word(name, ATTEMPT_WORDS);
        if (i != step->lowest_member &&
            !wly_name_has_word(name, "hop hops stage stages step steps") &&
            (is_sparse || family->are_attempts || numbered->members.count < table->times.count)) {
            has_any = family->is_folded = true;
        }
    }
    return has_any;
}

static size_t add_stage(struct wly_table *table, const char *name, const char *ending,
                        const char *cause)
{
    wly_table_add_stage(table, wly_format_text("%s%s", name, ending), NULL)->cause = cause;
    return table->stages.count - 1;
}

static const char *attempt_cause(const struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        if (wly_name_has_word(table->columns.items[i].name, "harq hqround hqpid")) {
            return "harq";
        }
    }
    return "retry";
}

/* "rlc.reassembled.0.mac.demuxed.timestamp" is "mac.demuxed.timestamp", but "tx.0.time" is
 * "tx.time". */
static const char *short_name(const struct wly_numbered *numbered, uint32_t step)
{
    const char *name = numbered->step_names.texts.items[step];
    const char *rest =
        name + strlen(numbered->family_names.texts.items[numbered->steps.items[step].family]);
    return numbered->families.count == 1 && *rest && strchr(rest + 1, '.') ? rest + 1 : name;
}

/* Steps come in their usual order, so a family's first is its entry. */
static void add_step(struct wly_table *table, struct wly_numbered *numbered, uint32_t number)
{
    struct step *step = &numbered->steps.items[number];
    struct family *family = &numbered->families.items[step->family];
    const char *name = short_name(numbered, number);
    const char *cause = NULL;
    if (!family->first_stage) {
        family->first_stage =
            add_stage(table, numbered->family_names.texts.items[step->family],
                      family->are_attempts ? " (first attempt)" : " (first segment)", NULL);
        cause = family->are_attempts ? attempt_cause(table) : "segmentation";
    }
    if (step->has_attempts) {
        step->first_attempt_stage = add_stage(
            table, name, family->are_attempts ? " (first round)" : " (first attempt)", cause);
        cause = attempt_cause(table);
    }
    step->stage = add_stage(table, name, "", cause);
    family->next_stage = 0;
}

/* The new stages take the place of their lowest columns, so that ties keep their usual order. */
static void rebuild_stages(struct wly_table *table, struct wly_numbered *numbered)
{
    struct wly_stage *old = table->stages.items;
    size_t count = table->stages.count;
    memset(&table->stages, 0, sizeof table->stages);
    struct member *member = numbered->members.items;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        *WLY_APPEND(&table->stages) = old[i];
        if (member == numbered->members.items + numbered->members.count || member->stage != i) {
            for (size_t at = 0; at < numbered->families.count; at++) {
                struct family *family = &numbered->families.items[at];
                family->next_stage = family->next_stage || !family->first_stage
                                         ? family->next_stage
                                         : table->stages.count - 1;
            }
            continue;
        }
        if (numbered->families.items[member->family].is_folded) {
            member->stage = table->stages.count - 1;
            table->stages.items[member->stage].is_note = true;
            if (member ==
                numbered->members.items + numbered->steps.items[member->step].lowest_member) {
                add_step(table, numbered, member->step);
            }
            numbered->members.items[kept++] = *member;
        }
        member++;
    }
    numbered->members.count = kept;
    free(old);
}

void wly_table_fold_numbered(struct wly_table *table)
{
    struct wly_numbered *numbered = wly_allocate(1, sizeof *numbered);
    for (size_t i = 0; i < table->stages.count; i++) {
        add_member(numbered, table, i);
    }
    if (choose_families(numbered, table)) {
        rebuild_stages(table, numbered);
        table->numbered = numbered;
    } else {
        wly_numbered_free(numbered);
    }
}

static void lower(uint64_t *time_ns, uint64_t other_ns)
{
    *time_ns = WLY_MIN(*time_ns, other_ns);
}

/* What is stamped after the stage that follows the segments was not waited for. */
static uint64_t time_of(const struct wly_numbered *numbered, const struct wly_stage *stages,
                        const struct member *member)
{
    size_t next = numbered->families.items[member->family].next_stage;
    uint64_t time_ns = stages[member->stage].time_ns;
    return next && time_ns > stages[next].time_ns ? WLY_NEVER : time_ns;
}

static void find_last_segments(struct wly_numbered *numbered, const struct wly_stage *stages)
{
    const struct member *end = numbered->members.items + numbered->members.count;
    for (const struct member *member = numbered->members.items; member < end; member++) {
        numbered->segments.items[member->segment] = (struct segment){WLY_NEVER, 0};
        numbered->families.items[member->family].last = &numbered->segments.items[member->segment];
    }
    for (const struct member *member = numbered->members.items; member < end; member++) {
        struct segment *segment = &numbered->segments.items[member->segment];
        uint64_t time_ns = time_of(numbered, stages, member);
        lower(&segment->begin_ns, time_ns);
        segment->end_ns =
            time_ns == WLY_NEVER ? segment->end_ns : WLY_MAX(segment->end_ns, time_ns);
    }
    for (const struct member *member = numbered->members.items; member < end; member++) {
        const struct segment *segment = &numbered->segments.items[member->segment];
        const struct segment **last = &numbered->families.items[member->family].last;
        if (segment->end_ns > (*last)->end_ns ||
            (segment->end_ns == (*last)->end_ns && segment->begin_ns > (*last)->begin_ns)) {
            *last = segment;
        }
    }
}

void wly_table_time_numbered(struct wly_table *table)
{
    struct wly_numbered *numbered = table->numbered;
    struct wly_stage *stages = table->stages.items;
    find_last_segments(numbered, stages);
    for (size_t i = 0; i < numbered->members.count; i++) {
        const struct member *member = &numbered->members.items[i];
        const struct family *family = &numbered->families.items[member->family];
        const struct step *step = &numbered->steps.items[member->step];
        uint64_t time_ns = time_of(numbered, stages, member);
        lower(&stages[family->first_stage].time_ns, time_ns);
        if (family->last == &numbered->segments.items[member->segment] && time_ns != WLY_NEVER) {
            uint64_t *latest_ns = &stages[step->stage].time_ns;
            *latest_ns = *latest_ns == WLY_NEVER ? time_ns : WLY_MAX(*latest_ns, time_ns);
            if (step->first_attempt_stage) {
                lower(&stages[step->first_attempt_stage].time_ns, time_ns);
            }
        }
    }
}

void wly_numbered_free(struct wly_numbered *numbered)
{
    if (numbered) {
        free(numbered->members.items);
        free(numbered->steps.items);
        free(numbered->families.items);
        free(numbered->segments.items);
        wly_names_free(&numbered->segment_names);
        wly_names_free(&numbered->step_names);
        wly_names_free(&numbered->family_names);
        free(numbered);
    }
}
