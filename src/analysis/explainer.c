/* The public calls: from the driver's yield to one result. */
#include "analysis/explainer.h"

#include "analysis/backlogs.h"
#include "analysis/excess.h"
#include "analysis/options.h"
#include "base/error.h"

static void count_records(struct whylate_explainer *explainer)
{
    struct whylate_reader *reader = explainer->engine.reader;
    explainer->records = explainer->lost = explainer->lost_switches = 0;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        explainer->records += stream->is_kernel ? 0 : stream->records;
        explainer->lost += stream->is_kernel ? 0 : stream->lost;
        explainer->lost_switches += stream->is_kernel ? stream->lost : 0;
        explainer->loss_unknown |= !stream->is_kernel && stream->loss_unknown;
    }
}

/* How often the critical paths of complete journeys come to a stage, and go on from it. */
struct passage {
    uint64_t arrivals, departures;
};

static bool is_first(const struct wly_engine *engine, uint32_t stage)
{
    const struct wly_shape *shape = &engine->plan.rules.shape;
    unsigned places = engine->vocabulary.stages.items[stage].places;
    if (shape->from != WLY_NO_STAGE) {
        return stage == shape->from;
    }
    return places & (1U << WHYLATE_PLACE_FIRST | 1U << WHYLATE_PLACE_MAY_BEGIN) ||
           (places & 1U << WHYLATE_PLACE_INFERRED &&
            wly_shape_traits(shape, WLY_ANY_KIND, stage) & WLY_TRAIT_FIRST);
}

/* A call's last stage ends its branch, but totals run to the caller's. */
static bool is_end(const struct wly_engine *engine, uint32_t stage, struct passage passage)
{
    const struct wly_shape *shape = &engine->plan.rules.shape;
    if (shape->to != WLY_NO_STAGE) {
        return stage == shape->to;
    }
    if (wly_stage_is_declared(&engine->vocabulary, stage, WHYLATE_PLACE_END)) {
        return true;
    }
    return wly_shape_traits(shape, WLY_ANY_KIND, stage) & WLY_TRAIT_ENDS_SOME_KIND
               ? !passage.arrivals || passage.arrivals > passage.departures
               : passage.arrivals > 2 * passage.departures;
}

/* Every link of a simulation may begin a journey, and few do. */
static bool began_none(const struct whylate_explainer *explainer, uint32_t stage)
{
    const struct wly_tally *shown = &explainer->yield.shown;
    return wly_stage_is_declared(&explainer->engine.vocabulary, stage, WHYLATE_PLACE_MAY_BEGIN) &&
           shown->by_status[WHYLATE_COMPLETE] && !wly_tally_kind(shown, stage);
}

static const char *const *list_stages(struct whylate_explainer *explainer, bool of_ends)
{
    const struct wly_vocabulary *vocabulary = &explainer->engine.vocabulary;
    const char **names =
        wly_summary_block(&explainer->summary, vocabulary->stages.count + 1, sizeof *names);
    struct passage *passages = wly_allocate(vocabulary->stages.count + 1, sizeof *passages);
    for (size_t i = 0; of_ends && i < explainer->baseline->hops.count; i++) {
        const struct wly_hop_tally *hop = explainer->baseline->hops.items[i];
        passages[hop->to].arrivals += whylate_histogram_count(hop->times.ns);
        passages[hop->from].departures += whylate_histogram_count(hop->times.ns);
    }
    for (uint32_t stage = 0, count = 0; stage < vocabulary->stages.count; stage++) {
        if (of_ends ? is_end(&explainer->engine, stage, passages[stage])
                    : is_first(&explainer->engine, stage) && !began_none(explainer, stage)) {
            names[count++] = vocabulary->stages.items[stage].name;
        }
    }
    free(passages);
    return names;
}

static void summarise(struct whylate_explainer *explainer)
{
    struct whylate_summary *summary = &explainer->summary.public;
    wly_summarise(&explainer->summary, &explainer->yield.shown, explainer->baseline);
    summary->first_stages = list_stages(explainer, false);
    summary->end_stages = list_stages(explainer, true);
    summary->evicted = explainer->yield.loose.evicted;
    summary->records = explainer->records;
    summary->lost = explainer->lost;
    summary->lost_switches = explainer->lost_switches;
    summary->first_ns = explainer->first_ns;
    wly_list_doubts(explainer);
}

