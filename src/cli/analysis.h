/* What the commands that explain have in common. */
#ifndef WLY_CLI_ANALYSIS_H
#define WLY_CLI_ANALYSIS_H

#include "cli/command.h"
#include "present/json.h"

/* Reads `count` operands from `first` as one input. Prints why not. Close it in either case. */
bool wly_analyse(struct wly_analysis *analysis, const struct wly_arguments *arguments, size_t first,
                 size_t count, const struct whylate_explain_options *options);
void wly_analysis_close(struct wly_analysis *analysis);

/* The head of an answer: how each input was read, where that had to be inferred. */
void wly_print_reading(const struct wly_analysis *analysis);

/* Says why there is no complete journey, and what to try. */
void wly_print_why_empty(const struct wly_analysis *analysis, FILE *file);

/* The table of doubts, from that severity up. */
void wly_print_doubts(const struct wly_analysis *analysis, enum whylate_severity least);

/* False, with the reason printed, if a doubt leaves no time to be trusted. */
bool wly_can_judge(const struct wly_analysis *analysis);

/* Says how to get causes, if the input is a capture that lacks the kernel's records. */
void wly_print_why_unknown(const struct wly_analysis *analysis);

/* "Next: whylate explain INPUT --id ID", with the flags that shaped this analysis. It is one line,
 * however long, so that it can be pasted. */
void wly_print_next_explain(const struct wly_analysis *analysis,
                            const struct wly_arguments *arguments, uint64_t id);

/* Prints the text, then `after`, wrapped, and frees it. */
void wly_print_sentence(char *text, const char *after);

#endif
