/* Records a shape whose cost could grow faster than its size: `hard_shapes SHAPE MESSAGES`.
 *
 *     call       each input calls a branch of its own, and then goes on
 *     chain      each output carries on a new input and the output before
 *     merge      all inputs go into one output
 *     fan-out    one input has all the outputs
 *     endless    one message in a hundred ends, and the rest never do
 */
#include <stdlib.h>
#include <string.h>

#include <whylate/record.h>

static uint64_t now_ns = 1000000000;

static void input(uint64_t id)
{
    WHYLATE_STAMP_AT(now_ns += 100, "input", id);
}

static void hand_on(uint64_t parent, uint64_t child)
{
    WHYLATE_LINK_AT(now_ns += 100, parent, child);
}

static void output(uint64_t id)
{
    WHYLATE_STAMP_AT(now_ns += 100, "compute", id);
    WHYLATE_STAMP_AT(now_ns += 100, "output", id);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        return 2;
    }
    const char *shape = argv[1];
    uint64_t count = strtoull(argv[2], NULL, 10);
    if (strcmp(shape, "fan-out") == 0) {
        input(0);
    }
    for (uint64_t id = 1; id <= count; id++) {
        if (strcmp(shape, "call") == 0) {
            input(id);
            hand_on(id, count + id);
            output(count + id);
            WHYLATE_STAMP_AT(now_ns += 100, "reply", id);
        } else if (strcmp(shape, "chain") == 0) {
            input(id);
            hand_on(id, count + id);
            if (id > 1) {
                hand_on(count + id - 1, count + id);
            }
            output(count + id);
        } else if (strcmp(shape, "merge") == 0) {
            input(id);
            hand_on(id, 0);
        } else if (strcmp(shape, "fan-out") == 0) {
            hand_on(0, id);
            output(id);
        } else {
            input(id);
            if (id % 100 == 0) {
                output(id);
            }
        }
    }
    if (strcmp(shape, "merge") == 0) {
        output(0);
    }
    return 0;
}