static int find_baseline(struct whylate_explainer *explainer, struct wly_pack *peers,
                         struct whylate_error *error)
{
    struct wly_engine *engine = &explainer->engine;
    struct wly_yield *yield = &explainer->yield;
    explainer->baseline = &yield->shown;
    wly_tally_free(&explainer->whole);
    if (peers || yield->hidden.by_status[WHYLATE_COMPLETE]) {
        explainer->whole =
            (struct wly_tally){.vocabulary = &engine->vocabulary, .has_ps = yield->shown.has_ps};
        explainer->baseline = &explainer->whole;
        wly_tally_merge(&explainer->whole, &yield->shown, engine, yield->texts.items[0]);
        wly_tally_merge(&explainer->whole, &yield->hidden, engine, yield->texts.items[0]);
    }
    while (peers && !peers->is_broken && peers->unpacked_bytes < peers->bytes.count) {
        wly_tally_pack(peers, &explainer->whole, &engine->vocabulary, yield->texts.items[0]);
    }
    wly_tally_find_typical(explainer->baseline, &engine->options);
    return peers && peers->is_broken
               ? wly_fail(error,
                          "inputs with and without picoseconds, or read by different versions "
                          "of whylate, cannot be counted together; read them apart")
               : 0;
}

/* From its occurrence, which is all that a slice can know, to its index in the summary. */
static void number_hops(struct whylate_explainer *explainer, const struct whylate_journey *journey)
{
    const struct wly_term *terms = explainer->engine.vocabulary.terms.items;
    for (size_t i = 0; i < journey->hop_count; i++) {
        struct whylate_hop *hop = (struct whylate_hop *)&journey->hops[i];
        hop->number =
            wly_summary_hop_number(&explainer->summary, terms[hop->from_record->event].stage,
                                   terms[hop->to_record->event].stage, hop->number);
    }
}

static void judge(struct whylate_explainer *explainer, const struct wly_journeys *set)
{
    for (size_t i = 0; i < set->all.count; i++) {
        wly_journey_judge(set->all.items[i], explainer->baseline);
        number_hops(explainer, set->all.items[i]);
    }
}

static bool suspects_cover_the_late(const struct whylate_explainer *explainer)
{
    const struct wly_plan *plan = &explainer->engine.plan;
    for (uint32_t i = 0; i < plan->floors.count; i++) {
        const struct wly_kind_tally *kind = wly_tally_kind(explainer->baseline, i);
        if (kind && kind->late_span < plan->floors.items[i]) {
            return false;
        }
    }
    return !explainer->yield.shortlist.has_too_many;
}

/* The scan has kept every journey that might be late, unless it guessed too high or they were too
 * many. Then it runs once more, knowing what is typical. */
static int find_incidents(struct whylate_explainer *explainer, const struct wly_drive *drive,
                          struct whylate_error *error)
{
    struct wly_yield *yield = &explainer->yield;
    struct wly_journeys *suspects = &yield->shortlist.suspects;
    int status = 0;
    if (!drive || suspects_cover_the_late(explainer)) {
        for (size_t i = 0; i < suspects->all.count; i++) {
            if (wly_journey_is_late(explainer->baseline, suspects->all.items[i])) {
                wly_journey_judge(suspects->all.items[i], explainer->baseline);
                wly_incidents_add(&yield->incidents, suspects->all.items[i],
                                  &explainer->engine.vocabulary, explainer->engine.reader);
                suspects->all.items[i] = NULL;
            }
        }
    } else {
        wly_journeys_free(suspects);
        explainer->engine.plan.baseline = explainer->baseline;
        status = wly_scan_slices(&explainer->engine, drive, &explainer->late, error);
        explainer->engine.plan.baseline = NULL;
        wly_incidents_merge(&yield->incidents, &explainer->late.incidents);
    }
    wly_journeys_free(suspects);
    wly_incidents_tidy(&yield->incidents, NULL);
    wly_second_look_ask_of_episodes(&explainer->second_look, &yield->incidents);
    return status;
}

