/* Holds the keys back at a Ctrl-V, until the host has looked for an image on its clipboard. The key
 * then becomes a paste of the image's path, which every agent takes, or goes on unchanged. */
#pragma once

#include "sandbox/relay/pump.h"

/* ask has the host look. Without this call, the other functions do nothing. */
void paste_offer(void (*ask)(void));

/* After each read of the keys. inner is the sandbox's terminal. */
void paste_scan(struct pump *keys, int inner);

/* The host's answer: the path inside, or "". */
void paste_finish(const char *path);
