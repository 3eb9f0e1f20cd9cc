#include "stream/link_names.h"

#include "base/waits.h"
#include "format/filter.h"

const char *wly_link_name(struct wly_link_names *names, const struct whylate_reader *reader,
                          uint64_t link)
{
    for (; names->events_seen < whylate_reader_event_count(reader); names->events_seen++) {
        const struct whylate_event *event = whylate_reader_event(reader, names->events_seen);
        if (!wly_is_links_event(event)) {
            continue;
        }
        names->is_ambiguous |= names->has_labels;
        names->has_labels = true;
        struct wly_labels labels = {.rest = event->fields[0].labels, .value = -1};
        while (wly_labels_next(&labels)) {
            wly_map_put(&names->by_link, (uint64_t)labels.value, 0,
                        wly_names_add_bytes(&names->texts, labels.text, labels.length) +
                            UINT64_C(1));
        }
    }
    const uint64_t found = names->is_ambiguous ? 0 : wly_map_get(&names->by_link, link, 0);
    return found ? names->texts.texts.items[found - 1] : NULL;
}

void wly_link_names_free(struct wly_link_names *names)
{
    wly_names_free(&names->texts);
    wly_map_free(&names->by_link);
}
