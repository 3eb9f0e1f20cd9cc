#include "import/lines.h"

#include <inttypes.h>

#include "base/memory.h"

int wly_lines_open(struct wly_lines *lines, struct wly_source *source, const char *name,
                   struct whylate_error *error)
{
    wly_lines_close(lines);
    const char *input = wly_source_path(source);
    char *path = name ? wly_format_text("%s/%s", input, name) : wly_copy_text(input);
    *lines = (struct wly_lines){.source = source, .text = wly_text_open(path, error), .name = name};
    free(path);
    return lines->text ? 0 : -1;
}

void wly_lines_close(struct wly_lines *lines)
{
    wly_text_close(lines->text);
    lines->text = NULL;
}

static void warn(const struct wly_lines *lines, const char *text)
{
    wly_source_warn(lines->source, "%s%s%s", lines->name ? lines->name : "",
                    lines->name ? ": " : "", text);
}

static bool is_space(char letter)
{
    return letter == ' ' || letter == '\t';
}

int wly_lines_next(struct wly_lines *lines, char **line, struct whylate_error *error)
{
    size_t length;
    int status;
    while ((status = wly_text_line(lines->text, line, &length, error)) > 0) {
        for (; length && is_space(**line); length--) {
            ++*line;
        }
        while (length && is_space((*line)[length - 1])) {
            (*line)[--length] = '\0';
        }
        lines->count += length > 0;
        if (memchr(*line, '\0', length)) {
            wly_lines_damaged(lines, "it holds zero bytes");
        } else if (length) {
            return 1;
        }
    }
    if (status == 0 && wly_text_damage(lines->text)) {
        warn(lines, wly_text_damage(lines->text));
    }
    return status;
}

void wly_lines_damaged_at(struct wly_lines *lines, uint64_t number, const char *reason)
{
    if (++lines->damaged <= WLY_DAMAGE_REPORTS) {
        char *text = wly_format_text("line %" PRIu64 " is skipped: %s", number, reason);
        warn(lines, text);
        free(text);
    } else if (lines->damaged == WLY_DAMAGE_REPORTS + 1) {
        warn(lines, "more lines are damaged; `whylate info` counts them");
    }
}

void wly_lines_damaged(struct wly_lines *lines, const char *reason)
{
    wly_lines_damaged_at(lines, wly_text_line_number(lines->text),
                         wly_text_line_is_open(lines->text) ? "the file is cut short there"
                                                            : reason);
}

void wly_lines_show_progress(const struct wly_lines *lines)
{
    uint64_t done;
    uint64_t total;
    wly_text_progress(lines->text, &done, &total);
    wly_source_progress(lines->source, done, total);
}

void wly_source_set_count(struct wly_source *source, const char *key, uint64_t count)
{
    wly_source_set(source, key, "%" PRIu64, count);
}

char *wly_cut_word(char **rest)
{
    char *word = *rest;
    while (is_space(*word)) {
        word++;
    }
    char *end = word;
    while (*end && !is_space(*end)) {
        end++;
    }
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return word;
}
