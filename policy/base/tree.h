/* Copying a tree that somebody else may have written. */
#pragma once

/* Copies a file, symlink or folder to a name that does not exist yet. No symlink is followed, holes
 * stay holes, other kinds of file are skipped, and the copy belongs to the caller, without setuid,
 * setgid or write bits for others. Trees more than 256 levels deep are refused. After a failure it
 * copies what else it can. */
int copy_tree(int from_dir, const char *from, int to_dir, const char *to);
