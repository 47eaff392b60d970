/* UDP: one connected socket on the host for each flow. */
#pragma once

/* Sets errno only. */
int udp_start(void);
/* Ends the flows that were unused longest, if the TCP connections need their descriptors. */
void udp_give_way(void);
/* Ends the flows that the policy no longer allows. */
void udp_judge_again(void);
/* Ends every flow, so that the log has its bytes. */
void udp_stop(void);
