#include "sandbox/warden/snapshot/cache.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/snapshot/repository.h"

/* On the disk the sorted rows are followed by one whose key is their hash. */
static struct cache read_rows(int fd)
{
    size_t size = 0;
    struct cache_row *rows = (struct cache_row *)read_fd(fd, STAT_CACHE, OBJECT_MAX, &size);
    size_t count = size / sizeof *rows;
    if (!rows || !count-- ||
        !oid_equal(rows[count].key, object_id("blob", rows, count * sizeof *rows)))
        return (struct cache){0};
    return (struct cache){rows, count, count};
}

static void write_rows(int fd, struct cache *rows)
{
    vec_push(rows, {.key = object_id("blob", rows->at, rows->count * sizeof *rows->at)});
    size_t size = rows->count-- * sizeof *rows->at;
    if (write_all(fd, rows->at, size) == 0)
        (void)!ftruncate(fd, (off_t)size);
}

struct cache cache_load(const struct objects *objects)
{
    AUTO_CLOSE int fd = open_exact(objects->dir, STAT_CACHE, O_RDONLY, 0);
    return read_rows(fd);
}

void cache_save(const struct objects *objects, struct cache *rows, const struct cache *old)
{
    vec_sort(rows, oid_compare);
    if (rows->count == old->count &&
        (!rows->count || !memcmp(rows->at, old->at, rows->count * sizeof *rows->at)))
        return;
    AUTO_CLOSE int fd = open_exact(objects->dir, STAT_CACHE, O_WRONLY | O_CREAT, 0600);
    write_rows(fd, rows);
}

bool cache_find(const struct cache *cache, struct oid key, struct oid *id)
{
    const struct cache_row *row = vec_search(cache, &key, oid_compare);
    if (row)
        *id = row->id;
    return row != NULL;
}

struct oid cache_file_key(uint64_t inode, uint64_t size, uint64_t seconds, uint64_t nanoseconds)
{
    /* Git's index keeps 32 bits of each. */
    const uint32_t parts[OID_SIZE / 4] = {(uint32_t)inode, (uint32_t)size, (uint32_t)seconds,
                                          (uint32_t)nanoseconds};
    struct oid key;
    memcpy(key.bytes, parts, OID_SIZE);
    return key;
}

/* Reads the number after the next such label, and moves past it. */
static uint64_t next_number(char **at, const char *label)
{
    char *found = *at ? strstr(*at, label) : NULL;
    *at = NULL;
    return found ? strtoull(found + strlen(label), at, 10) : 0;
}

static bool mentions_attributes(const struct repository *repo, const struct buffer *listing)
{
    static const char name[] = ".gitattributes";
    return memmem(listing->at, listing->count, name, sizeof name) ||
           file_exists(AT_FDCWD, path_join(repo->common_dir, "info/attributes"));
}

/* The index's entries, less those with a filter or an encoding between file and blob. */
static struct buffer list_index(const struct repository *repo)
{
    struct git_call call = repository_call(repo, LIST("ls-files", "--stage", "--debug", "-z"));
    if (git_run(&call) < 0 || !call.output.count || !mentions_attributes(repo, &call.output))
        return call.output;
    call = repository_call(repo, LIST("ls-files", "--stage", "--debug", "-z", "--",
                                      ":(attr:!filter !working-tree-encoding)"));
    vec_push(&call.env, "GIT_LITERAL_PATHSPECS=0");
    (void)git_run(&call);
    return call.output;
}

/* Skips an entry whose blob is not as long as its file, since git converted line endings or $Id$.
 * Also skips one that is no older than the index: its file may have changed within that tick. */
static void add_index_rows(const struct repository *repo, struct cache *rows)
{
    struct stat index;
    if (!repository_lends(repo) || stat(path_join(repo->git_dir, "index"), &index) < 0)
        return;
    struct buffer listing = list_index(repo);
    struct git_call sizes =
        repository_call(repo, LIST("cat-file", "--buffer", "--batch-check=%(objectsize)"));
    struct cache found = {0};
    struct VEC(uint64_t) lengths = {0};
    for (char *at = listing.at; at && at < listing.at + listing.count;) {
        /* "MODE OID STAGE<tab>PATH<NUL>", then lines of stat data */
        const char *name = strchr(at, ' ');
        at += strlen(at) + 1;
        if (!name || at >= listing.at + listing.count)
            break;
        uint64_t seconds = next_number(&at, "ctime: "), nanoseconds = next_number(&at, ":"),
                 inode = next_number(&at, "ino: "), size = next_number(&at, "size: ");
        struct cache_row row = {.key = cache_file_key(inode, size, seconds, nanoseconds)};
        if (!at || !(at = strchr(at, '\n')) || !oid_parse(name + 1, &row.id))
            break;
        at++;
        if (seconds * 1000000000 + nanoseconds >=
            (uint64_t)index.st_mtim.tv_sec * 1000000000 + (uint64_t)index.st_mtim.tv_nsec)
            continue;
        vec_push(&found, row);
        vec_push(&lengths, size);
        buffer_add(&sizes.input, name + 1, OID_DIGITS);
        buffer_add(&sizes.input, "\n", 1);
    }
    char *line = found.count && git_run(&sizes) == 0 ? sizes.output.at : NULL;
    for (size_t i = 0; line && i < found.count; i++) {
        char *end = NULL;
        if (strtoull(line, &end, 10) == lengths.at[i] && *end == '\n')
            vec_push(rows, found.at[i]);
        line = strchr(end, '\n');
        line += line != NULL;
    }
}

struct cache_seed cache_seed_start(const struct repositories *repos)
{
    struct cache_seed seed = {.rows = memfd_create("seed", MFD_CLOEXEC)};
    if ((seed.child = fork()) != 0)
        return seed;
    struct cache rows = {0};
    vec_each (repo, repos)
        add_index_rows(repo, &rows);
    vec_sort(&rows, oid_compare);
    write_rows(seed.rows, &rows);
    _exit(0);
}

struct cache cache_seed_finish(struct cache_seed seed)
{
    AUTO_CLOSE int fd = seed.rows;
    if (seed.child < 0 || waitpid(seed.child, NULL, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return (struct cache){0};
    return read_rows(fd);
}
