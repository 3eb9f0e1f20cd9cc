/* Where the UEs of the section `background` lie, and how they move. */
#include "model.h"

#include <string.h>

static void draw_point(const struct whylate_nr *nr, struct nr_env *env, int ue, double *point_m)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    const struct nr_background_config *background = &scenario->background;
    double first = nr_uniform(&env->background_random);
    double second = nr_uniform(&env->background_random);
    if (background->region == NR_REGION_AUTO ? nr->info.cells == 1
                                             : background->region == NR_REGION_ARENA) {
        const double whole_m[] = {0, 0, scenario->cell_arena_m, scenario->cell_arena_m};
        const double *arena_m =
            background->arena_m.count > 0 ? background->arena_m.values : whole_m;
        point_m[0] = arena_m[0] + first * (arena_m[2] - arena_m[0]);
        point_m[1] = arena_m[1] + second * (arena_m[3] - arena_m[1]);
        return;
    }
    const double *cell_m = nr->carrier.cell_m[(ue - nr->info.ues) / background->n_background];
    double radius_m =
        isnan(background->cell_radius_m) ? scenario->cell_isd_m / 2 : background->cell_radius_m;
    point_m[0] = cell_m[0] + radius_m * sqrt(first) * cos(2 * M_PI * second);
    point_m[1] = cell_m[1] + radius_m * sqrt(first) * sin(2 * M_PI * second);
}

void wly_nr_background_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    const struct nr_background_config *background = &nr->scenario->background;
    env->background_random = random;
    for (int index = nr->info.ues; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        ue->placed = true;
        if (background->placement == NR_PLACED_FIXED) {
            memcpy(ue->position_m, &background->positions_m.values[2 * (index - nr->info.ues)],
                   sizeof ue->position_m);
        } else {
            draw_point(nr, env, index, ue->position_m);
        }
        draw_point(nr, env, index, ue->waypoint_m);
    }
}

void wly_nr_background_move(const struct whylate_nr *nr, struct nr_env *env)
{
    double stride_m = nr->scenario->background.speed_mps * nr->scenario->control_step_ms / 1000;
    for (int index = nr->info.ues; index < nr->ue_count; index++) {
        struct nr_ue *ue = &env->ues[index];
        double to_m[] = {ue->waypoint_m[0] - ue->position_m[0],
                         ue->waypoint_m[1] - ue->position_m[1]};
        double distance_m = hypot(to_m[0], to_m[1]);
        if (distance_m <= stride_m) {
            memcpy(ue->position_m, ue->waypoint_m, sizeof ue->position_m);
            draw_point(nr, env, index, ue->waypoint_m);
        } else {
            ue->position_m[0] += to_m[0] * stride_m / distance_m;
            ue->position_m[1] += to_m[1] * stride_m / distance_m;
        }
    }
    env->channel_changed = true;
}
