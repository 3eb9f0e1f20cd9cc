/* Value change dumps (IEEE 1364). A message is a transfer on a valid/ready channel, or a request
 * with its response. waveform.h shows the steps. */
#include <stdio.h>

#include "base/error.h"
#include "import/vcd/doubt.h"
#include "import/vcd/sampler.h"

struct vcd {
    struct wly_waveform waveform;
    struct wly_vcd_sampler *sampler;
};

/* An FST begins with a header block of 329 bytes, or is wrapped whole in a block of gzip. */
static bool is_fst(const char *path)
{
    static const unsigned char header[] = {0, 0, 0, 0, 0, 0, 0, 0x01, 0x49};
    unsigned char head[19] = {1};
    FILE *file = fopen(path, "rbe");
    const bool is_read = file && fread(head, sizeof head, 1, file) == 1;
    if (file) {
        fclose(file);
    }
    return is_read && (memcmp(head, header, sizeof header) == 0 ||
                       (head[0] == 0xFE && head[1] == 0 && head[17] == 0x1F && head[18] == 0x8B));
}

static enum wly_match recognise_vcd(const struct wly_glimpse *glimpse)
{
    static const char *const keywords[] = {"$date",  "$version", "$timescale",
                                           "$scope", "$comment", "$var"};
    const char *start = glimpse->head + strspn(glimpse->head, " \t\n");
    for (size_t i = 0; i < WLY_COUNT_OF(keywords); i++) {
        const size_t length = strlen(keywords[i]);
        if (strncasecmp(start, keywords[i], length) == 0 && wly_is_vcd_space(start[length])) {
            return WLY_CERTAIN;
        }
    }
    const bool has_banner =
        strstr(glimpse->head, "\n$timescale") && strstr(glimpse->head, "\n$var ");
    return has_banner || (!glimpse->is_directory && is_fst(glimpse->path)) ? WLY_CERTAIN
                                                                           : WLY_NO_MATCH;
}

static int choose_signals(struct wly_waveform *waveform, struct whylate_error *error)
{
    const char *pairing = wly_source_setting(waveform->source, "signals");
    const int finds = pairing ? wly_vcd_load_pairing(waveform, pairing, error) : 1;
    if (finds < 0 || (finds && wly_vcd_find_pairs(waveform, error) < 0)) {
        return -1;
    }
    if (waveform->pairs.count == 0) {
        return wly_fail(error,
                        "%s: no signals are named as a pair, like out_valid and out_ready; pair "
                        "them with --signals FILE.yaml, which holds "
                        "channels: {out: {valid: tb.req, ready: tb.gnt}}",
                        wly_source_path(waveform->source));
    }
    wly_vcd_find_clocks(waveform);
    return 0;
}

static int read_file(struct wly_waveform *waveform, struct whylate_error *error)
{
    const char *path = wly_source_path(waveform->source);
    struct wly_tokens tokens = {.text = wly_text_open(path, error), .path = path, .error = error};
    const bool is_read =
        tokens.text && wly_vcd_read_header(&waveform->design, &tokens) == 0 &&
        choose_signals(waveform, error) == 0 &&
        wly_vcd_scan(&waveform->changes, &waveform->design, &tokens, waveform->source) == 0;
    wly_text_close(tokens.text);
    free(tokens.buffer.items);
    return is_read ? 0 : -1;
}

static int check_times(struct wly_waveform *waveform, struct whylate_error *error)
{
    struct wly_vcd_design *design = &waveform->design;
    if (!design->step_den) {
        wly_vcd_doubt(
            waveform->source, "unknown_unit", WHYLATE_SEVERITY_FATAL,
            wly_copy_text(
                "It has no $timescale, so a time step is shown as 1 ns; only cycles are right"),
            "Add one to its header");
        design->step_num = 1;
        design->step_den = 1000000000;
    }
    /* With room for the edge after the last. */
    const unsigned __int128 steps =
        ((unsigned __int128)waveform->changes.time + 1) * 2 * design->step_num;
    if (steps > UINT64_MAX || steps * 1000000000 / design->step_den > UINT64_MAX) {
        return wly_fail(error, "%s: its times pass 63 bits; check its $timescale",
                        wly_source_path(waveform->source));
    }
    return 0;
}

static void close_vcd(void *state)
{
    struct vcd *vcd = state;
    struct wly_waveform *waveform = &vcd->waveform;
    wly_vcd_sampler_free(vcd->sampler);
    for (size_t i = 0; i < waveform->channels.count; i++) {
        free(waveform->channels.items[i].pairs.items);
        free(waveform->channels.items[i].onward.items);
    }
    free(waveform->channels.items);
    free(waveform->pairs.items);
    free(waveform->clock_variables.items);
    free(waveform->clocks.items);
    wly_names_free(&waveform->texts);
    wly_vcd_changes_free(&waveform->changes);
    wly_vcd_design_free(&waveform->design);
    free(vcd);
}

static void *open_vcd(struct wly_source *source, struct whylate_error *error)
{
    const char *path = wly_source_path(source);
    if (is_fst(path)) {
        wly_error_set(error,
                      "%s: this is an FST waveform; convert it on the way in, with GTKWave's "
                      "fst2vcd: fst2vcd %s | whylate explain -",
                      path, path);
        return NULL;
    }
    struct vcd *vcd = wly_allocate(1, sizeof *vcd);
    struct wly_waveform *waveform = &vcd->waveform;
    waveform->source = source;
    waveform->changes.file = -1;
    if (read_file(waveform, error) < 0 || check_times(waveform, error) < 0 ||
        wly_vcd_make_channels(waveform, error) < 0 || wly_vcd_assign_clocks(waveform, error) < 0) {
        close_vcd(vcd);
        return NULL;
    }
    wly_vcd_assign_units(waveform);
    vcd->sampler = wly_vcd_sampler_new(waveform);
    return vcd;
}

static int read_vcd(void *state, struct whylate_error *error)
{
    return wly_vcd_sampler_read(((struct vcd *)state)->sampler, error);
}

static int rewind_vcd(void *state, struct whylate_error *error)
{
    (void)error;
    wly_vcd_sampler_rewind(((struct vcd *)state)->sampler);
    return 0;
}

static const struct wly_option options[] = {
    {"signals", "FILE", "VCD: a YAML file that pairs valid and ready where their names do not", 0},
    {0},
};

const struct wly_format wly_format_vcd = {
    .name = "vcd",
    .description = "a waveform with valid/ready handshakes",
    .options = options,
    .recognise = recognise_vcd,
    .open = open_vcd,
    .read = read_vcd,
    .rewind = rewind_vcd,
    .close = close_vcd,
};