static void diagnose(struct whylate_explainer *explainer)
{
    struct whylate_summary *summary = &explainer->summary.public;
    struct wly_incidents *incidents = &explainer->yield.incidents;
    wly_incidents_group_by_root(incidents);
    wly_join_backlogs(incidents, &explainer->second_look.holdups.links,
                      &explainer->second_look.store);
    wly_roots_rank(&explainer->roots, incidents, explainer->engine.reader);
    wly_incidents_join_by_root(incidents);
    summary->roots = explainer->roots.ranked.items;
    summary->root_count = explainer->roots.ranked.count;
    wly_incidents_finish(incidents, explainer->baseline);
    for (size_t i = 0; i < incidents->listed.count; i++) {
        number_hops(explainer, incidents->listed.items[i].slowest);
    }
    for (size_t i = 0; i < summary->kind_count; i++) {
        struct whylate_kind_summary *kind = (struct whylate_kind_summary *)&summary->kinds[i];
        kind->late = *WLY_AT(&incidents->late_by_kind, kind->kind);
        summary->late += kind->late;
    }
    summary->late_examined = summary->late;
    summary->incidents = incidents->listed.items;
    summary->incident_count = incidents->listed.count;
    wly_find_telling_fields(&explainer->findings, &explainer->engine.vocabulary, &explainer->worst,
                            &explainer->sample, summary->complete);
    summary->findings = explainer->findings.all.items;
    summary->finding_count = explainer->findings.all.count;
}

static void choose_typical(struct whylate_explainer *explainer)
{
    const struct whylate_summary *summary = &explainer->summary.public;
    const struct whylate_journey *first = whylate_explainer_kept(explainer, 0);
    const struct wly_tally *shown = &explainer->yield.shown;
    uint32_t number = first ? wly_peers_of(shown, first) : summary->kinds->kind;
    const struct wly_kind_tally *kind = wly_tally_kind(explainer->baseline, number);
    uint64_t median = kind ? kind->typical_span : 0;
    uint64_t nearest = UINT64_MAX;
    for (size_t i = 0; i < explainer->sample.all.count; i++) {
        const struct whylate_journey *journey = explainer->sample.all.items[i];
        uint64_t span = wly_span(journey->total_ns, journey->total_ps, shown->has_ps);
        uint64_t distance = WLY_MAX(span, median) - WLY_MIN(span, median);
        if (journey->kind == number && distance < nearest &&
            (span <= median * 2 || explainer->baseline == shown)) {
            nearest = distance;
            explainer->typical = journey;
        }
    }
}

static void look_again(struct whylate_explainer *explainer, bool may_reread)
{
    const struct whylate_explain_options *options = &explainer->engine.options;
    struct wly_shortlist *shortlist = &explainer->yield.shortlist;
    explainer->asked_for = &explainer->worst;
    if (options->keep_id) {
        explainer->asked_for =
            shortlist->with_id.all.count ? &shortlist->with_id : &shortlist->with_branch_id;
        judge(explainer, explainer->asked_for);
    }
    struct wly_journeys asked = *explainer->asked_for;
    asked.all.count = WLY_MIN(asked.all.count, options->keep_id ? SIZE_MAX : options->keep_worst);
    wly_second_look_ask(&explainer->second_look, &asked);
    wly_periodic_conclude(explainer);
    struct wly_holdups *holdups = &explainer->second_look.holdups;
    holdups->has_unfinished = explainer->summary.public.incomplete > 0;
    explainer->second_look.first_switch_ns = explainer->yield.first_switch_ns;
    wly_second_look_answer(&explainer->second_look, &explainer->engine,
                           may_reread && !options->without_causes);
    wly_periodic_take_answers(&explainer->yield.periodic);
    explainer->summary.public.standstills = holdups->standstills.items;
    explainer->summary.public.standstill_count = holdups->standstills.count;
    if (options->diagnose) {
        diagnose(explainer);
    }
    wly_journeys_keep_first(&explainer->worst, wly_compare_worst_first, options->keep_worst);
    choose_typical(explainer);
}

/* A caller who is shown every journey pays for a scan with causes, which can gather the late ones.
 */
static bool diagnoses_while_fed(const struct whylate_explainer *explainer)
{
    const struct whylate_explain_options *options = &explainer->engine.options;
    return options->diagnose && options->only_on_journey && options->on_journey &&
           !whylate_reader_is_live(explainer->engine.reader);
}

