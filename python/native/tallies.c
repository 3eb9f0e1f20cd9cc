/* An explainer's tally as Python values, which another process can add to its own.
 *
 *     (counts, [cause], [(first stage, histogram)], [hop])
 *     hop: (from, to, occurrence, position sum, journeys, histogram, classes)
 *
 * Counts, histograms and classes are bytes of 64-bit words. Each class is its number, its count and
 * a sum for each cause. Stages and causes go by name, since inputs number them differently.
 */
#include "analysis.h"

#include "analysis/tally.h"

#define CLASS_COUNT (WLY_CLASS_PAGES * WLY_CLASSES_PER_PAGE)
#define CLASS_HEAD_WORDS 2U

struct counts {
    uint64_t messages, complete, dropped, incomplete;
    uint64_t flagged[WHYLATE_JOURNEY_FLAG_COUNT];
};

static PyObject *take_words(uint64_t *words, size_t count)
{
    PyObject *bytes = PyBytes_FromStringAndSize((char *)words, (Py_ssize_t)(count * sizeof *words));
    free(words);
    return bytes;
}

static PyObject *save_histogram(const struct whylate_histogram *histogram)
{
    size_t count = whylate_histogram_save(histogram, NULL, 0);
    uint64_t *words = wly_allocate(count, sizeof *words);
    return take_words(words, whylate_histogram_save(histogram, words, count));
}

static PyObject *save_classes(struct wly_hop_tally *hop, size_t cause_count)
{
    WLY_ARRAY(uint64_t) words = {0};
    for (unsigned class = 0; class < CLASS_COUNT; class ++) {
        struct wly_class_sums *page = hop->pages[class / WLY_CLASSES_PER_PAGE];
        struct wly_class_sums *sums = page ? &page[class % WLY_CLASSES_PER_PAGE] : NULL;
        if (sums && sums->count) {
            *WLY_APPEND(&words) = class;
            *WLY_APPEND(&words) = sums->count;
            for (uint32_t cause = 0; cause < cause_count; cause++) {
                *WLY_APPEND(&words) = *wly_class_cause_ns(sums, cause);
            }
        }
    }
    return take_words(words.items, words.count);
}

PyObject *wly_save_tally(const struct wly_tally *tally)
{
    const struct wly_stage *stages = tally->vocabulary->stages.items;
    const struct wly_names *cause_names = &tally->vocabulary->causes;
    PyObject *causes = PyList_New(0);
    PyObject *totals = PyList_New(0);
    PyObject *hops = PyList_New(0);
    for (size_t i = 0; i < cause_names->texts.count; i++) {
        wly_python_append(causes, PyBytes_FromString(cause_names->texts.items[i]));
    }
    for (size_t i = 0; i < tally->total_by_kind.count; i++) {
        const struct whylate_histogram *total = tally->total_by_kind.items[i];
        if (total) {
            wly_python_append(totals, Py_BuildValue("yN", stages[i].name, save_histogram(total)));
        }
    }
    for (size_t i = 0; i < tally->hops.count; i++) {
        struct wly_hop_tally *hop = tally->hops.items[i];
        wly_python_append(
            hops,
            Py_BuildValue("yyIKKNN", stages[hop->from].name, stages[hop->to].name, hop->occurrence,
                          (unsigned long long)hop->position_sum, (unsigned long long)hop->journeys,
                          save_histogram(hop->time), save_classes(hop, cause_names->texts.count)));
    }
    const struct whylate_summary *summary = &tally->summary;
    struct counts counts = {
        summary->messages, summary->complete, summary->dropped, summary->incomplete, {0}};
    memcpy(counts.flagged, summary->flagged, sizeof counts.flagged);
    return Py_BuildValue("y#NNN", &counts, (Py_ssize_t)sizeof counts, causes, totals, hops);
}

static bool refuse(void)
{
    PyErr_SetString(wly_python_error,
                    "a worker's result cannot be merged; install one version of whylate on all");
    return false;
}

/* The explainer's own vocabulary, which learns the stages and causes of other inputs. */
static struct wly_vocabulary *vocabulary_of(struct wly_tally *tally)
{
    return (struct wly_vocabulary *)tally->vocabulary;
}

