/* How the collector's threads give way to the program that they watch. */
#ifndef WLY_COLLECT_COURTESY_H
#define WLY_COLLECT_COURTESY_H

/* The calling thread pushes no other off a CPU when it wakes, and from Linux 6.12 it leaves its own
 * as soon as another wakes there. It keeps its share of a CPU, less what `niceness` gives up. */
void wly_give_way(int niceness);

#endif