/* `drive` is NULL if the input cannot be read again. */
static int conclude(struct whylate_explainer *explainer, const struct wly_drive *drive,
                    struct whylate_error *error)
{
    const struct whylate_explain_options *options = &explainer->engine.options;
    struct wly_shortlist *shortlist = &explainer->yield.shortlist;
    if (find_baseline(explainer, drive ? drive->peers : NULL, error) < 0) {
        return -1;
    }
    summarise(explainer);
    wly_shortlist_finish(shortlist, &explainer->worst, &explainer->sample);
    judge(explainer, &explainer->sample);
    judge(explainer, &explainer->worst);
    wly_journeys_keep_first(&explainer->worst, wly_compare_worst_first, SIZE_MAX);
    if (diagnoses_while_fed(explainer)) {
        explainer->engine.plan.baseline = explainer->baseline;
        return 0;
    }
    if (options->diagnose && find_incidents(explainer, drive, error) < 0) {
        return -1;
    }
    look_again(explainer, drive != NULL);
    return 0;
}

static void show_journey(void *context, const struct wly_path *path, const struct wly_tally *tally)
{
    struct whylate_explainer *explainer = context;
    struct wly_builder *builder = &explainer->scan.builder;
    const struct whylate_journey *journey = wly_build_journey(builder, path, false);
    for (size_t i = 0; i < journey->hop_count; i++) {
        const struct wly_hop_tally *hop = tally->hops.items[journey->hops[i].number];
        builder->hops.items[i].number =
            wly_summary_hop_number(&explainer->summary, hop->from, hop->to, hop->occurrence);
    }
    explainer->shown_path = path;
    explainer->shown_tally = tally;
    explainer->engine.options.on_journey(journey, explainer->engine.options.context);
    explainer->shown_path = NULL;
}

const struct whylate_journey *whylate_explainer_keep(struct whylate_explainer *explainer)
{
    if (!explainer->shown_path || !explainer->asked_for) {
        return NULL;
    }
    struct whylate_journey *copy =
        wly_keep_journey(explainer->shown_path, &explainer->scan.builder, explainer->shown_tally);
    judge(explainer, &(struct wly_journeys){{&copy, 1, 1}});
    return *WLY_APPEND(&explainer->chosen.all) = copy;
}

static void begin_fed_scan(struct whylate_explainer *explainer, struct wly_yield *yield,
                           enum wly_tracking tracking, struct wly_window own)
{
    wly_yield_init(yield, &explainer->engine);
    wly_scan_begin(&explainer->scan, &explainer->engine, yield, tracking, own);
    explainer->scan.show = explainer->engine.options.on_journey ? show_journey : NULL;
    explainer->scan.context = explainer;
    explainer->is_fed = true;
}

static const char *copy_if_given(const char *text)
{
    return text ? wly_copy_text(text) : NULL;
}

static struct whylate_explainer *allocate(struct whylate_reader *reader,
                                          const struct whylate_explain_options *options)
{
    struct whylate_explainer *explainer = wly_allocate(1, sizeof *explainer);
    struct wly_engine *engine = &explainer->engine;
    engine->reader = reader;
    if (options) {
        engine->options = *options;
        engine->options.from = copy_if_given(options->from);
        engine->options.to = copy_if_given(options->to);
        engine->options.keep_id = copy_if_given(options->keep_id);
    }
    engine->plan.rules.shape.from = engine->plan.rules.shape.to = WLY_NO_STAGE;
    engine->plan.shown = WLY_ALL_TIME;
    wly_vocabulary_init(&engine->vocabulary, reader);
    explainer->baseline = &explainer->yield.shown;
    return explainer;
}

static int scan(struct whylate_explainer *explainer, const struct wly_drive *drive,
                struct whylate_error *error)
{
    struct wly_engine *engine = &explainer->engine;
    int status = wly_drive_to_the_end(engine, drive, &explainer->yield, error);
    status = status < 0 ? status : wly_beats_find_late(engine, &explainer->yield, error);
    if (status > 0) {
        wly_yield_free(&explainer->yield);
        status = wly_drive_to_the_end(engine, drive, &explainer->yield, error);
    }
    return status;
}

