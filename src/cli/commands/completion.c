/* Shell completion, from the tables that parsing and --help use. */
#include <stdio.h>

#include "base/manual.h"
#include "cli/command.h"

static void print_bash(void)
{
    fputs("_whylate() {\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
          "    if [[ $COMP_CWORD == 1 || ${COMP_WORDS[1]} == help ]]; then\n"
          "        choices='--help --version help",
          stdout);
    for (const struct wly_command *const *command = wly_commands; *command; command++) {
        printf(" %s", (*command)->name);
    }
    puts("'\n"
         "    elif [[ $word == -* && \" ${COMP_WORDS[*]:0:$COMP_CWORD} \" != *' -- '* ]]; then\n"
         "        case ${COMP_WORDS[1]} in");
    for (const struct wly_command *const *command = wly_commands; *command; command++) {
        printf("        %s) choices='", (*command)->name);
        struct wly_option *options = wly_command_options(*command);
        for (const struct wly_option *option = options; option->name; option++) {
            printf("%s--%s", option == options ? "" : " ", option->name);
        }
        free(options);
        puts("' ;;");
    }
    puts("        esac\n"
         "    fi\n"
         "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n"
         "}\n"
         "complete -o default -F _whylate whylate");
}

static void print_fish(void)
{
    for (const struct wly_command *const *command = wly_commands; *command; command++) {
        printf("complete -c whylate -f -n __fish_use_subcommand -a %s", (*command)->name);
        wly_print_fish_description((*command)->summary);
        struct wly_option *options = wly_command_options(*command);
        for (const struct wly_option *option = options; option->name; option++) {
            printf("complete -c whylate -n '__fish_seen_subcommand_from %s'", (*command)->name);
            wly_print_fish_option(option);
        }
        free(options);
    }
}

static int run(const struct wly_arguments *arguments)
{
    const char *shell = arguments->operand_count == 1 ? arguments->operands[0] : "";
    if (!wly_print_completion(shell, print_bash, print_fish)) {
        return wly_complain("completion takes the name of a shell: bash, zsh or fish");
    }
    return WLY_EXIT_DONE;
}

const struct wly_command wly_command_completion = {
    .name = "completion",
    .summary = "Print the script that completes commands and flags in a shell",
    .operands = "bash|zsh|fish",
    .examples = "source <(whylate completion bash)\n"
                "whylate completion fish | source\n",
    .run = run,
};
