#include "present/draw/settings.h"

#include <inttypes.h>

#include "analysis/options.h"
#include "base/error.h"
#include "base/units.h"

#define DEFAULT_WIDTH 760
#define MIN_WIDTH 480
#define MAX_WIDTH 4000
#define DEFAULT_WORST 10
#define MAX_WORST 100
#define DEFAULT_HOPS 30
#define MAX_HOPS 200

static int parse_number(const struct whylate_property *setting, uint64_t least, uint64_t most,
                        uint64_t *number, struct whylate_error *error)
{
    if (!wly_parse_u64(setting->value, number) || *number < least || *number > most) {
        return wly_fail(error, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                        setting->key, least, most, setting->value);
    }
    return 0;
}

static int parse_ue(struct wly_draw_settings *settings, const char *text,
                    struct whylate_error *error)
{
    char *copy = wly_copy_text(text);
    char *colon = strchr(copy, ':');
    uint64_t env = 0;
    uint64_t ue = 0;
    if (colon) {
        *colon = '\0';
    }
    bool is_valid = (!colon || wly_parse_u64(copy, &env)) &&
                    wly_parse_u64(colon ? colon + 1 : copy, &ue) && (env | ue) <= INT32_MAX;
    settings->env = colon ? (int64_t)env : -1;
    settings->ue = (int64_t)ue;
    free(copy);
    return is_valid ? 0 : wly_fail(error, "--ue takes UE or ENV:UE, such as 0:3, not '%s'", text);
}

static int parse_theme(struct wly_draw_settings *settings, const char *text,
                       struct whylate_error *error)
{
    static const char *const names[] = {"light", "dark", "auto"};
    for (size_t i = 0; i < WLY_COUNT_OF(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            settings->theme = (enum wly_theme)i;
            settings->has_theme = true;
            return 0;
        }
    }
    return wly_fail(error, "--theme takes light, dark or auto, not '%s'", text);
}

static int parse_radio_setting(struct wly_draw_settings *settings,
                               const struct whylate_property *setting, struct whylate_error *error)
{
    if (strcmp(setting->key, "ue") == 0) {
        return parse_ue(settings, setting->value, error);
    }
    if (strcmp(setting->key, "run") == 0) {
        return parse_number(setting, 0, INT32_MAX, (uint64_t *)&settings->run, error);
    }
    if (strcmp(setting->key, "direction") == 0) {
        settings->direction = strcasecmp(setting->value, "dl") == 0;
        if (!settings->direction && strcasecmp(setting->value, "ul") != 0) {
            return wly_fail(error, "--direction takes ul or dl, not '%s'", setting->value);
        }
    }
    return 0;
}

static int parse_setting(struct wly_draw_settings *settings, const struct whylate_property *setting,
                         struct whylate_error *error)
{
    const char *key = setting->key;
    if (strcmp(key, "no-title") == 0) {
        settings->is_untitled = true;
    } else if (strcmp(key, "command") == 0) {
        settings->command = setting->value;
    } else if (strcmp(key, "worst") == 0) {
        return parse_number(setting, 1, MAX_WORST, &settings->worst, error);
    } else if (strcmp(key, "hops") == 0) {
        return parse_number(setting, 1, MAX_HOPS, &settings->hops, error);
    } else if (strcmp(key, "width") == 0) {
        return parse_number(setting, MIN_WIDTH, MAX_WIDTH, &settings->width, error);
    } else if (strcmp(key, "theme") == 0) {
        return parse_theme(settings, setting->value, error);
    }
    return parse_radio_setting(settings, setting, error);
}

int wly_draw_settings_parse(struct wly_draw_settings *settings,
                            const struct whylate_draw_options *options, struct whylate_error *error)
{
    *settings = (struct wly_draw_settings){.worst = DEFAULT_WORST,
                                           .hops = DEFAULT_HOPS,
                                           .width = DEFAULT_WIDTH,
                                           .env = -1,
                                           .ue = -1,
                                           .direction = -1,
                                           .run = -1};
    for (size_t i = 0; options && i < options->setting_count; i++) {
        if (parse_setting(settings, &options->settings[i], error) < 0) {
            return -1;
        }
    }
    struct whylate_explain_options *explain = &settings->explain;
    if (options &&
        wly_explain_options_parse(explain, options->settings, options->setting_count, error) < 0) {
        return -1;
    }
    if ((explain->since_ns && !explain->since_is_relative) ||
        (explain->until_ns && !explain->until_is_relative)) {
        return wly_fail(error, "--since and --until take a duration such as 250us or 1.5s here");
    }
    settings->has_id = explain->keep_id != NULL;
    settings->has_window = explain->since_ns || explain->until_ns;
    settings->since_ns = explain->since_ns;
    settings->until_ns = explain->until_ns ? explain->until_ns : UINT64_MAX;
    settings->explain.diagnose = true;
    settings->explain.keep_worst = settings->has_id ? 0 : settings->worst;
    return 0;
}
