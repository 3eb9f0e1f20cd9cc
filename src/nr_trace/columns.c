/* The columns of the slot trace's tables. */
#include "nr_trace/columns.h"

#include "base/memory.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

static const char *direction_name(int64_t direction)
{
    static const char *const names[] = {"ul", "dl"};
    return (uint64_t)direction < WLY_COUNT_OF(names) ? names[direction] : NULL;
}

static const char *event_name(int64_t kind)
{
    return (uint64_t)kind < WHYLATE_NR_EVENT_KINDS ? wly_nr_records[kind].name : NULL;
}

static const char *record_name(int64_t record)
{
    return (uint64_t)record < NR_RECORDS ? wly_nr_records[record].name : NULL;
}

static const char *limit_name(int64_t limit)
{
    static const char *const names[] = {"nothing",   "power_headroom",  "buffer_report",
                                        "other_ues", "carrier",         "rate_estimate",
                                        "unknown",   "higher_priority", "rlc_tail"};
    return (uint64_t)limit < WLY_COUNT_OF(names) ? names[limit] : NULL;
}

static const char *status_name(int64_t status)
{
    static const char *const names[] = {"delivered", "timeout", "dropped", "queued"};
    return (uint64_t)status < WLY_COUNT_OF(names) ? names[status] : NULL;
}

#define INTEGER(name)                           \
    {                                           \
#name, offsetof(ROW, name), false, NULL \
    }
#define REAL(name)                             \
    {                                          \
#name, offsetof(ROW, name), true, NULL \
    }
#define LABELLED(name, label)                    \
    {                                            \
#name, offsetof(ROW, name), false, label \
    }
#define COLUMNS(each)                         \
    {                                         \
        each, WLY_COUNT_OF(each), sizeof(ROW) \
    }

#define ROW struct whylate_nr_event
static const struct nr_column event_columns[] = {
    INTEGER(run),
    INTEGER(episode),
    INTEGER(step),
    INTEGER(g),
    REAL(t_ms),
    INTEGER(env),
    INTEGER(robot),
    LABELLED(dir, direction_name),
    LABELLED(event, event_name),
    INTEGER(frame),
    INTEGER(fidx),
    INTEGER(pid),
    INTEGER(ntx),
    INTEGER(mcs),
    INTEGER(n_rbg),
    REAL(n_prb),
    INTEGER(bytes),
    INTEGER(tbs),
    INTEGER(lo),
    INTEGER(hi),
    REAL(delay_ms),
    REAL(value),
};
const struct nr_columns wly_nr_event_columns = COLUMNS(event_columns);
#undef ROW

#define ROW struct whylate_nr_sample
static const struct nr_column sample_columns[] = {
    INTEGER(run),   INTEGER(episode),     INTEGER(step),    INTEGER(g),
    REAL(t_ms),     INTEGER(env),         INTEGER(robot),   LABELLED(dir, direction_name),
    INTEGER(tx),    REAL(sinr_db),        REAL(sinr_wb_db), INTEGER(mcs),
    INTEGER(n_rbg), INTEGER(queue_bytes), INTEGER(cell),    INTEGER(access),
};
const struct nr_columns wly_nr_sample_columns = COLUMNS(sample_columns);
#undef ROW

#define ROW struct whylate_nr_frame
static const struct nr_column frame_columns[] = {
    INTEGER(frame),
    INTEGER(run),
    INTEGER(episode),
    INTEGER(env),
    INTEGER(robot),
    INTEGER(fidx),
    REAL(arrival_ms),
    INTEGER(bytes),
    INTEGER(lo),
    INTEGER(hi),
    LABELLED(status, status_name),
    REAL(end_ms),
    REAL(delay_ms),
};
const struct nr_columns wly_nr_frame_columns = COLUMNS(frame_columns);
#undef ROW

