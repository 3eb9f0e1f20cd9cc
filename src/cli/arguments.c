#include "cli/arguments.h"

#include <getopt.h>
#include <stdio.h>

#include "base/names.h"
#include "base/units.h"
#include "cli/attaching.h"
#include "cli/recording.h"
#include "stream/source.h"

#define FIRST_LONG_CODE 256

struct option_list {
    WLY_ARRAY(struct wly_option) options;
};

static const struct wly_option explain_options[] = {
    {"from", "STAGE", "begin journeys here (default: inferred)", 0},
    {"to", "STAGE", "end journeys here (default: inferred)", 0},
    {"no-causes", NULL, "time the hops without working out what filled them", 0},
    {"threads", "N", "analyse on this many threads (default: one for each CPU)", 0},
    {0}};

static const struct wly_option input_options[] = {
    {"window", "DURATION", "how far back-dated records are put in order, such as 5s", 0}, {0}};

static const struct wly_option help_options[] = {{"help", NULL, "show this", 'h'}, {0}};

/* Formats may share a flag, which is listed once. */
static void add_options(struct option_list *list, const struct wly_option *more)
{
    for (; more && more->name; more++) {
        bool is_listed = false;
        for (size_t i = 0; i < list->options.count; i++) {
            is_listed |= strcmp(list->options.items[i].name, more->name) == 0;
        }
        if (!is_listed) {
            *WLY_APPEND(&list->options) = *more;
        }
    }
}

struct wly_option *wly_command_options(const struct wly_command *command)
{
    struct option_list list = {0};
    add_options(&list, command->options);
    add_options(&list, command->runs_program ? wly_attaching_options : NULL);
    add_options(&list, command->runs_program ? wly_recording_options : NULL);
    add_options(&list, command->explains ? explain_options : NULL);
    if (command->reads_input) {
        add_options(&list, input_options);
        add_options(&list, wly_reader_options);
        for (const struct wly_format *const *format = wly_formats; *format; format++) {
            add_options(&list, (*format)->options);
        }
    }
    add_options(&list, help_options);
    *WLY_APPEND(&list.options) = (struct wly_option){0};
    return list.options.items;
}

/* Whether `word` is "--NAME" or "--NAME=VALUE". */
static bool spells(const char *word, const char *name)
{
    size_t length = strcspn(word, "=");
    return length == strlen("--") + strlen(name) && strncmp(word, "--", 2) == 0 &&
           strncmp(word + 2, name, length - 2) == 0;
}

/* Such as "explain, export, plot", or NULL if no command has the flag. The caller frees it. */
static char *commands_with_flag(const char *word)
{
    char *list = NULL;
    for (const struct wly_command *const *command = wly_commands; *command; command++) {
        for (const struct wly_option *option = (*command)->options; option && option->name;
             option++) {
            if (spells(word, option->name)) {
                char *before = list;
                list = wly_format_text("%s%s%s", before ? before : "", before ? ", " : "",
                                       (*command)->name);
                free(before);
            }
        }
    }
    return list;
}

static void complain_of_flag(const struct wly_command *command, const struct wly_option *options,
                             size_t count, const char *word)
{
    const char **names = wly_allocate(count, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        names[i] = options[i].name;
        if (spells(word, names[i])) {
            wly_complain("--%s takes no value; give it alone, or leave it out", names[i]);
            free(names);
            return;
        }
    }
    char *flag = wly_format_text("%.*s", (int)strcspn(word, "="), word);
    char *others = commands_with_flag(word);
    const char *nearest = wly_nearest_name(flag + strspn(flag, "-"), names, count);
    if (others) {
        wly_complain("%s has no flag %s, which is for %s; see `whylate %s --help`", command->name,
                     flag, others, command->name);
    } else if (nearest) {
        wly_complain("%s has no flag %s; did you mean --%s?", command->name, flag, nearest);
    } else {
        wly_complain("%s has no flag %s; see `whylate %s --help`", command->name, flag,
                     command->name);
    }
    free(others);
    free(flag);
    free(names);
}

/* The last value of a flag wins, but whoever repeats one of these expects both to count. */
static bool is_wrongly_repeated(const struct wly_arguments *arguments, const char *name)
{
    return (strcmp(name, "id") == 0 || strcmp(name, "counters") == 0 || strcmp(name, "pid") == 0) &&
           wly_flag(arguments, name);
}

