#include "stream/view.h"

#include "stream/reader.h"

struct whylate_reader *wly_view_new(const struct whylate_reader *reader)
{
    struct whylate_reader *view = wly_allocate(1, sizeof *view);
    view->options = reader->options;
    view->source_count = reader->source_count;
    view->sources = wly_allocate(reader->source_count, sizeof *view->sources);
    for (size_t i = 0; i < reader->source_count; i++) {
        const struct wly_source *source = &reader->sources[i];
        view->sources[i] = (struct wly_source){
            .path = source->path, .format = source->format, .progress = -1, .ended = true};
    }
    wly_view_update(view, reader);
    return view;
}

/* For arrays of pointers to things that never change or move. */
#define COPY_NEW_ITEMS(into, from)                           \
    for (size_t i = (into)->count; i < (from)->count; i++) { \
        *WLY_APPEND(into) = (from)->items[i];                \
    }

void wly_view_update(struct whylate_reader *view, const struct whylate_reader *from)
{
    struct wly_catalog *copy = &view->catalog;
    const struct wly_catalog *catalog = &from->catalog;
    COPY_NEW_ITEMS(&copy->events, &catalog->events)
    COPY_NEW_ITEMS(&copy->id_names.texts, &catalog->id_names.texts)
    COPY_NEW_ITEMS(&copy->warnings.texts, &catalog->warnings.texts)
    copy->properties.count = 0;
    COPY_NEW_ITEMS(&copy->properties, &catalog->properties)
    while (copy->streams.count < catalog->streams.count) {
        *WLY_APPEND(&copy->streams) = wly_allocate(1, sizeof(struct wly_stream));
    }
    for (size_t i = 0; i < catalog->streams.count; i++) {
        *copy->streams.items[i] = *catalog->streams.items[i];
    }
    copy->events_complete = catalog->events_complete;
}

void wly_view_free(struct whylate_reader *view)
{
    struct wly_catalog *catalog = &view->catalog;
    for (size_t i = 0; i < catalog->streams.count; i++) {
        free(catalog->streams.items[i]);
    }
    free(catalog->streams.items);
    free(catalog->events.items);
    free(catalog->id_names.texts.items);
    free(catalog->warnings.texts.items);
    free(catalog->properties.items);
    free(view->sources);
    free(view);
}
