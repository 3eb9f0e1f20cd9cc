/* A library for scenes.c, both linked in and loaded later under another name. */
#include <unistd.h>

__attribute__((noinline)) int LIBRARY_FUNCTION(int sleep_us)
{
    return usleep((useconds_t)sleep_us); /* a tail call into another file */
}
