/* A plug-in that stamps, for the scenario that loads and unloads it. */
#include <whylate/record.h>

void plugin_work(uint64_t id);

void plugin_work(uint64_t id)
{
    WHYLATE_STAMP("plugin.work", id, WHYLATE_U64("twice", 2 * id));
}