#define ROW struct whylate_nr_summary
static const struct nr_column summary_columns[] = {
    INTEGER(env),
    INTEGER(robot),
    LABELLED(dir, direction_name),
    INTEGER(frames),
    INTEGER(delivered),
    INTEGER(timeouts),
    INTEGER(dropped),
    REAL(delay_mean_ms),
    REAL(delay_p50_ms),
    REAL(delay_p95_ms),
    REAL(delay_max_ms),
    INTEGER(tb_new),
    INTEGER(tb_retx),
    REAL(retx_per_tb),
    REAL(nack_ratio),
    INTEGER(harq_exhausted),
    REAL(grants_per_frame),
    REAL(tbs_per_frame),
    INTEGER(sr),
    REAL(sinr_tx_mean_db),
    REAL(mcs_mean),
    INTEGER(handovers),
    INTEGER(rlf),
    REAL(idle_ms),
    REAL(rach_ms),
    REAL(dormant_ms),
    REAL(traced_ms),
};
const struct nr_columns wly_nr_summary_columns = COLUMNS(summary_columns);
#undef ROW

#define ROW struct nr_cause_row
static const struct nr_column cause_columns[] = {
    INTEGER(run),
    INTEGER(episode),
    REAL(t_ms),
    INTEGER(env),
    INTEGER(robot),
    LABELLED(dir, direction_name),
    INTEGER(frame),
    LABELLED(record, record_name),
    INTEGER(behind),
    INTEGER(command),
    INTEGER(size),
    INTEGER(n_rbg),
    INTEGER(mcs),
    INTEGER(ntx),
    LABELLED(capped_by, limit_name),
    INTEGER(lo),
    INTEGER(hi),
};
const struct nr_columns wly_nr_cause_columns = COLUMNS(cause_columns);
#undef ROW

const struct nr_column *wly_nr_cause_column(int record, const char *field)
{
    return wly_nr_find_column(&wly_nr_cause_columns,
                              record == NR_RECORD_COMMAND_LINK ? "command" : field);
}

const struct nr_column *wly_nr_find_column(const struct nr_columns *columns, const char *name)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (strcasecmp(columns->each[i].name, name) == 0) {
            return &columns->each[i];
        }
    }
    return NULL;
}

void wly_nr_clear_row(const struct nr_columns *columns, void *row)
{
    for (size_t i = 0; i < columns->count; i++) {
        void *cell = (char *)row + columns->each[i].offset;
        if (columns->each[i].is_real) {
            *(double *)cell = NAN;
        } else {
            *(int64_t *)cell = -1;
        }
    }
}

static uint64_t convert(uint64_t word, bool from_real, bool to_real)
{
    double real;
    if (from_real && !to_real) {
        memcpy(&real, &word, sizeof real);
        return fabs(real) < 0x1p63 ? (uint64_t)(int64_t)real : UINT64_MAX;
    }
    if (to_real && !from_real) {
        real = word == UINT64_MAX ? NAN : (double)(int64_t)word;
        memcpy(&word, &real, sizeof word);
    }
    return word;
}

uint64_t wly_nr_cell_word(const struct nr_column *column, const void *row, enum whylate_type type)
{
    uint64_t word;
    memcpy(&word, (const char *)row + column->offset, sizeof word);
    return convert(word, column->is_real, type == WHYLATE_TYPE_F64);
}

void wly_nr_set_cell(const struct nr_column *column, void *row, enum whylate_type type,
                     uint64_t word)
{
    word = convert(word, type == WHYLATE_TYPE_F64, column->is_real);
    memcpy((char *)row + column->offset, &word, sizeof word);
}

static locale_t plain_locale;

static void make_plain_locale(void)
{
    plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

bool wly_nr_read_real(char *text, double *value)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    char *comma = strchr(text, ',');
    if (comma != NULL) {
        *comma = '.';
    }
    char *end;
    *value = strtod_l(text, &end, plain_locale);
    if (comma != NULL) {
        *comma = ',';
    }
    return end != text && *end == '\0';
}

bool wly_nr_has_thousands_mark(const char *text)
{
    const char *mark = strpbrk(text, ".,");
    return mark != NULL && strlen(mark + 1) == 3;
}
