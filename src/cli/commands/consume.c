/* whylate consume: several consumers, built in or loaded, in one pass.
 *
 * A flag belongs to the consumer named before it. Flags before the first consumer go to all. */
#include <whylate/export.h>

#include "base/error.h"
#include "base/names.h"
#include "base/output.h"
#include "cli/consuming.h"
#include "export/exporter.h"

static int add_plugin(struct whylate_pass *pass, const struct wly_arguments *arguments,
                      const char *path)
{
    struct whylate_error error;
    if (whylate_pass_load(pass, path, wly_flag(arguments, "argument"), &error) < 0) {
        return wly_complain("%s", error.message);
    }
    return wly_add_selection(pass, arguments);
}

static bool is_selection(const char *flag)
{
    return strcmp(flag, "events") == 0 || strcmp(flag, "streams") == 0 ||
           strcmp(flag, "where") == 0;
}

/* As for `whylate export`, such a flag is on by being there, so "=false" would turn it on. */
static bool takes_no_value(const char *setting)
{
    for (const struct wly_option *option = wly_export_options; option->name; option++) {
        if (strcmp(option->name, setting) == 0) {
            return !option->value;
        }
    }
    return strcmp(setting, "no-causes") == 0;
}

static int check_setting(const struct wly_exporter *exporter,
                         const struct whylate_property *setting, const char *path,
                         struct whylate_error *error)
{
    if (!wly_exporter_takes(exporter, setting->key)) {
        return wly_fail(error, "%s: the format %s has no setting '%s'; it has: %s", path,
                        exporter->name, setting->key, exporter->flags);
    }
    if (takes_no_value(setting->key) && *setting->value) {
        return wly_fail(error, "%s: %s takes no value; give --set %s, or leave it out", path,
                        setting->key, setting->key);
    }
    return 0;
}

static int add_export(struct whylate_pass *pass, const struct wly_arguments *arguments,
                      const char *path)
{
    struct wly_names keys = {0};
    WLY_ARRAY(struct whylate_property) settings = {0};
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        if (strcmp(flag->key, "set") == 0) {
            size_t length = strcspn(flag->value, "=");
            uint32_t key = wly_names_add_bytes(&keys, flag->value, length);
            const char *value = flag->value + length + (flag->value[length] == '=');
            *WLY_APPEND(&settings) = (struct whylate_property){keys.texts.items[key], value};
        } else if (is_selection(flag->key)) {
            *WLY_APPEND(&settings) = *flag;
        }
    }
    struct whylate_export_options options = {.settings = settings.items,
                                             .setting_count = settings.count};
    const char *format = wly_flag(arguments, "format");
    struct whylate_error error;
    const struct wly_exporter *exporter = wly_exporter_find(format, path, &error);
    int status = exporter ? 0 : -1;
    for (size_t i = 0; status == 0 && i < settings.count; i++) {
        status = check_setting(exporter, &settings.items[i], path, &error);
    }
    status = status < 0 ? wly_complain("%s", error.message)
                        : wly_add_export(pass, arguments, format, path, &options);
    free(settings.items);
    wly_names_free(&keys);
    return status;
}

static const struct kind {
    const char *flag;
    const char *own_flags[5]; /* those that not every kind takes */
    wly_add_consumer *add;
} kinds[] = {{"plugin", {"argument"}, add_plugin},
             {"stats", {"declare", "period", "reset", "format"}, wly_add_statistics},
             {"text", {"line", "limit"}, wly_add_text},
             {"export", {"format", "set"}, add_export}};

static const struct kind *kind_named(const char *flag)
{
    for (size_t i = 0; i < WLY_COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].flag, flag) == 0) {
            return &kinds[i];
        }
    }
    return NULL;
}

static bool owns(const struct kind *kind, const char *flag)
{
    for (const char *const *own = kind->own_flags; *own; own++) {
        if (strcmp(*own, flag) == 0) {
            return true;
        }
    }
    return false;
}

static int check_place(const struct kind *kind, const char *flag)
{
    for (size_t i = 0; i < WLY_COUNT_OF(kinds); i++) {
        if (owns(&kinds[i], flag) && !owns(kind, flag)) {
            return wly_complain("--%s follows --%s, which does not take it; put it after --%s",
                                flag, kind->flag, kinds[i].flag);
        }
    }
    return WLY_EXIT_DONE;
}

