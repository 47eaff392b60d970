/* What the kernel and the container around us must allow. */
#pragma once

/* The cause and the fix, when making or using a user namespace failed with this errno. */
const char *userns_obstacle(int error);
