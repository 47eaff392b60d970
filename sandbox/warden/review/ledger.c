#include "sandbox/warden/review/ledger.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/review/file_copies.h"
#include "sandbox/warden/review/normalise.h"

enum { DIGEST_MAX = 1 << 18 };

int ledger_open(struct ledger *ledger, const char *folder)
{
    *ledger = (struct ledger){.folder = folder, .lock = -1};
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, folder, 0700);
    if (dir < 0 || (ledger->lock = open_exact(dir, "lock", O_RDWR | O_CREAT, 0600)) < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(flock(ledger->lock, LOCK_EX)) < 0)
        return fail_errno("cannot lock %s", folder);
    const char *path = path_join(folder, LEDGER_FILE);
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDONLY, 0);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    if (fields_read(ledger_fields, ledger, fd, path) < 0)
        return -1;
    vec_each (finding, &ledger->findings)
        if (!finding->path || !finding->what || finding->change >= CHANGE_COUNT ||
            finding->content >= CONTENT_COUNT)
            return fail("%s is damaged; move it away", path);
    return 0;
}

int ledger_save(struct ledger *ledger)
{
    const char *text = fields_text(ledger_fields, ledger);
    return replace_file(AT_FDCWD, path_join(ledger->folder, LEDGER_FILE), text, strlen(text), 0600);
}

void ledger_close(struct ledger *ledger)
{
    close_fd(&ledger->lock);
}

static bool same_subject(const struct finding *a, const struct finding *b)
{
    bool a_file = a->change <= CHANGE_REMOVED, b_file = b->change <= CHANGE_REMOVED;
    return !a->aside && str_eq(a->path, b->path) &&
           (a_file ? b_file : a->change == b->change && str_eq(a->what, b->what));
}

/* If two runs saw one file change, the finding takes the old content from the earlier run and the
 * new content from the later one. */
static void merge(struct findings *findings, size_t older, struct finding finding)
{
    for (struct finding *old = findings->at; !finding.aside && older--; old++) {
        if (!same_subject(old, &finding))
            continue;
        if (old->started < finding.started && old->change <= CHANGE_REMOVED) {
            finding.before = old->before;
            finding.started = old->started;
            finding.change = !finding.after     ? CHANGE_REMOVED
                             : old->before.mode ? CHANGE_CHANGED
                                                : CHANGE_ADDED;
        }
        *old = finding;
        return;
    }
    vec_push(findings, finding);
}

void ledger_add(struct ledger *ledger, const struct findings *findings, uint64_t started)
{
    bool left_something = false;
    vec_each (finding, findings)
        left_something = left_something || finding->change != CHANGE_NOT_CARRIED;
    struct findings kept = {0};
    vec_each (old, &ledger->findings) {
        bool current =
            ledger->written >= started || (!left_something && old->change != CHANGE_NOT_CARRIED);
        if (old->aside ? inspect(old->aside).mode != 0 : current)
            vec_push(&kept, *old);
    }
    size_t older = kept.count;
    ledger->written = realtime_us();
    vec_each (finding, findings) {
        finding->started = started;
        finding->found = ledger->written;
        merge(&kept, older, *finding);
    }
    ledger->findings = kept;
}

const char *finding_fingerprint(const struct finding *finding)
{
    struct file_info now = file_at(finding->path);
    if (!now.mode)
        return NULL;
    if (S_ISDIR(now.mode))
        return "folder";
    struct buffer bytes;
    if ((finding->content == CONTENT_OPAQUE && now.size > DIGEST_MAX) ||
        !copies_read_present(&now, &bytes))
        return now.target ? strf("link %s", now.target) : now.stamp;
    bytes = normalise(finding->content, bytes.at, bytes.count);
    return digest_bytes(buffer_text(&bytes), bytes.count);
}
