#include "present/advice.h"

#include <inttypes.h>

#include "base/harmless.h"
#include "base/units.h"

#define MEBIBYTE (UINT64_C(1) << 20)

struct wly_why_empty wly_why_empty(const struct whylate_summary *summary,
                                   const struct whylate_reader *reader)
{
    const char *own_advice = whylate_reader_property(reader, "advice");
    if (own_advice && !summary->messages && !whylate_reader_property(reader, "rules")) {
        return (struct wly_why_empty){.finding = "There are no messages", .advice = own_advice};
    }
    if (!summary->records) {
        return (struct wly_why_empty){
            .finding = "There are no records",
            .advice =
                strcmp(whylate_reader_format(reader), "whylate") != 0
                    ? "Check that its writer was on, and finished."
                    : "Either recording was never on, or no probe ran. Check that the program has "
                      "probes, is built without -DWHYLATE_DISABLE, and runs under `whylate "
                      "record`."};
    }
    bool knows_an_end = summary->incomplete && summary->end_stages[0];
    if (summary->hop_count || summary->dropped || knows_an_end) {
        return (struct wly_why_empty){.finding = "No journey is complete",
                                      .advice =
                                          "--id shows how far one came. If they begin or end "
                                          "elsewhere than was assumed, give --from and --to."};
    }
    return (struct wly_why_empty){
        .finding = "Nothing matched",
        .advice =
            strcmp(whylate_reader_format(reader), "whylate") == 0
                ? "No two stages have the same id. Stamp one id at every stage, tie differing ids "
                  "with WHYLATE_LINK or --rules, or check --from and --to."
                : "No two stages have the same id. Say which events are stages and what ties them "
                  "with --rules, or check --from and --to.",
        .lacks_shared_ids = true};
}

static void add_sentence(struct wly_names *sentences, char *sentence)
{
    wly_names_add(sentences, sentence);
    free(sentence);
}

struct role_loss {
    uint64_t records, lost, ring_bytes, sufficient_ring_bytes;
    bool loss_unknown, is_kernel;
};

static char *word_remedy(const struct role_loss *loss)
{
    if (loss->is_kernel) {
        return wly_copy_text(", so some causes are unknown");
    }
    if (loss->sufficient_ring_bytes <= loss->ring_bytes) {
        return wly_copy_text("");
    }
    uint64_t mebibytes = (loss->sufficient_ring_bytes - 1) / MEBIBYTE + 1;
    return wly_format_text(" from a ring of %s; %" PRIu64 " MiB would have sufficed (--ring-size "
                           "%" PRIu64 "M, or WHYLATE_RING_SIZE=%" PRIu64 "M)",
                           wly_size(loss->ring_bytes).text, mebibytes, mebibytes, mebibytes);
}

static char *word_loss(const char *role, const struct role_loss *loss)
{
    if (!loss->lost) {
        return wly_format_text("%s may have lost records", role);
    }
    char *remedy = word_remedy(loss);
    char *sentence = wly_format_text(
        "%s lost %s%s of %s records%s", role, loss->loss_unknown ? "at least " : "",
        wly_count(loss->lost).text, wly_count(loss->records + loss->lost).text, remedy);
    free(remedy);
    return sentence;
}

void wly_word_losses(const struct whylate_reader *reader, struct wly_names *sentences)
{
    struct wly_names roles = {0};
    WLY_ARRAY(struct role_loss) losses = {0};
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        uint32_t role = wly_names_add(&roles, stream->role);
        struct role_loss *loss = WLY_AT(&losses, role);
        loss->records += stream->records;
        loss->loss_unknown |= stream->loss_unknown;
        if (stream->lost) {
            loss->lost += stream->lost;
            loss->is_kernel = stream->is_kernel;
            loss->ring_bytes = WLY_MAX(loss->ring_bytes, stream->ring_bytes);
            loss->sufficient_ring_bytes =
                WLY_MAX(loss->sufficient_ring_bytes, stream->sufficient_ring_bytes);
        }
    }
    for (size_t i = 0; i < losses.count; i++) {
        if (losses.items[i].lost || losses.items[i].loss_unknown) {
            add_sentence(sentences, word_loss(roles.texts.items[i], &losses.items[i]));
        }
    }
    free(losses.items);
    wly_names_free(&roles);
}

char *wly_word_doubt(const struct whylate_doubt *doubt)
{
    return wly_format_harmless("%s. %s.", doubt->finding, doubt->remedy);
}

const char *wly_severity_name(enum whylate_severity severity)
{
    static const char *const names[] = {"note", "serious", "fatal"};
    return names[severity];
}
