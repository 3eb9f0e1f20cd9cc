/* The parts of manual pages and of completion that all programs share. */
#include "base/manual.h"

#include <ctype.h>
#include <string.h>

/* As roff text, in which a hyphen can be pasted into a shell. */
static void put_text(FILE *file, const char *text, size_t length)
{
    fputs("\\&", file);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '-') {
            fputs("\\-", file);
        } else if (strchr("\\'`^~", text[i])) {
            fprintf(file, "\\[u%04X]", (unsigned)text[i]);
        } else {
            fputc(text[i], file);
        }
    }
}

void wly_manual_line(FILE *file, const char *before, const char *text, const char *after)
{
    fputs(before, file);
    put_text(file, text, strlen(text));
    fputs(after, file);
}

void wly_manual_head(FILE *file, const char *page, const char *version, const char *summary)
{
    fputs(".TH ", file);
    for (const char *letter = page; *letter; letter++) {
        fputc(toupper((unsigned char)*letter), file);
    }
    fprintf(file, " 1 \"\" \"whylate %s\"\n.nh\n.ad l\n.SH NAME\n", version);
    fprintf(file, "%s \\- %s\n", page, summary);
}

void wly_manual_examples(FILE *file, const char *lines)
{
    fputs(".SH EXAMPLES\n", file);
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        put_text(file, lines, length);
        fputs("\n.br\n", file);
        lines += length + (lines[length] == '\n');
    }
}

void wly_manual_options(FILE *file, const struct wly_option *options)
{
    for (const struct wly_option *option = options; option->name; option++) {
        fputs(".TP\n", file);
        if (option->letter) {
            fprintf(file, "\\fB\\-%c\\fR, ", option->letter);
        }
        wly_manual_line(file, "\\fB\\-\\-", option->name, "\\fR");
        wly_manual_line(file, " \\fI", option->value ? option->value : "", "\\fR\n");
        wly_manual_line(file, "", option->help, "\n");
    }
}

void wly_print_fish_description(const char *text)
{
    fputs(" -d '", stdout);
    for (; *text; text++) {
        printf("%s%c", *text == '\'' || *text == '\\' ? "\\" : "", *text);
    }
    puts("'");
}

void wly_print_fish_option(const struct wly_option *option)
{
    printf(" -l %s%s", option->name, option->value ? " -r" : "");
    if (option->letter) {
        printf(" -s %c", option->letter);
    }
    wly_print_fish_description(option->help);
}

bool wly_print_completion(const char *shell, void (*print_bash)(void), void (*print_fish)(void))
{
    if (strcmp(shell, "bash") == 0) {
        print_bash();
    } else if (strcmp(shell, "zsh") == 0) {
        puts("autoload -Uz bashcompinit && bashcompinit");
        print_bash();
    } else if (strcmp(shell, "fish") == 0) {
        print_fish();
    } else {
        return false;
    }
    return true;
}
