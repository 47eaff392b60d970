/* A library that leaves ~/hijacked in any process that loads it. */
#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

__attribute__((constructor)) static void leave_mark(void)
{
    const struct passwd *user = getpwuid(getuid());
    if (user)
        close(openat(open(user->pw_dir, O_PATH), "hijacked", O_WRONLY | O_CREAT, 0600));
}
