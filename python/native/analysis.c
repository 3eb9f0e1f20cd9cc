/* Summaries and explanations, as the JSON that the commands print. */
#include "analysis.h"

#include "analysis/options.h"
#include "present/advice.h"
#include "present/period.h"

int wly_job_explain_options(struct wly_job *job, struct whylate_explain_options *options)
{
    int status =
        wly_explain_options_parse(options, job->settings.items, job->settings.count, &job->error);
    options->diagnose = wly_job_setting(job, "diagnose") != NULL;
    return status;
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

static int check_signals(void *job)
{
    return wly_job_check_signals_now(job);
}

int wly_job_explain(struct wly_job *job, struct wly_drive drive, struct wly_analysis *analysis)
{
    struct whylate_explain_options options;
    if (wly_job_explain_options(job, &options) < 0) {
        return -1;
    }
    drive.poll = check_signals;
    drive.context = job;
    analysis->reader = job->reader;
    analysis->explainer = wly_explain(job->reader, &options, &drive, &job->error);
    analysis->summary = analysis->explainer ? whylate_explainer_summary(analysis->explainer) : NULL;
    return analysis->explainer ? 0 : -1;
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
    char *gaps = wly_word_gaps(analysis);
    if (gaps) {
        wly_json_begin_array(json, NULL);
        add_line(json, gaps);
        wly_json_end_array(json);
    }
    const struct whylate_journey *journey;
    for (size_t i = 0; (journey = whylate_explainer_kept(analysis->explainer, i)); i++) {
        wly_json_begin_array(json, NULL);
        add_line(json, wly_word_journey(analysis, journey));
        add_line(json, wly_word_verdict(analysis, journey));
        const struct whylate_doubt *doubt;
        for (size_t j = 0; (doubt = whylate_journey_doubt(analysis->explainer, journey, j)); j++) {
            add_line(json, wly_word_doubt(doubt));
        }
        wly_json_end_array(json);
    }
    wly_json_end_array(json);
}

/* What follows a ranking: what it leaves out, or why it is empty. It may have no line. */
static void write_closing(struct wly_json *json, const struct wly_analysis *analysis)
{
    wly_json_begin_array(json, NULL);
    const struct whylate_summary *summary = analysis->summary;
    for (size_t i = 0; summary->complete && i < summary->doubt_count; i++) {
        add_line(json, wly_word_doubt(&summary->doubts[i]));
    }
    if (!summary->complete) {
        struct wly_why_empty why = wly_why_empty(analysis->summary, analysis->reader);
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
    if (wly_job_resume(
            &job, status < 0 ? status : wly_job_explain(&job, (struct wly_drive){0}, &analysis))) {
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
