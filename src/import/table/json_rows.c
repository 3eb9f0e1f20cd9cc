/* JSON records as rows: one object on each line, an array of objects, or one object that holds such
 * an array. Members of members are columns such as "data.time" and "segments.0.sent". */
#include <inttypes.h>

#include "base/error.h"
#include "import/json_walk.h"
#include "import/table/sheet.h"

#define MAX_ITEMS 16 /* of an array of objects within a record; later ones are left out */

struct copier {
    struct wly_sheet *sheet;
    const char
        *wanted;      /* the path of the array that holds the records, or NULL for the outermost */
    int record_depth; /* of the record at hand, or -1 */
    size_t record_path_bytes;
    bool is_bare;  /* the record is in no array, and has members of members */
    char *longest; /* the path of the longest array of objects */
    uint64_t longest_count;
};

static bool is_record(const struct copier *copier, const struct wly_json_place *place)
{
    if (!copier->wanted) {
        return place->depth == 0 || (place->depth == 1 && !place->key);
    }
    size_t bytes = strlen(copier->wanted);
    return !place->key && place->parent_bytes == bytes &&
           memcmp(place->path, copier->wanted, bytes) == 0;
}

static void begin_object(void *context, const struct wly_json_place *place)
{
    struct copier *copier = context;
    if (copier->record_depth < 0 && is_record(copier, place)) {
        copier->record_depth = place->depth;
        copier->record_path_bytes = strlen(place->path);
        return;
    }
    copier->is_bare |= copier->record_depth == 0;
    if (!place->key && place->index >= copier->longest_count && !copier->sheet->rows) {
        free(copier->longest);
        copier->longest = wly_format_text("%.*s", (int)place->parent_bytes, place->path);
        copier->longest_count = place->index + 1;
    }
}

static void end_object(void *context, const struct wly_json_place *place)
{
    struct copier *copier = context;
    if (place->depth == copier->record_depth) {
        wly_sheet_end_row(copier->sheet);
        copier->record_depth = -1;
    }
}

static void take_scalar(void *context, const struct wly_json_place *place, const char *text,
                        size_t bytes)
{
    struct copier *copier = context;
    if (copier->record_depth < 0 || !place->key) {
        return;
    }
    for (int depth = copier->record_depth + 1; depth < place->depth; depth++) {
        if (place->indexes[depth] >= MAX_ITEMS) {
            return;
        }
    }
    const char *name = place->path + copier->record_path_bytes;
    name += copier->record_path_bytes && *name;
    wly_sheet_put(copier->sheet, wly_sheet_column(copier->sheet, name), text, bytes);
}

static void drop_record(void *context)
{
    struct copier *copier = context;
    wly_sheet_drop_row(copier->sheet);
    copier->record_depth = -1;
}

static int copy(struct wly_source *source, struct copier *copier, struct whylate_error *error)
{
    static const struct wly_json_walker walker = {begin_object, end_object, take_scalar,
                                                  drop_record, false};
    copier->record_depth = -1;
    copier->sheet = wly_sheet_new(wly_source_path(source), error);
    return copier->sheet ? wly_json_walk(source, &walker, copier, error) : -1;
}

struct wly_sheet *wly_sheet_from_json(struct wly_source *source, struct whylate_error *error)
{
    struct copier copier = {0};
    int status = copy(source, &copier, error);
    char *array = copier.longest;
    if (status >= 0 && copier.sheet->rows <= 1 && copier.longest_count > 1) {
        wly_sheet_free(copier.sheet);
        copier = (struct copier){.wanted = array, .longest_count = UINT64_MAX};
        status = copy(source, &copier, error);
        wly_source_set(source, "records_under", "%s", array);
    } else if (status >= 0 && copier.sheet->rows == 1 && copier.is_bare) {
        status = wly_fail(error,
                          "%s: this JSON is one object, and no table or trace; give an array of "
                          "records, one record on each line, spans or a Chrome trace",
                          wly_source_path(source));
    }
    free(array);
    return copier.sheet ? wly_sheet_finish(copier.sheet, status, error) : NULL;
}
