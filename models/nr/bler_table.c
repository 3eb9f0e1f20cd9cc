/* Block error curves from a file of measured points: one row for each MCS table, MCS and block
 * size, with points p0, p1, ... evenly spaced from snr_first_db to snr_last_db. */
#include "nr_trace/columns.h"
#include "phy.h"

#include "base/csv.h"
#include "base/error.h"
#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    TABLES = 2,
    MAX_SIZES = 32,
    MAX_POINTS = 512
};
enum {
    COLUMN_TABLE,
    COLUMN_MCS,
    COLUMN_BITS,
    COLUMN_FIRST_DB,
    COLUMN_LAST_DB,
    COLUMN_POINTS
};

struct line {
    double bits, first_db, last_db;
    int count;
    double bler[MAX_POINTS];
};

/* One MCS's lines, by block size. */
struct measured {
    WLY_ARRAY(struct line) lines;
};

struct file {
    const char *path;
    struct wly_csv *csv;
    size_t columns[COLUMN_POINTS + MAX_POINTS];
    int column_count;
    struct measured measured[TABLES][NR_MAX_MCS];
    struct whylate_error *error;
};

static bool find_column(struct file *file, const struct wly_row *row, const char *name)
{
    for (size_t i = 0; i < row->count; i++) {
        if (strcasecmp(row->cells[i], name) == 0) {
            file->columns[file->column_count++] = i;
            return true;
        }
    }
    return false;
}

static bool is_header(struct file *file, const struct wly_row *row)
{
    static const char *const names[] = {"mcs_table", "mcs", "cb_bits", "snr_first_db",
                                        "snr_last_db"};
    file->column_count = 0;
    for (size_t i = 0; i < WLY_COUNT_OF(names); i++) {
        if (!find_column(file, row, names[i])) {
            return false;
        }
    }
    char name[16];
    do {
        snprintf(name, sizeof name, "p%d", file->column_count - COLUMN_POINTS);
    } while (file->column_count < COLUMN_POINTS + MAX_POINTS && find_column(file, row, name));
    return true;
}

/* Reads the row's numbers up to its first empty cell, and returns how many they are, or -1. */
static int read_numbers(const struct file *file, const struct wly_row *row, double *numbers)
{
    int count = 0;
    for (int i = 0; i < file->column_count && file->columns[i] < row->count; i++) {
        char *cell = row->cells[file->columns[i]];
        if (*cell == '\0') {
            continue;
        }
        if (i == COLUMN_BITS && wly_nr_has_thousands_mark(cell)) {
            return wly_fail(file->error, "%s:%" PRIu64 ": cb_bits is \"%.40s\"; write plain digits",
                            file->path, row->line, cell);
        }
        if (count < i || !wly_nr_read_real(cell, &numbers[count]) || !isfinite(numbers[count])) {
            return wly_fail(
                file->error,
                "%s:%" PRIu64
                ": \"%.40s\" is not a number, or follows an empty cell; correct the row",
                file->path, row->line, cell);
        }
        count++;
    }
    return count;
}

static const char *fault_of(const double *numbers, int count)
{
    if (count < COLUMN_POINTS + 2) {
        return "the row is too short; give at least p0 and p1";
    }
    double table = numbers[COLUMN_TABLE];
    double mcs = numbers[COLUMN_MCS];
    if ((table != 1 && table != 2) || mcs != floor(mcs) || mcs < 0 ||
        mcs >= wly_nr_mcs_count((int)table)) {
        return "no such MCS; use table 1 with MCS 0 to 28, or table 2 with 0 to 27";
    }
    double span_db = numbers[COLUMN_LAST_DB] - numbers[COLUMN_FIRST_DB];
    if (numbers[COLUMN_BITS] < 1 || numbers[COLUMN_BITS] > 1e6 || span_db < 1 ||
        fabs(numbers[COLUMN_FIRST_DB]) > 100 || fabs(numbers[COLUMN_LAST_DB]) > 100) {
        return "impossible size or range; give 1 to 1e6 cb_bits, and SNRs that rise by 1 dB or "
               "more within +-100 dB";
    }
    for (int i = COLUMN_POINTS; i < count; i++) {
        if (numbers[i] < 0 || numbers[i] > 1) {
            return "a point is not an error rate; give 0 to 1";
        }
    }
    return NULL;
}

