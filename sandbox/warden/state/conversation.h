/* Whose a conversation is. Each is a file of JSON lines, and an early line names its folder. */
#pragma once

#include "sandbox/warden/state/item.h"

enum { ID_LENGTH = 36 };
enum owner { OWNER_THIS_PROJECT, OWNER_ANOTHER, OWNER_NOT_YET_KNOWN };

/* The end of a file's path, which for a conversation is its UUID and ".jsonl". */
const char *conversation_id(const char *path);

/* Of a file on the host. */
enum owner conversation_owner(const struct item *item, const char *path, const char *name);

/* Whether the item's folder holds every project's conversations, so that only a file's lines tell
 * the agent whose it is. */
bool conversations_are_mixed(const struct item *item);

/* For such a folder: copies the whole lines of a file from inside, starting at an offset. Fails if
 * one would move the conversation to another project, or the file does not start as this one's. */
int conversation_copy(const struct item *item, int in, off_t offset, int out);
