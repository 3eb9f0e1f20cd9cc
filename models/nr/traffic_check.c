/* Checks that each traffic model has the keys of its kind, and no others. */
#include "config.h"

#include "base/error.h"
#include "base/memory.h"

#include <math.h>
#include <stdio.h>

#define MAX_FRAMES_PER_SECOND 1e5
#define LEAST_ON_SECONDS 1e-4

/* Sets of kinds. */
enum {
    PERIODIC = 1 << NR_PERIODIC,
    POISSON = 1 << NR_POISSON,
    BURSTY = 1 << NR_BURSTY,
    VIDEO = 1 << NR_VIDEO,
    EVENT = 1 << NR_EVENT
};

static const char *const kind_names[] = {"periodic", "poisson", "bursty", "video", "event"};

static int check_keys(const struct nr_traffic_config *model, const char *title,
                      struct whylate_error *error)
{
    bool is_gated = !isnan(model->on_ms) || !isnan(model->off_ms);
    const struct {
        const char *name;
        bool is_given;
        int needed_by, used_by;
    } keys[] = {
        {"period_ms", !isnan(model->period_ms), PERIODIC, PERIODIC},
        {"rate_hz", !isnan(model->rate_hz), POISSON | BURSTY, POISSON | BURSTY},
        {"on_ms", !isnan(model->on_ms), is_gated ? PERIODIC : 0, PERIODIC},
        {"off_ms", !isnan(model->off_ms), is_gated ? PERIODIC : 0, PERIODIC},
        {"on_off", model->on_off.count > 0, 0, BURSTY},
        {"burst_size", model->burst_size != NR_UNSET, 0, BURSTY},
        {"fps", !isnan(model->fps), VIDEO, VIDEO},
        {"mean_frame_bytes", !isnan(model->mean_frame_bytes), model->gop.count ? 0 : VIDEO, VIDEO},
        {"gop", model->gop.count > 0, 0, VIDEO},
        {"bytes", model->bytes != NR_UNSET, 0, ~VIDEO},
        {"phase", model->phase != NR_UNSET, 0, PERIODIC | VIDEO},
        {"jitter_ms", model->jitter_ms > 0, 0, PERIODIC | VIDEO | POISSON},
        {"offset_ms", !isnan(model->offset_ms), 0, ~EVENT},
        {"trigger", model->trigger != NULL, 0, EVENT},
    };
    if (model->model == NR_BURSTY && is_gated) {
        return wly_fail(error,
                        "%s is bursty, which takes rate_hz, burst_size and on_off in seconds; "
                        "for a frame every period_ms during on_ms, make its model periodic",
                        title);
    }
    int kind = 1 << model->model;
    for (size_t i = 0; i < WLY_COUNT_OF(keys); i++) {
        if (keys[i].is_given ? !(keys[i].used_by & kind) : keys[i].needed_by & kind) {
            return wly_fail(error, "%s is %s and %s %s; %s it", title, kind_names[model->model],
                            keys[i].is_given ? "does not use" : "needs", keys[i].name,
                            keys[i].is_given ? "remove" : "add");
        }
    }
    return 0;
}

static int check_values(const struct nr_traffic_config *model, const char *title,
                        struct whylate_error *error)
{
    if (model->gop.count != 0 && model->gop.count != 3) {
        return wly_fail(error,
                        "%s needs three values in gop: the bytes of an I frame, those of a P "
                        "frame, and the frames in a group",
                        title);
    }
    if (model->on_off.count != 0 &&
        (model->on_off.count != 2 || model->on_off.values[0] < LEAST_ON_SECONDS)) {
        return wly_fail(error,
                        "%s needs the mean seconds on and off in on_off, such as [1, 4], the "
                        "first at least %g",
                        title, LEAST_ON_SECONDS);
    }
    if (model->rate_hz * model->burst_size > MAX_FRAMES_PER_SECOND) {
        return wly_fail(error,
                        "%s makes more than 100,000 frames a second; lower rate_hz or "
                        "burst_size",
                        title);
    }
    return 0;
}

static int check_robots(const struct whylate_nr_scenario *scenario,
                        const struct nr_traffic_config *model, const char *title,
                        struct whylate_error *error)
{
    if (!(model->dir == WHYLATE_NR_UL ? scenario->ul : scenario->dl)) {
        const char *name = model->dir == WHYLATE_NR_UL ? "ul" : "dl";
        return wly_fail(error, "%s has dir %s, which is off; set %s to true", title, name, name);
    }
    for (int i = 0; i < model->ues.count; i++) {
        if (model->ues.values[i] >= scenario->ues) {
            return wly_fail(error, "%s names UE %g, but ues is %d; count from 0", title,
                            model->ues.values[i], scenario->ues);
        }
    }
    return 0;
}

static int check_background(const struct nr_traffic_config *model, bool is_uplink,
                            const char *title, struct whylate_error *error)
{
    if (model->model == NR_EVENT || model->ues.count > 0) {
        return wly_fail(error, "%s serves all background UEs, and nothing triggers it; %s", title,
                        model->ues.count > 0 ? "remove ues" : "choose another model");
    }
    if (is_uplink && model->dir == WHYLATE_NR_DL) {
        return wly_fail(error, "%s has dir dl; move it to background.dl_traffic", title);
    }
    return 0;
}

static int check_list(const struct whylate_nr_scenario *scenario,
                      const struct nr_traffic_list *traffic, const char *key,
                      struct whylate_error *error)
{
    for (int i = 0; i < traffic->count; i++) {
        const struct nr_traffic_config *model = &traffic->each[i];
        char title[64];
        snprintf(title, sizeof title, "%s model %d", key, i + 1);
        if (check_keys(model, title, error) < 0 || check_values(model, title, error) < 0 ||
            (traffic == &scenario->traffic
                 ? check_robots(scenario, model, title, error)
                 : check_background(model, traffic == &scenario->background.traffic, title,
                                    error)) < 0) {
            return -1;
        }
    }
    return 0;
}

int wly_nr_traffic_check(const struct whylate_nr_scenario *scenario, struct whylate_error *error)
{
    if (scenario->msg_sizes.count == 0) {
        return wly_fail(error, "msg_sizes is empty; give at least one size");
    }
    if (scenario->background_kbps * 1000 / 8 / scenario->background_bytes > MAX_FRAMES_PER_SECOND) {
        return wly_fail(
            error,
            "background_kbps makes more than 100,000 frames a second; raise background_bytes");
    }
    const struct nr_background_config *background = &scenario->background;
    bool fails = check_list(scenario, &scenario->traffic, "traffic", error) < 0 ||
                 check_list(scenario, &background->traffic, "background.traffic", error) < 0 ||
                 check_list(scenario, &background->dl_traffic, "background.dl_traffic", error) < 0;
    return fails ? -1 : 0;
}