static int analyse(struct whylate_explainer *explainer, const struct wly_drive *drive,
                   struct whylate_error *error)
{
    struct wly_engine *engine = &explainer->engine;
    struct wly_window own = WLY_ALL_TIME;
    if (drive->plan) {
        wly_plan_pack(drive->plan, &engine->plan);
        own = drive->slice < engine->plan.slices.count ? engine->plan.slices.items[drive->slice].own
                                                       : own;
        wly_yield_init(&explainer->yield, engine);
    } else if (wly_plan_from_sample(engine, drive, &explainer->first_ns, error) < 0 ||
               scan(explainer, drive, error) < 0) {
        return -1;
    }
    if (wly_reader_is_seekable(engine->reader)) {
        wly_reader_count_records(engine->reader);
    }
    count_records(explainer);
    if (conclude(explainer, drive, error) < 0) {
        return -1;
    }
    if (engine->options.on_journey) {
        begin_fed_scan(explainer, &explainer->again, WLY_TRACKS_AGAIN, own);
    }
    return 0;
}

static struct whylate_explainer *start(struct whylate_reader *reader,
                                       const struct whylate_explain_options *options,
                                       const struct wly_drive *drive, struct whylate_error *error)
{
    struct whylate_explainer *explainer = allocate(reader, options);
    options = &explainer->engine.options;
    if (whylate_reader_is_live(reader)) {
        explainer->engine.plan.shown = wly_window_of(options, 0);
        begin_fed_scan(explainer, &explainer->yield, WLY_TRACKS_LIVE, WLY_ALL_TIME);
    } else if (analyse(explainer, drive ? drive : &(struct wly_drive){0}, error) < 0) {
        whylate_explainer_free(explainer);
        return NULL;
    }
    return explainer;
}

struct whylate_explainer *wly_explainer_new(struct whylate_reader *reader,
                                            const struct whylate_explain_options *options,
                                            const struct wly_drive *drive,
                                            struct whylate_error *error)
{
    struct whylate_explainer *explainer = start(reader, options, drive, error);
    if (explainer && !whylate_reader_is_live(reader) && whylate_reader_rewind(reader, error) < 0) {
        whylate_explainer_free(explainer);
        return NULL;
    }
    return explainer;
}

struct whylate_explainer *whylate_explainer_new(struct whylate_reader *reader,
                                                const struct whylate_explain_options *options,
                                                struct whylate_error *error)
{
    return wly_explainer_new(reader, options, NULL, error);
}

int whylate_explainer_feed(struct whylate_explainer *explainer, const struct whylate_batch *batch,
                           struct whylate_error *error)
{
    (void)error;
    if (explainer->is_fed && explainer->scan.tracker.tracking == WLY_TRACKS_LIVE) {
        wly_live_feed(explainer, batch);
    } else if (explainer->is_fed) {
        wly_scan_feed(&explainer->scan, batch);
    }
    return 0;
}

int whylate_explainer_finish(struct whylate_explainer *explainer, struct whylate_error *error)
{
    bool is_live = explainer->is_fed && explainer->scan.tracker.tracking == WLY_TRACKS_LIVE;
    if (is_live) {
        wly_live_finish(explainer);
    }
    if (explainer->is_fed) {
        wly_tracker_finish(&explainer->scan.tracker, true);
        explainer->is_fed = false;
    }
    if (diagnoses_while_fed(explainer) && !explainer->asked_for) {
        explainer->engine.plan.baseline = NULL;
        wly_incidents_merge(&explainer->yield.incidents, &explainer->again.incidents);
        wly_incidents_tidy(&explainer->yield.incidents, NULL);
        wly_second_look_ask_of_episodes(&explainer->second_look, &explainer->yield.incidents);
        look_again(explainer, true);
    }
    if (explainer->chosen.all.count && !explainer->chosen.all.items[0]->chain) {
        wly_second_look_ask(&explainer->look_at_chosen, &explainer->chosen);
        explainer->look_at_chosen.first_switch_ns = explainer->yield.first_switch_ns;
        wly_second_look_answer(&explainer->look_at_chosen, &explainer->engine,
                               !explainer->engine.options.without_causes);
    }
    if (!is_live) {
        return 0;
    }
    count_records(explainer);
    return conclude(explainer, NULL, error) < 0 ? -1
                                                : wly_find_given_stages(&explainer->engine, error);
}

