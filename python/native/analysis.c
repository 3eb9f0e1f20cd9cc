/* Summaries and explanations, as the JSON that the commands print. */
#include "analysis.h"

#include "base/error.h"
#include "base/units.h"
#include "present/advice.h"

int wly_job_explain_options(struct wly_job *job, struct whylate_explain_options *options)
{
    uint64_t worst_count = 0;
    const char *worst = wly_job_setting(job, "worst");
    if (worst && (!wly_parse_u64(worst, &worst_count) || !worst_count)) {
        return wly_fail(&job->error, "worst takes a number from 1, not %s", worst);
    }
    *options = (struct whylate_explain_options){
        .from = wly_job_setting(job, "from"),
        .to = wly_job_setting(job, "to"),
        .keep_worst = worst_count,
        .keep_id = wly_job_setting(job, "id"),
        .without_causes = wly_job_setting(job, "no-causes") != NULL,
        .diagnose = wly_job_setting(job, "diagnose") != NULL,
    };
    return wly_job_duration(job, "late", &options->late_ns);
}

PyObject *wly_python_json(void (*write)(struct wly_json *, const struct wly_analysis *),
                          const struct wly_analysis *analysis)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *file = open_memstream(&text, &bytes);
    if (!file) {
        return PyErr_NoMemory();
    }
    write(&(struct wly_json){.file = file, .one_line = true}, analysis);
    PyObject *result = fclose(file) == 0 ? wly_python_text(text) : PyErr_NoMemory();
    free(text);
    return result;
}

static int explain(struct wly_job *job, struct wly_analysis *analysis)
{
    struct whylate_explain_options options;
    if (wly_job_explain_options(job, &options) < 0) {
        return -1;
    }
    analysis->reader = job->reader;
    analysis->explainer = whylate_explainer_new(job->reader, &options, &job->error);
    struct whylate_batch batch;
    int status = analysis->explainer ? 1 : -1;
    while (status > 0 && (status = whylate_reader_next(job->reader, &batch, &job->error)) > 0) {
        if (wly_job_check_signals(job) < 0 ||
            whylate_explainer_feed(analysis->explainer, &batch, &job->error) < 0) {
            return -1;
        }
    }
    if (status < 0 || whylate_explainer_finish(analysis->explainer, &job->error) < 0) {
        return -1;
    }
    analysis->summary = whylate_explainer_summary(analysis->explainer);
    return 0;
}

/* Takes over `line`, which may be NULL. */
static void add_line(struct wly_json *json, char *line)
{
    if (line) {
        wly_json_text(json, NULL, line);
        free(line);
    }
}

/* The words of `whylate explain`, as paragraphs of lines. */
static void write_paragraphs(struct wly_json *json, const struct wly_analysis *analysis)
{
    wly_json_begin_array(json, NULL);
    const struct whylate_journey *journey;
    for (size_t i = 0; (journey = whylate_explainer_kept(analysis->explainer, i)); i++) {
        wly_json_begin_array(json, NULL);
        add_line(json, wly_word_journey(analysis, journey));
        add_line(json, wly_word_verdict(analysis, journey));
        for (unsigned bit = 0; bit < WHYLATE_JOURNEY_FLAG_COUNT; bit++) {
            add_line(json, wly_word_journey_flag(journey, bit));
        }
        wly_json_end_array(json);
    }
    wly_json_end_array(json);
}

/* What follows a ranking: what it leaves out, or why it is empty. It may have no line. */
static void write_closing(struct wly_json *json, const struct wly_analysis *analysis)
{
    wly_json_begin_array(json, NULL);
    if (analysis->summary->complete) {
        add_line(json, wly_word_unranked(analysis->summary));
    } else {
        struct wly_why_empty why = wly_why_empty(analysis->summary);
        add_line(json, wly_format_text("%s. %s", why.finding, why.advice));
    }
    wly_json_end_array(json);
}

static PyObject *analyse(PyObject *module WLY_UNUSED, PyObject *request)
{
    struct wly_job job;
    struct wly_analysis analysis = {0};
    PyObject *result = NULL;
    int status = wly_job_begin(&job, request);
    if (wly_job_resume(&job, status < 0 ? status : explain(&job, &analysis))) {
        result = Py_BuildValue("NNNN", wly_python_json(wly_json_summary, &analysis),
                               wly_python_json(wly_json_explanation, &analysis),
                               wly_python_json(write_paragraphs, &analysis),
                               wly_python_json(write_closing, &analysis));
    }
    whylate_explainer_free(analysis.explainer);
    return wly_job_end(&job, result);
}

PyMethodDef wly_analysis_methods[] = {
    {"analyse", analyse, METH_O, NULL},
    {0},
};
