/* The latest few texts of a column with their numbers, which spares most rows a hash. */
#ifndef WLY_IMPORT_TABLE_LABELS_H
#define WLY_IMPORT_TABLE_LABELS_H

#include <stddef.h>
#include <stdint.h>

#define WLY_LABEL_SLOTS 64U

struct wly_label {
    const char *text; /* it must last */
    uint32_t number;
};

/* All zero is empty. */
struct wly_labels {
    struct wly_label slots[WLY_LABEL_SLOTS];
};

static inline size_t wly_label_slot(const char *text)
{
    size_t sum = 0;
    for (; *text; text++) {
        sum = 5 * sum + (unsigned char)*text;
    }
    return sum % WLY_LABEL_SLOTS;
}

/* NULL if it is not kept. */
static inline const struct wly_label *wly_label_find(const struct wly_labels *labels,
                                                     const char *text)
{
    const struct wly_label *label = &labels->slots[wly_label_slot(text)];
    for (const char *kept = label->text; kept && *kept == *text; kept++, text++) {
        if (!*text) {
            return label;
        }
    }
    return NULL;
}

static inline void wly_label_keep(struct wly_labels *labels, const char *text, uint32_t number)
{
    labels->slots[wly_label_slot(text)] = (struct wly_label){text, number};
}

#endif
