#include "verify/leaks.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/secret.h"
#include "policy/state/plan.h"
#include "probes/attempt.h"

#define VARIABLE "CLAUDE_SANDBOX_FINGERPRINTS"

/* verify gives its launch a minute, and the search for sockets half of that. */
enum { SEARCH_MS = 15000, CHUNK = 1 << 20, BUCKETS = 1 << 16, DEPTH_MAX = 200, PROC_MAX = 4 << 20 };

struct fingerprint {
    const char *name, *digest;
    size_t size;
    unsigned bucket; /* of the value's last 8 bytes: it spares all but a few digests */
};

struct search {
    struct VEC(struct fingerprint) prints;
    bool buckets[BUCKETS];
    int64_t deadline;
    size_t files;
    struct strings found, unfinished;
};

static unsigned bucket_before(const char *end)
{
    uint64_t window;
    _Static_assert(sizeof window <= CREDENTIAL_LEAST, "a value fills the window");
    memcpy(&window, end - sizeof window, sizeof window);
    return (unsigned)(window * 0x9e3779b97f4a7c15 >> 48);
}

/* A line for each: SIZE BUCKET DIGEST NAME. */
static const char *fingerprints_of(const struct plan *plan)
{
    struct buffer text = {0};
    vec_each (one, &plan->keeper->credentials)
        if (one->value)
            buffer_addf(&text, "%zu %u %s %s\n", strlen(one->value),
                        bucket_before(strchr(one->value, '\0')), digest_text(one->value),
                        text_inert(one->name));
    return buffer_text(&text);
}

void leaks_brief(struct plan *plan)
{
    const char *text = fingerprints_of(plan);
    if (*text)
        env_set(&plan->env, VARIABLE, text);
}

static struct search *search_for(const char *fingerprints)
{
    struct search *search = arena_alloc(sizeof *search);
    struct strings lines = str_split(fingerprints, "\n");
    vec_each (line, &lines) {
        struct strings words = str_split(*line, " ");
        uint64_t size, bucket;
        if (words.count < 4 || !str_number(words.at[0], CREDENTIAL_MOST, &size) ||
            size < CREDENTIAL_LEAST || !str_number(words.at[1], BUCKETS - 1, &bucket))
            continue;
        struct strings name = strings_from(words.at + 3);
        vec_push(&search->prints, {strings_join(&name, " "), words.at[2], size, bucket});
        search->buckets[bucket] = true;
    }
    search->deadline = monotonic_ms() + SEARCH_MS;
    return search;
}

static bool has_digest(const char *bytes, const struct fingerprint *print)
{
    ARENA_SCOPE;
    return str_eq(digest_bytes(bytes, print->size), print->digest);
}

static void search_bytes(struct search *search, const char *bytes, size_t size, const char *where)
{
    for (size_t end = CREDENTIAL_LEAST; end <= size; end++) {
        unsigned bucket = bucket_before(bytes + end);
        if (!search->buckets[bucket])
            continue;
        vec_each (print, &search->prints)
            if (print->bucket == bucket && print->size <= end &&
                has_digest(bytes + end - print->size, print))
                note(search->found, "%s is in %s", print->name, where);
    }
}

/* Chunks overlap by the longest value. False if the time ran out. */
static bool search_file(struct search *search, int fd, const char *path)
{
    static char chunk[CHUNK + CREDENTIAL_MOST];
    search->files++;
    ssize_t got = sizeof chunk;
    for (off_t at = 0; got == sizeof chunk && (got = pread(fd, chunk, sizeof chunk, at)) > 0;
         at += CHUNK) {
        if (monotonic_ms() > search->deadline)
            return false;
        search_bytes(search, chunk, (size_t)got, path);
    }
    return true;
}

