/* UDP: one connected socket on the host for each flow. */
#pragma once

#include <stdbool.h>

/* Sets errno only. */
int udp_start(void);
/* For a caller that is out of descriptors: ends the flow that was unused longest, if there is one.
 */
bool udp_give_way(void);
/* Ends the flows that the policy no longer allows. */
void udp_judge_again(void);
/* Ends every flow, so that the log has its bytes. */
void udp_stop(void);