static const char *add_line(struct measured *measured, const double *numbers, int count)
{
    struct line line = {numbers[COLUMN_BITS],
                        numbers[COLUMN_FIRST_DB],
                        numbers[COLUMN_LAST_DB],
                        count - COLUMN_POINTS,
                        {0}};
    memcpy(line.bler, numbers + COLUMN_POINTS, line.count * sizeof(double));
    size_t place = 0;
    for (size_t i = 0; i < measured->lines.count; i++) {
        const struct line *other = &measured->lines.items[i];
        if (other->bits == line.bits) {
            return "this MCS and cb_bits came before; keep one row";
        }
        if (other->count != line.count || other->first_db != line.first_db ||
            other->last_db != line.last_db) {
            return "its SNRs differ from those of the MCS's other rows; is the row cut short?";
        }
        place += other->bits < line.bits;
    }
    if (measured->lines.count == MAX_SIZES) {
        return "more than 32 sizes for one MCS; keep fewer";
    }
    WLY_APPEND(&measured->lines);
    struct line *lines = measured->lines.items;
    memmove(lines + place + 1, lines + place, (measured->lines.count - 1 - place) * sizeof line);
    lines[place] = line;
    return NULL;
}

static int read_file(struct file *file)
{
    struct wly_row row;
    bool has_header = false;
    int status;
    while ((status = wly_csv_row(file->csv, &row, file->error)) > 0) {
        if (!has_header || row.cells[0][0] == '#') {
            has_header = has_header || is_header(file, &row);
            continue;
        }
        double numbers[COLUMN_POINTS + MAX_POINTS];
        int count = read_numbers(file, &row, numbers);
        if (count < 0) {
            return -1;
        }
        const char *fault = fault_of(numbers, count);
        if (fault == NULL) {
            int table = (int)numbers[COLUMN_TABLE];
            fault = add_line(&file->measured[table - 1][(int)numbers[COLUMN_MCS]], numbers, count);
        }
        if (fault != NULL) {
            return wly_fail(file->error, "%s:%" PRIu64 ": %s", file->path, row.line, fault);
        }
    }
    if (status == 0 && !has_header) {
        return wly_fail(file->error,
                        "%s: not a BLER table; its header must have mcs_table, mcs, cb_bits, "
                        "snr_first_db, snr_last_db, p0, p1, ...",
                        file->path);
    }
    return status;
}

static double smallest_point(const struct measured *measured)
{
    double smallest = 1;
    for (size_t i = 0; i < measured->lines.count; i++) {
        const struct line *line = &measured->lines.items[i];
        for (int point = 0; point < line->count; point++) {
            smallest = line->bler[point] > 0 ? fmin(smallest, line->bler[point]) : smallest;
        }
    }
    return smallest;
}

static double log_at(const struct line *line, double snr_db, double zero)
{
    double position =
        (snr_db - line->first_db) / (line->last_db - line->first_db) * (line->count - 1);
    position = fmin(fmax(position, 0), line->count - 1);
    int near = (int)fmin(position, line->count - 2);
    double near_log = log10(fmax(line->bler[near], zero));
    return near_log + (log10(fmax(line->bler[near + 1], zero)) - near_log) * (position - near);
}

/* Past the last measurement the logarithm goes on straight, by a decade per dB at least. */
static void extend(float *bler, const struct line *line)
{
    double spacing_db = (line->last_db - line->first_db) / (line->count - 1);
    double last_position = (line->last_db - NR_CURVE_FIRST_DB) * NR_CURVE_STEPS_PER_DB;
    int last = (int)fmin(fmax(floor(last_position + 1e-6), 1), NR_CURVE_POINTS - 1);
    int before = (int)fmin(fmax(ceil(last_position - spacing_db * NR_CURVE_STEPS_PER_DB - 1e-6), 0),
                           last - 1);
    double fall = log10(fmax(bler[last], 1e-9)) - log10(fmax(bler[before], 1e-9));
    double per_point = fmin(fall / (last - before), -1.0 / NR_CURVE_STEPS_PER_DB);
    for (int point = last + 1; point < NR_CURVE_POINTS; point++) {
        bler[point] = (float)(bler[last] * pow(10, per_point * (point - last)));
    }
}

