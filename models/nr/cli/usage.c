/* What whylate-nr says of itself. */
#include "usage.h"

#include "base/manual.h"
#include "base/memory.h"
#include "base/output.h"

#include <whylate/nr.h>

#include <string.h>

const struct wly_option usage_options[FLAGS + 1] = {
    [FLAG_SET] = {"set", "KEY=VALUE", "set a key of the scenario; may be repeated", 0},
    [FLAG_PRESET] = {"preset", "NAME",
                     "start from lena_match_v2, srsran_like, oai_like, multicell...", 0},
    [FLAG_SNR] = {"snr-db", "A,B,...", "one UE for each uplink SNR", 0},
    [FLAG_MESSAGE_BYTES] =
        {"message-bytes", "N",
         "what each UE sends every step (default: 4000, unless there is traffic)", 0},
    [FLAG_STEPS] = {"steps", "N", "control steps to run (default: 10)", 0},
    [FLAG_ENVS] = {"envs", "N", "independent copies of the network (default: 1)", 0},
    [FLAG_SEED] = {"seed", "N", "of the random streams (default: 0)", 0},
    [FLAG_THREADS] = {"threads", "N", "that step the envs (default: as many as help)", 0},
    [FLAG_TRACE] = {"trace", "CAPTURE", "save the slot trace as a capture", 0},
    [FLAG_TABLES] = {"tables", "STEM", "save it as STEM.csv, STEM.samples.csv and so on", 0},
    [FLAG_FORMAT] = {"format", "csv|parquet", "of the tables (default: csv)", 0},
    [FLAG_TRACE_UES] = {"trace-ues", "ENV:UE,..",
                        "whom to trace; either number may be `all` (default: 0:all)", 0},
    [FLAG_FROM] = {"from", "INPUT", "make --tables from an earlier trace, without running", 0},
    [FLAG_SHOW] = {"show", NULL, "print every key of the scenario as YAML, without running", 0},
    [FLAG_JSON] = {"json", NULL, "print the result as JSON", 0},
    [FLAG_MANUAL] = {"manual", "DIRECTORY", "write the manual page there", 0},
    [FLAG_COMPLETION] = {"completion", "SHELL", "print the completion for bash, zsh or fish", 0},
    [FLAG_VERSION] = {"version", NULL, "print the version", 0},
    [FLAG_HELP] = {"help", NULL, "print this help", 'h'},
};

static const char purpose[] =
    "Simulates a 5G NR MAC slot by slot, and traces why each frame took as long as it did.";

static const char examples[] =
    "  whylate-nr --set control_step_ms=20 --snr-db 5,12,15,18 --message-bytes 2500 --trace run\n"
    "  whylate explain run --id 0\n";

void usage_print_help(void)
{
    printf("Usage: whylate-nr [SCENARIO.yaml] [FLAGS]\n\n%s\n\nFlags:\n", purpose);
    for (const struct wly_option *option = usage_options; option->name != NULL; option++) {
        int width = option->letter != 0 ? printf("  -%c, ", option->letter) : printf("  ");
        width += printf("--%s %s", option->name, option->value != NULL ? option->value : "");
        printf("%*s%s\n", 24 - width, "", option->help);
    }
    printf("\nExamples:\n%s", examples);
}

static void put_page(FILE *file)
{
    wly_manual_head(file, "whylate-nr", WHYLATE_VERSION, "simulate and trace a 5G NR MAC");
    fputs(".SH SYNOPSIS\n\\fBwhylate\\-nr\\fR [\\fISCENARIO.yaml\\fR] [\\fIFLAGS\\fR]\n", file);
    wly_manual_line(file, ".SH DESCRIPTION\n", purpose, "\n");
    wly_manual_line(
        file, "", "A scenario is a YAML map of the keys that --show prints, and flags override it.",
        "\n.SH OPTIONS\n");
    wly_manual_options(file, usage_options);
    wly_manual_examples(file, examples);
    fputs(".SH EXIT STATUS\n0 when done, 2 for bad usage or input, and 128 plus the signal's "
          "number after an interrupt.\n"
          ".SH SEE ALSO\n\\fBwhylate\\fR(1), \\fBwhylate\\-explain\\fR(1)\n",
          file);
}

int usage_write_manual(const char *directory, struct whylate_error *error)
{
    char *path = wly_format_text("%s/whylate-nr.1", directory);
    struct wly_output *output =
        wly_make_directories(directory, error) == 0 ? wly_output_open(path, error) : NULL;
    free(path);
    if (output == NULL) {
        return -1;
    }
    put_page(wly_output_file(output));
    return wly_output_commit(output, error);
}

static void print_keys(void)
{
    for (size_t i = 0; whylate_nr_scenario_key(i) != NULL; i++) {
        printf(" %s", whylate_nr_scenario_key(i));
    }
}

static void print_bash(void)
{
    fputs("_whylate_nr() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
          "    if [[ ${COMP_WORDS[COMP_CWORD-1]} == --set ]]; then\n"
          "        choices='",
          stdout);
    print_keys();
    fputs("'\n"
          "    elif [[ $word == -* ]]; then\n"
          "        choices='",
          stdout);
    for (const struct wly_option *option = usage_options; option->name != NULL; option++) {
        printf(" --%s", option->name);
    }
    puts("'\n"
         "    fi\n"
         "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n"
         "}\n"
         "complete -o default -F _whylate_nr whylate-nr");
}

static void print_fish(void)
{
    for (const struct wly_option *option = usage_options; option->name != NULL; option++) {
        fputs("complete -c whylate-nr", stdout);
        if (option == &usage_options[FLAG_SET]) {
            fputs(" -f -a '", stdout);
            print_keys();
            fputs("'", stdout);
        }
        wly_print_fish_option(option);
    }
}

int usage_print_completion(const char *shell, struct whylate_error *error)
{
    if (!wly_print_completion(shell, print_bash, print_fish)) {
        return wly_fail(error, "--completion cannot be %s; use bash, zsh or fish", shell);
    }
    return 0;
}