/* A flag before the first consumer must be of use to one of them. */
static int check_shared(const struct wly_arguments *arguments, const char *flag)
{
    const struct kind *absent_owner = NULL;
    for (const struct kind *kind = kinds; kind < kinds + WLY_COUNT_OF(kinds); kind++) {
        if (owns(kind, flag) && wly_flag(arguments, kind->flag)) {
            return WLY_EXIT_DONE;
        }
        absent_owner = owns(kind, flag) ? kind : absent_owner;
    }
    return absent_owner ? wly_complain("--%s is for --%s; add that, or leave it out", flag,
                                       absent_owner->flag)
                        : WLY_EXIT_DONE;
}

/* `shared` flags come before the first consumer, and this one is flag number `at`. */
static int add_one(struct whylate_pass *pass, const struct wly_arguments *arguments, size_t shared,
                   size_t at)
{
    const struct whylate_property *flags = arguments->flags.items;
    const struct kind *kind = kind_named(flags[at].key);
    struct wly_arguments own = {.command = arguments->command,
                                .operands = arguments->operands,
                                .operand_count = arguments->operand_count};
    int status = WLY_EXIT_DONE;
    for (size_t i = 0; i < shared; i++) {
        *WLY_APPEND(&own.flags) = flags[i];
    }
    for (size_t i = at + 1; !status && i < arguments->flags.count && !kind_named(flags[i].key);
         i++) {
        status = check_place(kind, flags[i].key);
        *WLY_APPEND(&own.flags) = flags[i];
    }
    for (size_t i = shared; !status && kind->add != add_plugin && i < at; i++) {
        if (kind_named(flags[i].key) && wly_output_is_same(flags[i].value, flags[at].value)) {
            status = wly_complain("two consumers write to %s; give each a path of its own",
                                  flags[at].value);
        }
    }
    status = status ? status : kind->add(pass, &own, flags[at].value);
    free(own.flags.items);
    return status;
}

static int add_all(struct whylate_pass *pass, const struct wly_arguments *arguments,
                   const char *unused_path)
{
    (void)unused_path;
    size_t shared = 0;
    while (shared < arguments->flags.count && !kind_named(arguments->flags.items[shared].key)) {
        shared++;
    }
    if (shared == arguments->flags.count) {
        return wly_complain("consume needs a consumer: --plugin, --stats, --text or --export");
    }
    int status = WLY_EXIT_DONE;
    for (size_t i = 0; status == WLY_EXIT_DONE && i < shared; i++) {
        status = check_shared(arguments, arguments->flags.items[i].key);
    }
    for (size_t i = shared; status == WLY_EXIT_DONE && i < arguments->flags.count; i++) {
        if (kind_named(arguments->flags.items[i].key)) {
            status = add_one(pass, arguments, shared, i);
        }
    }
    return status;
}

static int run(const struct wly_arguments *arguments)
{
    return wly_run_consumers(arguments, WLY_SEVERAL_CONSUMERS, add_all);
}

const struct wly_command wly_command_consume = {
    .name = "consume",
    .summary = "Run several consumers, built in or your own, in one pass",
    .operands = "INPUT...",
    .examples = "whylate consume run --plugin busiest_set.so --argument l2.miss\n"
                "whylate consume run --stats stats.txt --declare cache.yaml \\\n"
                "    --text - --events l1.miss --export hops.parquet --set table=hops\n",
    .options =
        (const struct wly_option[]){
            {"plugin", "FILE", "load a consumer; the flags after a consumer are its own", 0},
            {"argument", "TEXT", "for the plug-in", 0},
            {"stats", "PATH", "write statistics, as `whylate stats` does", 0},
            WLY_STATISTICS_OPTIONS,
            {"text", "PATH", "write lines, as `whylate print` does; - is standard output", 0},
            WLY_TEXT_OPTIONS,
            {"export", "PATH", "write a table or a trace, as `whylate export` does", 0},
            {"set", "FLAG=VALUE", "a flag of `whylate export`, such as table=hops", 0},
            {"format", "FORMAT", "of statistics or an export (default: by the file's ending)", 0},
            WLY_SELECTION_OPTIONS,
            WLY_FOLLOW_OPTION,
            {0}},
    .reads_input = true,
    .run = run,
};