/* Interpolates the logarithm, in which a measured 0 stands two decades under the smallest point. */
static void interpolate(nr_surface surface, const struct measured *measured)
{
    const struct line *lines = measured->lines.items;
    double smallest = smallest_point(measured);
    size_t near = 0;
    for (int size = 0; size < NR_CURVE_SIZES; size++) {
        double bits = NR_CURVE_FIRST_BITS + size * NR_CURVE_STEP_BITS;
        while (near + 1 < measured->lines.count && lines[near + 1].bits <= bits) {
            near++;
        }
        size_t far = near + 1 < measured->lines.count && lines[near].bits < bits ? near + 1 : near;
        double share =
            far > near ? (bits - lines[near].bits) / (lines[far].bits - lines[near].bits) : 0;
        for (int point = 0; point < NR_CURVE_POINTS; point++) {
            double snr_db = nr_curve_db(point);
            double bler = pow(10, log_at(&lines[near], snr_db, smallest / 100) * (1 - share) +
                                      log_at(&lines[far], snr_db, smallest / 100) * share);
            bler = bler < smallest * (1 - 1e-9) ? 0 : bler;
            surface[size][point] = snr_db < lines[0].first_db - 1e-9 ? 1 : (float)bler;
        }
        extend(surface[size], &lines[0]);
    }
}

static void shift(nr_surface surface, double by_db)
{
    for (int size = 0; size < NR_CURVE_SIZES; size++) {
        float from[NR_CURVE_POINTS];
        memcpy(from, surface[size], sizeof from);
        for (int point = 0; point < NR_CURVE_POINTS; point++) {
            double position =
                fmin(fmax(point - by_db * NR_CURVE_STEPS_PER_DB, 0), NR_CURVE_POINTS - 1);
            int near = (int)fmin(position, NR_CURVE_POINTS - 2);
            surface[size][point] =
                (float)(from[near] + (from[near + 1] - from[near]) * (position - near));
        }
    }
}

/* A curve whose longest block never gets down to 10% has not shown where it falls. */
static bool is_usable(const struct measured *measured)
{
    if (measured->lines.count == 0) {
        return false;
    }
    const struct line *longest = &measured->lines.items[measured->lines.count - 1];
    return longest->bler[longest->count - 1] <= 0.1;
}

static double shannon_db(int table, int mcs)
{
    return 10 * log10(exp2(wly_nr_bits_per_element(table, mcs)) - 1);
}

/* An MCS without a usable curve borrows that of the nearest spectral efficiency, moved by the
 * difference in their Shannon limits. Its own MCS table wins a tie. */
static int build_surface(const struct file *file, struct nr_curves *curves, int mcs)
{
    const struct measured *best = file->measured[0];
    double best_cost = INFINITY;
    double best_db = 0;
    for (int table = 1; table <= TABLES; table++) {
        for (int other = 0; other < wly_nr_mcs_count(table); other++) {
            double by_db = shannon_db(curves->table, mcs) - shannon_db(table, other);
            double cost = fabs(by_db) + (table == curves->table ? 0 : 1e-6);
            if (is_usable(&file->measured[table - 1][other]) && cost < best_cost) {
                best = &file->measured[table - 1][other];
                best_cost = cost;
                best_db = by_db;
            }
        }
    }
    if (isinf(best_cost)) {
        return wly_fail(file->error, "%s: no curve gets down to 0.1; add rows that do", file->path);
    }
    interpolate(curves->bler[mcs], best);
    shift(curves->bler[mcs], best_db);
    for (int size = 0; size < NR_CURVE_SIZES; size++) {
        float *bler = curves->bler[mcs][size];
        for (int point = 1; point < NR_CURVE_POINTS; point++) {
            bler[point] = fminf(bler[point], bler[point - 1]);
        }
    }
    return 0;
}

int wly_nr_curves_load(struct nr_curves *curves, const char *path, struct whylate_error *error)
{
    struct file file = {.path = path, .csv = wly_csv_open(path, 0, error), .error = error};
    int status = file.csv != NULL ? read_file(&file) : -1;
    for (int mcs = 0; status == 0 && mcs < wly_nr_mcs_count(curves->table); mcs++) {
        status = build_surface(&file, curves, mcs);
    }
    wly_csv_close(file.csv);
    for (int table = 0; table < TABLES; table++) {
        for (int mcs = 0; mcs < NR_MAX_MCS; mcs++) {
            free(file.measured[table][mcs].lines.items);
        }
    }
    return status;
}
