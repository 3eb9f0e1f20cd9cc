/* One antenna's IQ grid for a slot of 100 MHz, and the shared rows that it is converted into. */
#ifndef SLOT_PIPELINE_GRID_H
#define SLOT_PIPELINE_GRID_H

#include <stdbool.h>
#include <stdint.h>

#define GRID_PRBS 273U
#define GRID_SYMBOLS 14U
#define GRID_PRB_VALUES 24U /* I and Q of 12 subcarriers */
#define GRID_VALUES (GRID_SYMBOLS * GRID_PRBS * GRID_PRB_VALUES)
#define GRID_ROWS 128U

/* As the radio has it: bfloat16. */
struct grid {
    uint16_t values[GRID_VALUES];
};

struct grid_rows {
    struct {
        uint64_t slot;                /* that the row holds; 0 while it is written */
        uint16_t values[GRID_VALUES]; /* half precision */
    } rows[GRID_ROWS];
};

/* Memory that forked children share. NULL on failure. */
struct grid_rows *grid_rows_map(void);

void grid_fill_with_noise(struct grid *grid);

/* Moves the one interferer to a PRB that depends on the slot. */
void grid_move_interferer(struct grid *grid, uint64_t slot);

void grid_convert(const struct grid *grid, struct grid_rows *rows, uint64_t slot);

/* Returns false if the row has been given to a later slot meanwhile. */
bool grid_find_loudest_prb(const struct grid_rows *rows, uint64_t slot, unsigned *prb);

#endif
