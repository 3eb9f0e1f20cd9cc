#include "base/progress.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

#define QUIET_MS 500
#define REDRAW_MS 100
#define BAR_CELLS 20

static struct {
    bool enabled, drawn;
    uint64_t started_ms; /* 0 between pieces of work */
    uint64_t drawn_ms;
} progress;

void wly_progress_enable(bool enabled)
{
    wly_progress_clear();
    const char *terminal = getenv("TERM");
    progress.enabled = enabled && isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

static void draw(const char *path, double fraction, uint64_t elapsed_ms)
{
    char line[160];
    double elapsed_s = (double)elapsed_ms / 1000;
    if (fraction > 0) {
        fraction = WLY_MIN(fraction, 1.0);
        char bar[BAR_CELLS + 1] = "";
        memset(bar, '#', (size_t)(fraction * BAR_CELLS));
        snprintf(line, sizeof line, "%3.0f%% [%-*s] %.0f s left, reading %s", fraction * 100,
                 BAR_CELLS, bar, elapsed_s * (1 - fraction) / fraction, path);
    } else {
        snprintf(line, sizeof line, "%.0f s so far, reading %s", elapsed_s, path);
    }
    /* A line that wraps could not be erased. */
    struct winsize size = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
    progress.drawn = true;
}

void wly_progress_show(const char *path, double fraction)
{
    if (!progress.enabled) {
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    if (!progress.started_ms) {
        progress.started_ms = now_ms;
    }
    if (now_ms - progress.started_ms >= QUIET_MS && now_ms - progress.drawn_ms >= REDRAW_MS) {
        progress.drawn_ms = now_ms;
        draw(path, fraction, now_ms - progress.started_ms);
    }
}

void wly_progress_clear(void)
{
    if (!progress.enabled || !progress.started_ms) {
        return;
    }
    if (progress.drawn) {
        fputs("\r\033[K", stderr);
    }
    progress.drawn = false;
    progress.started_ms = 0;
}
