/* Any text is refused with a message, or is a budget that spells the text's own hop. */
#include <string.h>

#include "analysis/budget.h"
#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = wly_allocate(size + 1, 1);
    memcpy(text, data, size);
    struct wly_budget budget;
    struct whylate_error error = {0};
    if (wly_budget_parse(text, &budget, &error) < 0) {
        require(error.message[0] && !budget.from && !budget.to);
    } else {
        require(budget.fraction > 0 && budget.fraction <= 1 && !budget.from == !budget.to);
    }
    if (budget.from && budget.to) {
        char *hop = wly_format_text("%s..%s:", budget.from, budget.to);
        require(*budget.from && *budget.to && strncmp(hop, text, strlen(hop)) == 0);
        free(hop);
    }
    free(budget.from);
    free(budget.to);
    free(text);
    return 0;
}
