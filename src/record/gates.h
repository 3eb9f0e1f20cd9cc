/* The macros' view of the default recorder's gates. */
#ifndef WLY_RECORD_GATES_H
#define WLY_RECORD_GATES_H

#include "record/recorder.h"

/* Points the macros at the gates of the area that the recorder has just made. */
void wly_gates_publish(const struct whylate_recorder *recorder);

#endif