struct whylate_explainer *wly_explain(struct whylate_reader *reader,
                                      const struct whylate_explain_options *options,
                                      const struct wly_drive *drive, struct whylate_error *error)
{
    struct whylate_explainer *explainer = start(reader, options, drive, error);
    int status = explainer ? explainer->is_fed : -1;
    if (status > 0 && !whylate_reader_is_live(reader) && whylate_reader_rewind(reader, error) < 0) {
        status = -1;
    }
    struct whylate_batch batch;
    while (status > 0 && (status = whylate_reader_next(reader, &batch, error)) > 0) {
        whylate_explainer_feed(explainer, &batch, error);
    }
    if (status < 0 || whylate_explainer_finish(explainer, error) < 0) {
        whylate_explainer_free(explainer);
        return NULL;
    }
    return explainer;
}

struct whylate_explainer *whylate_explain(struct whylate_reader *reader,
                                          const struct whylate_explain_options *options,
                                          struct whylate_error *error)
{
    return wly_explain(reader, options, NULL, error);
}

struct whylate_explainer *wly_explain_tallies(struct whylate_reader *reader,
                                              struct wly_pack *tallies, struct whylate_error *error)
{
    struct whylate_explainer *explainer = allocate(reader, NULL);
    struct wly_pack first = *tallies;
    WLY_PACK(&first, &explainer->engine.plan.has_ps);
    wly_yield_init(&explainer->yield, &explainer->engine);
    if (find_baseline(explainer, tallies, error) < 0) {
        whylate_explainer_free(explainer);
        return NULL;
    }
    wly_tally_merge(&explainer->yield.shown, &explainer->whole, &explainer->engine,
                    explainer->yield.texts.items[0]);
    summarise(explainer);
    return explainer;
}

const struct whylate_summary *whylate_explainer_summary(struct whylate_explainer *explainer)
{
    if (explainer->is_fed && explainer->scan.tracker.tracking == WLY_TRACKS_LIVE) {
        count_records(explainer);
        find_baseline(explainer, NULL, NULL);
        summarise(explainer);
    }
    return &explainer->summary.public;
}

const struct whylate_journey *whylate_explainer_kept(const struct whylate_explainer *explainer,
                                                     size_t index)
{
    const struct wly_journeys *set = explainer->asked_for;
    return set && index < set->all.count ? set->all.items[index] : NULL;
}

const struct whylate_journey *whylate_explainer_typical(const struct whylate_explainer *explainer)
{
    return explainer->typical;
}

bool whylate_journey_is_late(const struct whylate_explainer *explainer,
                             const struct whylate_journey *journey)
{
    return wly_journey_is_late(explainer->baseline, journey);
}

const char *whylate_cause_name(const struct whylate_explainer *explainer, uint32_t cause)
{
    const struct wly_names *causes = &explainer->engine.vocabulary.causes;
    return cause < causes->texts.count ? causes->texts.items[cause] : NULL;
}

const char *whylate_status_name(enum whylate_status status)
{
    static const char *const names[] = {"complete", "dropped", "incomplete"};
    return (size_t)status < WLY_COUNT_OF(names) ? names[status] : NULL;
}

const char *whylate_journey_flag_name(unsigned bit)
{
    static const char *const names[] = {"lossy",   "skewed",    "ambiguous",
                                        "partial", "reordered", "clamped"};
    return bit < WLY_COUNT_OF(names) ? names[bit] : NULL;
}

void whylate_explainer_free(struct whylate_explainer *explainer)
{
    if (!explainer) {
        return;
    }
    wly_scan_free(&explainer->scan);
    wly_held_records_free(&explainer->live.held);
    wly_map_free(&explainer->live.stages_met);
    free(explainer->findings.all.items);
    wly_names_free(&explainer->findings.texts);
    wly_journeys_free(&explainer->worst);
    wly_second_look_free(&explainer->second_look);
    wly_journeys_free(&explainer->chosen);
    wly_second_look_free(&explainer->look_at_chosen);
    wly_roots_free(&explainer->roots);
    wly_journeys_free(&explainer->sample);
    wly_summary_free(&explainer->summary);
    wly_tally_free(&explainer->whole);
    wly_yield_free(&explainer->yield);
    wly_yield_free(&explainer->late);
    wly_yield_free(&explainer->again);
    wly_plan_free(&explainer->engine.plan);
    wly_vocabulary_free(&explainer->engine.vocabulary);
    free((void *)explainer->engine.options.from);
    free((void *)explainer->engine.options.to);
    free((void *)explainer->engine.options.keep_id);
    free(explainer);
}
