/* What we put into the agents' managed settings, and how it comes out again. Text to text. */
#pragma once

#include <stddef.h>

/* An `add` takes a file's content, or null if there is none, and gives the content with our
 * settings. It is null, with a failure, for a file that we must leave alone.
 *
 * A `remove` takes the content now, and what it was before `add`. It gives the content without our
 * settings but with any later edits, or null if the file should go. */

const char *claude_settings_add(const char *text, size_t size);
const char *claude_settings_remove(const char *text, const char *before);

const char *codex_settings_add(const char *text, size_t size);
const char *codex_settings_remove(const char *text, const char *before);
