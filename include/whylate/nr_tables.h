/* The slot trace as tables: events, samples, frames and a summary. Part of `whylate-nr`.
 *
 *     struct whylate_reader *reader = whylate_reader_open("run", NULL, &error);
 *     struct whylate_nr_tables *tables = whylate_nr_tables_read(reader, &error);
 *     whylate_nr_tables_save(tables, "out/run", "csv", &error);
 *
 * The input is a capture or saved tables. docs/nr-trace.md describes the columns. An integer that
 * does not apply is -1, and such a real is NaN. Times count from the start of their run.
 */
#ifndef WHYLATE_NR_TABLES_H
#define WHYLATE_NR_TABLES_H

#include <whylate/nr.h>
#include <whylate/read.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In the order in which the events of one instant are listed. */
enum whylate_nr_event_kind {
    WHYLATE_NR_EVENT_RESET,
    WHYLATE_NR_EVENT_ARRIVAL,
    WHYLATE_NR_EVENT_SR,
    WHYLATE_NR_EVENT_SR_GRANT,
    WHYLATE_NR_EVENT_CQI,
    WHYLATE_NR_EVENT_GRANT,
    WHYLATE_NR_EVENT_TB_NEW,
    WHYLATE_NR_EVENT_TB_RETX,
    WHYLATE_NR_EVENT_ACK,
    WHYLATE_NR_EVENT_NACK,
    WHYLATE_NR_EVENT_RLC_RETX,
    WHYLATE_NR_EVENT_HARQ_DROP,
    WHYLATE_NR_EVENT_TPC,
    WHYLATE_NR_EVENT_HANDOVER,
    WHYLATE_NR_EVENT_RLF,
    WHYLATE_NR_EVENT_RLF_END,
    WHYLATE_NR_EVENT_ACCESS,
    WHYLATE_NR_EVENT_RACH_PREAMBLE,
    WHYLATE_NR_EVENT_DELIVERED,
    WHYLATE_NR_EVENT_TIMEOUT,
    WHYLATE_NR_EVENT_DROPPED
};
#define WHYLATE_NR_EVENT_KINDS 21

struct whylate_nr_event {
    int64_t run, episode, step, g;
    double t_ms;
    int64_t env, robot, dir, event; /* a whylate_nr_direction and a whylate_nr_event_kind */
    int64_t frame, fidx, pid, ntx, mcs, n_rbg;
    double n_prb;
    int64_t bytes, tbs, lo, hi;
    double delay_ms, value;
};

struct whylate_nr_sample {
    int64_t run, episode, step, g;
    double t_ms;
    int64_t env, robot, dir;
    int64_t tx; /* 0 silent, 1 new data, 2 a retransmission */
    double sinr_db, sinr_wb_db;
    int64_t mcs, n_rbg, queue_bytes, cell, access;
};

struct whylate_nr_frame {
    int64_t frame, run, episode, env, robot, dir, fidx;
    double arrival_ms;
    int64_t bytes, lo, hi;
    int64_t status; /* a whylate_nr_status */
    double end_ms, delay_ms;
    const size_t *tbs; /* the transmissions that carried its bytes, as indexes of events */
    size_t tb_count;
};

struct whylate_nr_summary {
    int64_t env, robot, dir, frames, delivered, timeouts, dropped;
    double delay_mean_ms, delay_p50_ms, delay_p95_ms, delay_max_ms;
    int64_t tb_new, tb_retx;
    double retx_per_tb, nack_ratio;
    int64_t harq_exhausted;
    double grants_per_frame, tbs_per_frame;
    int64_t sr;
    double sinr_tx_mean_db, mcs_mean;
    int64_t handovers, rlf;
    double idle_ms, rach_ms, dormant_ms, traced_ms;
};

struct whylate_nr_pair {
    int64_t env, robot;
};

/* A time that a frame spent on something that no row of the events shows. */
struct whylate_nr_span {
    int64_t frame;
    const char *cause; /* as `explain` names it, such as "buffer_report" or "edge_queue" */
    double since_ms, until_ms;
};

/* The library makes it, and may add members at the end. */
struct whylate_nr_tables {
    double slot_ms, step_ms, proc_offset_ms, ho_interruption_ms;
    int64_t slots_per_step, n_harq, n_cells;
    bool dl, truncated;
    const char *harq_fail;
    const struct whylate_nr_pair *pairs; /* sorted */
    size_t pair_count;

    const struct whylate_nr_event *events; /* by run, time and kind */
    size_t event_count;
    const struct whylate_nr_sample *samples; /* by run and time */
    size_t sample_count;
    const struct whylate_nr_frame *frames; /* by direction, run, arrival and number */
    size_t frame_count;
    const struct whylate_nr_summary *summaries; /* by direction and pair */
    size_t summary_count;

    int64_t refused; /* frames that the queues of traced UEs did not take; -1 if unknown */
    const char *ul_grant_model;          /* "lumped", "bsr" or "unknown" */
    const struct whylate_nr_span *spans; /* by frame and time */
    size_t span_count;
};

/* Whether the input is a slot trace. Ask right after opening it. */
bool whylate_nr_is_trace(const struct whylate_reader *reader);

/* Reads the whole input into memory. The tables may outlive the reader. */
struct whylate_nr_tables *whylate_nr_tables_read(struct whylate_reader *reader,
                                                 struct whylate_error *error);

/* Writes STEM.csv, STEM.samples.csv, STEM.frames.csv, STEM.summary.csv and STEM.meta.json,
 * STEM.dl-frames.csv if there is a downlink, and STEM.causes.csv unless the input was tables
 * without one. `tables` is what whylate_nr_tables_read() returned. `format` is "csv" or "parquet".
 */
int whylate_nr_tables_save(const struct whylate_nr_tables *tables, const char *stem,
                           const char *format, struct whylate_error *error);

void whylate_nr_tables_free(struct whylate_nr_tables *tables);

/* "tb_new", and so on; NULL past the last kind. */
const char *whylate_nr_event_name(int64_t kind);

#ifdef __cplusplus
}
#endif
#endif
