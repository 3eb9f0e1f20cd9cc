/* What the commands that explain have in common. */
#ifndef WLY_CLI_ANALYSIS_H
#define WLY_CLI_ANALYSIS_H

#include "base/json.h"
#include "cli/command.h"
#include "explain/wording.h"

/* Reads `count` operands from `first` as one input. Prints why not. Close it in either case. */
bool wly_analyse(struct wly_analysis *analysis, const struct wly_arguments *arguments, size_t first,
                 size_t count, const struct whylate_explain_options *options);
void wly_analysis_close(struct wly_analysis *analysis);

/* Says why there is no complete journey, and what to try. */
void wly_print_why_empty(const struct wly_analysis *analysis, FILE *file);

/* Says how to get causes, if the input is a capture that lacks the kernel's records. */
void wly_print_why_unknown(const struct wly_analysis *analysis);

/* "Next: whylate explain INPUT --id ID", with the flags that shaped this analysis. */
void wly_print_next_explain(const struct wly_analysis *analysis,
                            const struct wly_arguments *arguments, uint64_t id);

/* Prints the text, then `after`, and frees it. */
void wly_print_sentence(char *text, const char *after);

void wly_json_id(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                 uint64_t id);
void wly_json_backlog(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                      const struct whylate_backlog *backlog);

/* The numbers of the hops that complete journeys took, in path order. The caller frees them. */
uint32_t *wly_hops_in_order(const struct whylate_summary *summary, size_t *count);

/* The same for the causes that have a share in the tail, largest first. */
uint32_t *wly_tail_causes_in_order(const struct whylate_summary *summary, size_t *count);

#endif