static uint32_t stage_named(struct wly_tally *tally, const char *name)
{
    struct wly_vocabulary *vocabulary = vocabulary_of(tally);
    uint32_t number = wly_names_add(&vocabulary->stage_names, name);
    struct wly_stage *stage = WLY_AT(&vocabulary->stages, number);
    stage->name = stage->name ? stage->name : vocabulary->stage_names.texts.items[number];
    return number;
}

static bool add_histogram(struct whylate_histogram *into, const uint64_t *words, Py_ssize_t bytes)
{
    struct whylate_histogram *loaded = whylate_histogram_load(words, (size_t)bytes / sizeof *words);
    if (!loaded) {
        return refuse();
    }
    whylate_histogram_merge(into, loaded);
    whylate_histogram_free(loaded);
    return true;
}

static bool add_total(struct wly_tally *tally, PyObject *saved)
{
    const char *stage;
    const uint64_t *words;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(saved, "yy#", &stage, &words, &bytes)) {
        return false;
    }
    uint32_t kind = stage_named(tally, stage);
    struct whylate_histogram **total = WLY_AT(&tally->total_by_kind, kind);
    *total = *total ? *total : whylate_histogram_new();
    return add_histogram(*total, words, bytes);
}

static bool add_hop(struct wly_tally *tally, PyObject *saved, const uint32_t *causes,
                    size_t cause_count)
{
    const char *from;
    const char *to;
    unsigned occurrence;
    unsigned long long position_sum;
    unsigned long long journeys;
    const uint64_t *histogram;
    const uint64_t *words;
    Py_ssize_t histogram_bytes;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(saved, "yyIKKy#y#", &from, &to, &occurrence, &position_sum, &journeys,
                          &histogram, &histogram_bytes, &words, &bytes)) {
        return false;
    }
    uint32_t from_stage = stage_named(tally, from);
    struct wly_hop_tally *hop =
        wly_tally_hop(tally, from_stage, stage_named(tally, to), occurrence);
    hop->position_sum += position_sum;
    hop->journeys += journeys;
    size_t row_words = CLASS_HEAD_WORDS + cause_count;
    for (size_t rows = (size_t)bytes / sizeof *words / row_words; rows--; words += row_words) {
        if (words[0] >= (uint64_t)CLASS_COUNT) {
            return refuse();
        }
        struct wly_class_sums *sums = wly_hop_class(hop, (unsigned)words[0]);
        sums->count += words[1];
        for (size_t i = 0; i < cause_count; i++) {
            *wly_class_cause_ns(sums, causes[i]) += words[CLASS_HEAD_WORDS + i];
        }
    }
    return add_histogram(hop->time, histogram, histogram_bytes);
}

static void add_counts(struct whylate_summary *summary, const struct counts *counts)
{
    summary->messages += counts->messages;
    summary->complete += counts->complete;
    summary->dropped += counts->dropped;
    summary->incomplete += counts->incomplete;
    for (size_t bit = 0; bit < WHYLATE_JOURNEY_FLAG_COUNT; bit++) {
        summary->flagged[bit] += counts->flagged[bit];
    }
}

bool wly_add_tally(struct wly_tally *tally, PyObject *saved)
{
    const struct counts *counts;
    Py_ssize_t counts_bytes;
    PyObject *names;
    PyObject *totals;
    PyObject *hops;
    if (!PyArg_ParseTuple(saved, "y#O!O!O!", &counts, &counts_bytes, &PyList_Type, &names,
                          &PyList_Type, &totals, &PyList_Type, &hops) ||
        counts_bytes != sizeof *counts) {
        return refuse();
    }
    add_counts(&tally->summary, counts);
    size_t cause_count = (size_t)PyList_Size(names);
    uint32_t *causes = wly_allocate(cause_count, sizeof *causes);
    bool is_good = true;
    for (size_t i = 0; is_good && i < cause_count; i++) {
        const char *name = PyBytes_AsString(PyList_GetItem(names, (Py_ssize_t)i));
        is_good = name != NULL;
        causes[i] = name ? wly_names_add(&vocabulary_of(tally)->causes, name) : 0;
    }
    for (Py_ssize_t i = 0; is_good && i < PyList_Size(totals); i++) {
        is_good = add_total(tally, PyList_GetItem(totals, i));
    }
    for (Py_ssize_t i = 0; is_good && i < PyList_Size(hops); i++) {
        is_good = add_hop(tally, PyList_GetItem(hops, i), causes, cause_count);
    }
    free(causes);
    return is_good;
}
