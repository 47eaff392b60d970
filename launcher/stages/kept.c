/* Work never vanishes in silence: ordinary files left in the fresh home are kept, and named. So are
 * the dot files that look like work. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "launcher/stages/review/job.h"
#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/plan.h"

/* Tools fill the home with histories and caches. These are what a person or an agent edits. */
static const char *const *const dot_work =
    LIST(".*rc", ".*profile", ".*env", ".*aliases", ".*config", ".*ignore*", ".*.conf", ".*.md",
         ".*.txt", ".*.sh", ".pgpass", ".ssh/config", ".ssh/id_*", ".ssh/authorized_keys",
         ".aws/config", ".aws/credentials", ".kube/config", ".cargo/config.toml",
         ".m2/settings.xml", ".local/bin/*", ".config/*/*.conf", ".config/git/*", ".config/nvim/*",
         ".config/autostart/*", ".config/systemd/*");

enum origin { MADE_INSIDE, MADE_BY_PLAN, LEADS_TO_PLAN };

static enum origin origin_of(const struct plan *plan, const char *path)
{
    /* A parent comes before its children. */
    vec_each (row, &plan->mounts)
        if (path_within(row->path, path))
            return str_eq(row->path, path) ? MADE_BY_PLAN : LEADS_TO_PLAN;
    return MADE_INSIDE;
}

static bool leads_to_dot_work(const char *folder)
{
    for (const char *const *pattern = dot_work; *pattern; pattern++)
        for (const char *end = *pattern; (end = strchr(end + 1, '/'));)
            if (fnmatch(str_slice(*pattern, (size_t)(end - *pattern)), folder, FNM_PATHNAME) == 0)
                return true;
    return false;
}

/* Whether the run has written a file there, or changed the copy that it was given. */
static bool is_written(const struct run *run, int home, const char *path)
{
    const char *inside = path_join(run->plan->home, path);
    const struct mount *row = plan_mount_at(run->plan, inside);
    enum origin origin = origin_of(run_sandbox(run)->plan, inside);
    AUTO_CLOSE int fd = open_exact(home, path, O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    /* Yarn notes in its file when it last looked for an update. */
    if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size || str_eq(path, ".yarnrc"))
        return false;
    if (row->kind != MOUNT_COPY || !S_ISREG(status.st_mode))
        return origin == MADE_INSIDE && (!S_ISDIR(status.st_mode) || strchr(path, '/'));
    return !str_eq(read_file_exact(home, path, row->size, NULL), row->content);
}

static bool is_worktree(int home, const char *path)
{
    AUTO_CLOSE int fd = open_exact(home, path_join(path, ".git"), O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static void find_work(const struct run *run, int home, const char *folder, struct strings *work)
{
    AUTO_CLOSE int fd = open_folder_exact(home, folder);
    bool top = str_eq(folder, ".");
    struct strings names;
    if (fd < 0 || list_folder(fd, ".", &names) < 0)
        return;
    vec_each (name, &names) {
        const char *path = top ? *name : path_join(folder, *name);
        /* The rows of the grants count too: their mount points are no work. */
        enum origin origin = origin_of(run_sandbox(run)->plan, path_join(run->plan->home, path));
        bool hidden = path[0] == '.';
        if ((origin == MADE_INSIDE && (!hidden || is_worktree(home, path))) ||
            (str_matches_any(path, dot_work, FNM_PATHNAME) && is_written(run, home, path)))
            vec_push(work, path);
        else if (origin != MADE_BY_PLAN && (!hidden || leads_to_dot_work(path) || top))
            find_work(run, home, path, work);
    }
}

/* The warden reads and copies the files. */
static int keep(const struct run *run, int home, const struct strings *work)
{
    const char *name = strf("kept/%s", run->id);
    AUTO_CLOSE int made = make_folders(run->state, name, 0700);
    const char *folder =
        made < 0 ? NULL : canonical_path(path_join(run->plan->host->state_dir, name));
    if (!folder)
        return -1;
    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "folder", folder);
    json_add_strings(input, "paths", work);
    json_add_strings(input, "git_folders", &run->plan->git->folders);
    struct warden_job job = {"kept", input, .read = run->plan->git->folders,
                             .write = strings_from(LIST(folder)), .lock = home};
    struct buffer lines;
    if (warden_run(&job, &lines) < 0)
        return fail("%s. Run no git in %s", failure(), folder);
    review_say(lines.at);
    return 0;
}

static void after(struct run *run)
{
    if (!run->started || !run_keeps_records(run))
        return;
    AUTO_CLOSE int home = run_open_scratch(run, run->plan->home);
    struct strings work = {0};
    if (home >= 0)
        find_work(run, home, ".", &work);
    if (work.count && keep(run, home, &work) < 0)
        say("~/%s was written outside the workspace and could not be kept whole: %s", work.at[0],
            failure());
    vec_each (path, &work) {
        if (!is_worktree(home, *path))
            continue;
        say("for a git worktree that lasts, make its folder on the host and add: allow-write = %s",
            path_join(run->plan->home, *path));
        break;
    }
}

const struct stage stage_kept = {.after = after};
