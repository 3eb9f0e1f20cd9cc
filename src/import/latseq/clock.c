#include "import/latseq/clock.h"

#include "base/decimal.h"
#include "base/error.h"

void wly_latseq_clock_add(struct wly_latseq_clock *clock, struct wly_latseq_pair pair)
{
    if (!clock->has_pairs || pair.cycles < clock->first.cycles) {
        clock->first = pair;
    }
    if (pair.cycles >= clock->last.cycles) {
        clock->last = pair;
    }
    clock->has_pairs = true;
}

int wly_latseq_clock_settle(struct wly_latseq_clock *clock, struct wly_source *source,
                            struct whylate_error *error)
{
    const char *hertz = wly_source_setting(source, "counter-hz");
    if (hertz) {
        clock->rate_ns = 1000000000;
        const char *end = wly_decimal_read_ns(hertz, 0, &clock->rate_cycles);
        if (!end || *end || !clock->rate_cycles) {
            return wly_fail(error, "--counter-hz: \"%s\" is no frequency; give one such as 2.4e9",
                            hertz);
        }
    } else {
        clock->rate_ns = clock->last.wall_ns - clock->first.wall_ns;
        clock->rate_cycles = clock->last.cycles - clock->first.cycles;
        if (!clock->rate_cycles || clock->last.wall_ns <= clock->first.wall_ns) {
            return wly_fail(
                error,
                "%s: its times are counter cycles, and it lacks two S lines that tie "
                "them to the wall clock; give the counter's frequency with --counter-hz",
                wly_source_path(source));
        }
    }
    wly_source_set(source, "counter_hz", "%.0f",
                   1e9 * (double)clock->rate_cycles / (double)clock->rate_ns);
    return 0;
}

bool wly_latseq_clock_convert(const struct wly_latseq_clock *clock, uint64_t *time)
{
    struct wly_latseq_pair origin = clock->first;
    unsigned __int128 ns = clock->rate_ns;
    uint64_t cycles = clock->rate_cycles;
    if (*time >= origin.cycles) {
        return !__builtin_add_overflow(origin.wall_ns, (*time - origin.cycles) * ns / cycles, time);
    }
    unsigned __int128 before_ns = ((origin.cycles - *time) * ns + cycles - 1) / cycles;
    return !__builtin_sub_overflow(origin.wall_ns, before_ns, time);
}