static const struct wly_option *option_of_code(const struct wly_option *options, int code)
{
    if (code >= FIRST_LONG_CODE) {
        return &options[code - FIRST_LONG_CODE];
    }
    while (options->name && options->letter != code) {
        options++;
    }
    return options->name ? options : NULL;
}

/* Checks the flag that getopt_long() has just returned as `code`, and prints what is wrong. */
static bool is_well_given(const struct wly_arguments *arguments, const struct wly_option *options,
                          size_t count, int code, char **argv)
{
    const struct wly_option *option = option_of_code(options, code);
    const char *word = argv[optind - 1];
    if (code == ':') {
        wly_complain("%s needs a value; see `whylate %s --help`", word, argv[0]);
        return false;
    }
    if (!option) {
        /* An unknown letter may be amid others, and optind has then not moved past its word. */
        const char letter[] = {'-', (char)optopt, '\0'};
        bool is_letter = optopt > 0 && optopt < FIRST_LONG_CODE;
        complain_of_flag(arguments->command, options, count, is_letter ? letter : word);
        return false;
    }
    /* getopt takes any prefix of a name, so that --id would pass for --id-column. */
    word = option->value && optarg == word ? argv[optind - 2] : word;
    if (code >= FIRST_LONG_CODE && !spells(word, option->name)) {
        complain_of_flag(arguments->command, options, count, word);
        return false;
    }
    if (is_wrongly_repeated(arguments, option->name)) {
        wly_complain("--%s is given twice, and only one would count; give it once", option->name);
        return false;
    }
    return true;
}

static bool parse_flags(struct wly_arguments *arguments, const struct wly_option *options,
                        size_t count, int argc, char **argv)
{
    struct option *long_options = wly_allocate(count + 1, sizeof *long_options);
    char *letters = wly_allocate(2 * count + 3, 1);
    char *letters_end = stpcpy(letters, arguments->command->runs_program ? "+:" : ":");
    for (size_t i = 0; i < count; i++) {
        long_options[i] =
            (struct option){options[i].name, options[i].value ? required_argument : no_argument,
                            NULL, FIRST_LONG_CODE + (int)i};
        if (options[i].letter) {
            *letters_end++ = options[i].letter;
            letters_end = stpcpy(letters_end, options[i].value ? ":" : "");
        }
    }
    int code;
    while ((code = getopt_long(argc, argv, letters, long_options, NULL)) != -1) {
        const struct wly_option *option = option_of_code(options, code);
        if (!is_well_given(arguments, options, count, code, argv)) {
            break;
        }
        *WLY_APPEND(&arguments->flags) =
            (struct whylate_property){option->name, option->value ? optarg : ""};
    }
    free(letters);
    free(long_options);
    return code == -1;
}

bool wly_parse_arguments(struct wly_arguments *arguments, int argc, char **argv)
{
    struct wly_option *options = wly_command_options(arguments->command);
    size_t count = 0;
    while (options[count].name) {
        count++;
    }
    bool is_good = parse_flags(arguments, options, count, argc, argv);
    free(options);
    arguments->operands = argv + optind;
    arguments->operand_count = (size_t)(argc - optind);
    return is_good;
}

const char *wly_flag(const struct wly_arguments *arguments, const char *name)
{
    for (size_t i = arguments->flags.count; i-- > 0;) {
        if (strcmp(arguments->flags.items[i].key, name) == 0) {
            return arguments->flags.items[i].value;
        }
    }
    return NULL;
}

bool wly_flag_u64(const struct wly_arguments *arguments, const char *name, uint64_t *value)
{
    const char *text = wly_flag(arguments, name);
    if (text && !wly_parse_u64(text, value)) {
        wly_complain("--%s takes a whole number, not '%s'", name, text);
        return false;
    }
    return true;
}

bool wly_flag_duration(const struct wly_arguments *arguments, const char *name, uint64_t *ns)
{
    const char *text = wly_flag(arguments, name);
    if (text && !wly_parse_duration(text, ns)) {
        wly_complain("--%s takes a duration with its unit, such as 250us or 1.5s, not '%s'", name,
                     text);
        return false;
    }
    return true;
}
