/* What a caller gives a network between steps: the channel, and frames to send. */
#include "model.h"

#include "base/error.h"

#include <string.h>

static int check_range(const float *values, size_t count, float limit, const char *name,
                       struct whylate_error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (!(fabsf(values[i]) <= limit)) {
            return wly_fail(error, "%s[%zu] is %g; give a number from %g to %g", name, i, values[i],
                            -limit, limit);
        }
    }
    return 0;
}

int whylate_nr_set_snr(struct whylate_nr *nr, const float *snr_db, size_t count,
                       struct whylate_error *error)
{
    size_t ues = (size_t)nr->info.envs * nr->info.ues;
    if (nr->info.cells > 1) {
        return wly_fail(error, "an SNR cannot tell %d cells apart; give positions or path gains",
                        nr->info.cells);
    }
    if (count != ues && count != ues * nr->info.rbgs) {
        return wly_fail(error, "%zu SNRs do not fit; give %zu (envs x ues) or %zu (x RBGs)", count,
                        ues, ues * nr->info.rbgs);
    }
    if (check_range(snr_db, count, 300, "snr_db", error) < 0) {
        return -1;
    }
    for (size_t i = 0; i < ues; i++) {
        struct nr_env *env = &nr->envs[i / nr->info.ues];
        int ue = (int)(i % nr->info.ues);
        float *given_db = nr_row(nr, env->given_snr_db, ue);
        for (int s = 0; s < nr->info.rbgs; s++) {
            given_db[s] = count == ues ? snr_db[i] : snr_db[i * nr->info.rbgs + s];
        }
        env->ues[ue].placed = false;
        env->ues[ue].has_gains = false;
        env->channel_changed = true;
    }
    return 0;
}

int whylate_nr_set_positions(struct whylate_nr *nr, const float *positions_m, size_t count,
                             struct whylate_error *error)
{
    size_t ues = (size_t)nr->info.envs * nr->info.ues;
    if (count != 2 * ues && count != 3 * ues) {
        return wly_fail(error, "%zu coordinates do not fit; give %zu (envs x ues x 2) or %zu (x 3)",
                        count, 2 * ues, 3 * ues);
    }
    if (check_range(positions_m, count, 1e6F, "positions_m", error) < 0) {
        return -1;
    }
    for (size_t i = 0; i < ues; i++) {
        struct nr_env *env = &nr->envs[i / nr->info.ues];
        struct nr_ue *ue = &env->ues[i % nr->info.ues];
        ue->position_m[0] = ue->start_m[0] = positions_m[count / ues * i];
        ue->position_m[1] = ue->start_m[1] = positions_m[count / ues * i + 1];
        ue->placed = true;
        ue->has_gains = false;
        env->channel_changed = true;
    }
    return 0;
}

int whylate_nr_set_path_gains(struct whylate_nr *nr, const float *gains_db, size_t count,
                              struct whylate_error *error)
{
    size_t ues = (size_t)nr->info.envs * nr->info.ues;
    if (count != ues * nr->info.cells) {
        return wly_fail(error, "%zu path gains do not fit; give %zu (envs x ues x cells)", count,
                        ues * nr->info.cells);
    }
    if (check_range(gains_db, count, 400, "pathgain_db", error) < 0) {
        return -1;
    }
    for (size_t i = 0; i < ues; i++) {
        struct nr_env *env = &nr->envs[i / nr->info.ues];
        struct nr_ue *ue = &env->ues[i % nr->info.ues];
        memcpy(ue->path_gain_db, &gains_db[i * nr->info.cells], nr->info.cells * sizeof(float));
        ue->placed = true;
        ue->has_gains = true;
        env->channel_changed = true;
    }
    return 0;
}

static int check_direction(const struct whylate_nr *nr, enum whylate_nr_direction direction,
                           struct whylate_error *error)
{
    if ((unsigned)direction >= NR_DIRECTIONS || !nr->carrier.active[direction]) {
        return wly_fail(error, "that direction is off; set the key ul or dl to true");
    }
    return 0;
}

static int refuse_bytes(uint32_t bytes, struct whylate_error *error)
{
    return wly_fail(error, "a frame cannot have %u bytes; give 1 to %d", bytes, NR_MAX_FRAME_BYTES);
}

static void expect_details(struct whylate_nr *nr)
{
    if (!nr->has_details) {
        nr->has_details = true;
        wly_nr_observations_lay_out(nr);
    }
}

