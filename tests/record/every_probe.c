/* Every probe once, as both C and C++. It prints how many arguments were evaluated. */
#include <stdio.h>

#include <whylate/record.h>

static unsigned evaluated;

static unsigned next(void)
{
    return ++evaluated;
}

static const char *counted(const char *text)
{
    evaluated++;
    return text;
}

int main(int argc, char **argv)
{
    const uint64_t only_used_in_a_probe = 1;
    if (argc > 1 && whylate_start(argv[1]) != 0) {
        return 1;
    }
    whylate_thread_begin("every");
    whylate_set_current(whylate_unique_id());
    WHYLATE_STAMP("stage", next());
    WHYLATE_STAMP_IN("layer", "stage.in", next());
    WHYLATE_STAMP_AT(1000, "at", next());
    WHYLATE_STAMP_AT_IN("layer", 2000, "at.in", next());
    WHYLATE_LINK(next(), whylate_current());
    WHYLATE_LINK_IN("layer", next(), "lower", 1);
    WHYLATE_DROP("drop", next());
    WHYLATE_DROP_IN("layer", "drop.in", next());
    WHYLATE_DISCARD("discard", next());
    WHYLATE_DISCARD_IN("layer", "discard.in", next());
    WHYLATE_CAUSE("cause", next());
    WHYLATE_CAUSE_IN("layer", "cause.in", next());
    WHYLATE_RANGE_HELD(next(), 1, 0, 100);
    WHYLATE_RANGE_CARRIED(next(), 1, 0, 50);
    WHYLATE_LINK_AT(3000, next(), 1);
    WHYLATE_DROP_AT(4000, "drop.at", next());
    WHYLATE_BEGIN("begin", next(), WHYLATE_U64("u", 1));
    WHYLATE_BEGIN_IN("layer", "begin.in", next());
    WHYLATE_END("end", next());
    WHYLATE_END_IN("layer", "end.in", next(), WHYLATE_U64("u", 1));
    WHYLATE_TRIGGER(counted("why"));
    WHYLATE_NOTE("note", 16, WHYLATE_U64("u", only_used_in_a_probe, "B", "a size"),
                 WHYLATE_I64("i", next() ? -1 : 0, "ns"), WHYLATE_F64("f", 0.5),
                 WHYLATE_TEXT("t", counted("text")), WHYLATE_ENUM("e", 1, "a,b", "a choice"));
    printf("%u\n", evaluated);
    return 0;
}
