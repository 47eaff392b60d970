/* Tells from stamps which git folders need a carry, and judges a remote that is a local path. */
#include "policy/base/digest.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/git/private.h"
#include "sandbox/watcher/watcher.h"

/* A git command writes several files in a row, and one carry should see them all. */
enum { SETTLE_MS = 25 };

struct watched {
    struct watch_client client; /* first, so that look can cast */
    struct git_private copy;
    char told[65]; /* the digest of the stamps for which the latest notice was sent */
};

static struct VEC(struct watched) all;
static struct strings guarded_repositories;

static void watch_git_folder(const char *folder, void *client)
{
    watch_folder(client, folder);
}

static void look(struct watch_client *client)
{
    ARENA_SCOPE;
    struct watched *one = (struct watched *)client;
    const char *stamps = git_private_uncarried(&one->copy, watch_git_folder, client);
    const char *digest = stamps ? digest_text(stamps) : NULL;
    if (!digest || str_eq(digest, one->told))
        return;
    watcher_notify(NOTICE_GIT, (unsigned)(one - all.at));
    memcpy(one->told, digest, sizeof one->told);
}

void git_folders_start(void)
{
    const char *text = watcher.setup.git_job;
    AUTO_JSON cJSON *job = text ? json_parse(text, strlen(text), "the git job") : NULL;
    if (text && !job)
        watcher_fail();
    guarded_repositories = json_strings(job, "repositories");
    for (const cJSON *json = json_first(job, "copies"); json; json = json->next)
        vec_push(&all, {{look, IN_CREATE | IN_DELETE | IN_MOVE | IN_CLOSE_WRITE | IN_ATTRIB,
                         .ignores = git_file_is_transient, .settle_ms = SETTLE_MS},
                        .copy = git_private_from_json(json)});
    vec_each (one, &all)
        if (watcher.setup.mount_table >= 0)
            watch_start(&one->client);
}

static bool is_uncarried(const struct git_private *copy)
{
    ARENA_SCOPE;
    return git_private_uncarried(copy, NULL, NULL);
}

/* The job of a killed run comes from the disk, and may be damaged. */
static bool is_written(const struct git_private *copy)
{
    ARENA_SCOPE;
    return copy->path && copy->folder && git_private_is_written(copy);
}

static int choose(bool (*is_chosen)(const struct git_private *copy), struct strings *answer)
{
    vec_each (one, &all)
        if (is_chosen(&one->copy))
            vec_push(answer, strf("%td", one - all.at));
    return 0;
}

int check_git_uncarried(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    return choose(is_uncarried, answer);
}

int check_git_written(const struct watcher_request *request, struct strings *answer)
{
    (void)request;
    return choose(is_written, answer);
}

/* A push to a local path runs the hooks there, so no sandbox may be able to write that repository.
 */
static bool trusts_path(const char *given)
{
    /* Git decodes %, and reads "/a@[b]/c" as the relative path "]/c". */
    if (*given != '/' || strpbrk(given, "%[") || strstr(given, ".."))
        return false;
    const char *path = path_clean(given);
    struct links links;
    if (path_within(path, "/proc") || path_within(path, "/dev") || watcher_links(&links) < 0)
        return false;
    /* Git tries each of these endings. Where no repository is yet, a later run could make one. */
    static const char *const endings[] = {"", "/.git", ".git", ".git/.git"};
    bool found = false;
    array_each (ending, endings) {
        struct resolved real = links_resolve(&links, strf("%s%s", path, *ending));
        if (real.suspect || (links_writable_root(&links, real.path) &&
                             !strings_has(&guarded_repositories, real.path)))
            return false;
        found = found || git_is_git_dir(real.path);
    }
    return found;
}

int check_git_remote(const struct watcher_request *request, struct strings *answer)
{
    if (trusts_path(request->text))
        vec_push(answer, request->text);
    return 0;
}