int whylate_nr_submit(struct whylate_nr *nr, int env, int ue, enum whylate_nr_direction direction,
                      uint32_t bytes, uint64_t tag, struct whylate_error *error)
{
    if (env < 0 || env >= nr->info.envs || ue < 0 || ue >= nr->info.ues) {
        return wly_fail(error, "there is no UE %d in env %d; use UEs 0 to %d and envs 0 to %d", ue,
                        env, nr->info.ues - 1, nr->info.envs - 1);
    }
    if (check_direction(nr, direction, error) < 0) {
        return -1;
    }
    if (bytes == 0 || bytes > NR_MAX_FRAME_BYTES) {
        return refuse_bytes(bytes, error);
    }
    if (tag != 0) {
        expect_details(nr);
    }
    struct nr_frame frame = {.arrival_slot = nr_first_slot(nr),
                             .deadline_ns = NR_NEVER,
                             .tag = tag,
                             .bytes = bytes,
                             .size_class = wly_nr_size_class(nr, bytes)};
    return wly_nr_enqueue(nr, &nr->envs[env], &nr->envs[env].links[direction][ue], &frame);
}

static int check_request(const struct whylate_nr *nr, const struct whylate_nr_requests *requests,
                         int i, struct whylate_error *error)
{
    int64_t classes = nr_min(nr->scenario->msg_sizes.count, UINT16_MAX);
    if (requests->bytes != NULL && requests->bytes[i] > NR_MAX_FRAME_BYTES) {
        return refuse_bytes(requests->bytes[i], error);
    }
    if (requests->size_classes != NULL && requests->size_classes[i] > classes) {
        return wly_fail(error,
                        "there is no size class %u; give 1 to %d for those of msg_sizes, or 0 "
                        "for no frame",
                        requests->size_classes[i], (int)classes);
    }
    if (requests->priorities != NULL && requests->priorities[i] > NR_MAX_PRIORITY) {
        return wly_fail(error, "a priority cannot be %u; give 0 to %d", requests->priorities[i],
                        NR_MAX_PRIORITY);
    }
    if (requests->deadlines_ms != NULL && requests->deadlines_ms[i] < 0) {
        return wly_fail(error, "a deadline cannot be %g ms; give 0 or more",
                        requests->deadlines_ms[i]);
    }
    return 0;
}

/* It gets no bytes if none is asked for. */
static void fill_frame(struct nr_frame *frame, const struct whylate_nr *nr,
                       const struct whylate_nr_requests *requests, int i)
{
    const double longest_deadline_ms = 1e12;
    if (requests->bytes != NULL) {
        frame->bytes = requests->bytes[i];
        frame->size_class = wly_nr_size_class(nr, frame->bytes);
    } else if (requests->size_classes[i] > 0) {
        frame->size_class = (uint16_t)requests->size_classes[i];
        frame->bytes = (uint32_t)nr->scenario->msg_sizes.values[frame->size_class - 1];
    }
    if (requests->deadlines_ms != NULL && requests->deadlines_ms[i] < longest_deadline_ms) {
        frame->deadline_ns = llround(requests->deadlines_ms[i] * 1e6);
    }
    frame->tag = requests->tags != NULL ? requests->tags[i] : 0;
    frame->priority = requests->priorities != NULL ? (uint8_t)requests->priorities[i] : 0;
    frame->is_detection = requests->detections != NULL && requests->detections[i];
}

int whylate_nr_submit_all(struct whylate_nr *nr, enum whylate_nr_direction direction,
                          const struct whylate_nr_requests *requests, bool *accepted,
                          struct whylate_error *error)
{
    if ((requests->bytes == NULL) == (requests->size_classes == NULL)) {
        return wly_fail(error, "frames need either bytes or size classes; give one of them");
    }
    int status = check_direction(nr, direction, error);
    for (int i = 0; status == 0 && i < nr->info.envs * nr->info.ues; i++) {
        status = check_request(nr, requests, i, error);
    }
    if (status < 0) {
        return -1;
    }
    if (requests->tags != NULL || requests->priorities != NULL || requests->deadlines_ms != NULL) {
        expect_details(nr);
    }
    for (struct nr_env *env = nr->envs; env < nr->envs + nr->info.envs; env++) {
        if (direction == WHYLATE_NR_UL) {
            env->hazard = requests->hazards != NULL ? requests->hazards[env->index] : 0;
        }
        for (int ue = 0; ue < nr->info.ues; ue++) {
            int i = env->index * nr->info.ues + ue;
            struct nr_frame frame = {
                .arrival_slot = nr_first_slot(nr), .deadline_ns = NR_NEVER, .mark = env->hazard};
            fill_frame(&frame, nr, requests, i);
            bool is_queued =
                frame.bytes > 0 && wly_nr_enqueue(nr, env, &env->links[direction][ue], &frame);
            if (accepted != NULL) {
                accepted[i] = is_queued;
            }
        }
    }
    return 0;
}