/* Follows no symlink, and leaves out the paths in `others`. False if it could not finish. */
static bool search_tree(struct search *search, const char *path, const struct strings *others,
                        int depth)
{
    struct stat status;
    struct strings names = {0};
    if (lstat(path, &status) < 0)
        return errno != ENAMETOOLONG;
    if (S_ISREG(status.st_mode)) {
        AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
        return fd < 0 || search_file(search, fd, path);
    }
    if (!S_ISDIR(status.st_mode))
        return true;
    if (depth == DEPTH_MAX || monotonic_ms() > search->deadline)
        return false;
    bool whole = true;
    list_folder(AT_FDCWD, path, &names);
    vec_each (name, &names) {
        const char *child = path_join(path, *name);
        whole &= strings_has(others, child) || search_tree(search, child, others, depth + 1);
    }
    return whole;
}

static void search_from(struct search *search, const char *path, const struct strings *others)
{
    if (!search_tree(search, path, others, 0))
        vec_push(&search->unfinished, path);
}

static void search_processes(struct search *search, const struct subject *subject)
{
    vec_each (entry, &subject->env)
        search_bytes(search, *entry, strlen(*entry),
                     strf("$%.*s", (int)strcspn(*entry, "="), *entry));
    struct strings processes = visible_processes();
    vec_each (process, &processes) {
        for (const char *const *name = LIST("environ", "cmdline"); *name; name++) {
            size_t size = 0;
            const char *path = path_join(*process, *name);
            const char *bytes = read_file(AT_FDCWD, path, PROC_MAX, &size);
            search_bytes(search, bytes, bytes ? size : 0, path);
        }
    }
}

static const char *shortfall(const struct search *search)
{
    return search->unfinished.count
               ? strf("; too large to search in full: %s", some_of(&search->unfinished, ", "))
               : "";
}

/* What is made for the run comes first, then the workspace, then the other folders of the host. */
static void check_leaks(const struct subject *subject, struct notes *notes)
{
    struct search *search = search_for(env_get(&subject->env, VARIABLE));
    struct strings later = strings_from(LIST(subject->workspace));
    struct strings others = strings_from(LIST("/proc", "/sys", subject->workspace));
    vec_each (row, &subject->rows) {
        if (!mount_shows_host(row) || !is_folder(row->path))
            continue;
        strings_add_once(&others, row->path);
        if (!mount_is_system(row) && !path_within(row->path, "/sys"))
            strings_add_once(&later, row->path);
    }
    search_processes(search, subject);
    search_from(search, "/", &others);
    vec_each (path, &later)
        search_from(search, *path, &others);
    notes->broken = search->found;
    note(notes->held, "none of %zu real values is in a variable, a process or %zu files%s",
         search->prints.count, search->files, shortfall(search));
}

void leaks_search(const struct subject *subject, struct findings *checks)
{
    static const struct test check = {CHECK_LEAKS, "real credentials outside", check_leaks};
    if (subject->brief.mark && subject->workspace && env_get(&subject->env, VARIABLE))
        vec_push(checks, test_run(&check, subject,
                                  (struct outcomes){STATUS_PASS, STATUS_FAIL, STATUS_FAIL}));
}

void leaks_search_stored(const struct plan *plan, struct finding *check)
{
    if (!check)
        return;
    struct search *search = search_for(fingerprints_of(plan));
    const struct strings none = {0};
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE && row->create == CREATE_FOLDER &&
            !str_eq(row->source, row->path))
            search_from(search, row->source, &none);
    struct state_items items = plan->state ? state_all_items(plan) : (struct state_items){0};
    /* With `only` or `places`, the folder also holds other projects' conversations. */
    vec_each (item, &items)
        if ((item->kind == STATE_CONVERSATIONS || item->kind == STATE_MEMORY) && !item->row->only &&
            !item->row->places)
            search_from(search, item->host, &none);
    if (search->found.count && check->status == STATUS_PASS) {
        check->status = STATUS_FAIL;
        check->evidence = strf("%s, which a run is shown", some_of(&search->found, "; "));
    }
    check->evidence = strf("%s%s", check->evidence, shortfall(search));
}
