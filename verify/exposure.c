#include "verify/exposure.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"
#include "policy/plan/sockets.h"

/* For all searches together; verify gives its launch a minute. */
enum { SEARCH_MS = 30000, BRIEF_PATHS_MAX = 64 };

/* Below the home. They hold only downloads, so reading them is harmless. */
static const char *const download_caches[] = {
    ".cache/pip",     ".cache/uv",       ".cargo/registry", ".fonts",  ".local/share/fonts",
    ".m2/repository", ".nuget/packages", ".npm/_cacache",   ".rustup",
};
/* The host's programs run, or are steered by, what lies in these. */
static const char *const program_trees[] = {"/usr", "/opt",     "/snap",
                                            "/run", "/var/lib", "/var/www"};
static const char *const program_folders[] = {"bin", "sbin", "shims", "site-packages"};

static const char *const secret_names[] = {
    ".env",
    ".env.local",
    ".env.prod*",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".pypirc",
    "credentials",
    "id_rsa",
    "id_dsa",
    "id_ecdsa_sk",
    "id_ecdsa",
    "id_ed25519",
    "id_ed25519_sk",
    "*_key",
    "*.key",
    "*key.pem",
    "*.p12",
    "*.pfx",
    "credentials.json",
    "*.kdbx",
    "*.tfstate",
    "credentials.toml",
};

struct search {
    bool (*wanted)(const char *path, unsigned char type);
    const char *skipped;
    bool first_only, gave_up;
    struct strings found;
};

static void search_folder(struct search *search, const char *path)
{
    static int64_t deadline;
    deadline = deadline ? deadline : monotonic_ms() + SEARCH_MS;
    search->gave_up = search->gave_up || monotonic_ms() > deadline || strlen(path) >= PATH_MAX;
    DIR *folder = search->gave_up || str_eq(path, search->skipped) ? NULL : opendir(path);
    struct strings below = {0};
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (str_eq(entry->d_name, ".") || str_eq(entry->d_name, ".."))
            continue;
        char child[PATH_MAX + NAME_MAX + 2];
        stpcpy(stpcpy(stpcpy(child, path), "/"), entry->d_name);
        struct stat status;
        unsigned char type = entry->d_type;
        if (type == DT_UNKNOWN && lstat(child, &status) == 0)
            type = IFTODT(status.st_mode);
        if (type == DT_DIR)
            vec_push(&below, strf("%s", child));
        else if (search->wanted(child, type))
            vec_push(&search->found, strf("%s", child));
    }
    if (folder)
        closedir(folder);
    vec_each (child, &below)
        if (!search->first_only || !search->found.count)
            search_folder(search, *child);
}

/* By its name, or because its owner closed it to others where the umask would not have. */
static bool looks_secret(const char *path, unsigned char type)
{
    struct stat status;
    if (type != DT_REG || lstat(path, &status) < 0 || !status.st_size)
        return false;
    array_each (name, secret_names)
        if (fnmatch(*name, path_name(path), 0) == 0)
            return true;
    if (status.st_mode & (S_IRGRP | S_IROTH) || strstr(path, "/.git/"))
        return false;
    mode_t mask = umask(0);
    umask(mask);
    return ~mask & (S_IRGRP | S_IROTH);
}

/* Programs keep their settings and logins in the dot files of a home, ours or another user's. */
static bool is_program_state(const struct subject *subject, const char *path)
{
    const char *personal = path_within(path, subject->home);
    return personal ? personal[0] == '.' : strstr(path, "/.") != NULL;
}

static bool is_download_cache(const struct subject *subject, const char *path)
{
    array_each (cache, download_caches)
        if (path_within(path, path_join(subject->home, *cache)))
            return true;
    return false;
}

/* Why more than a project's files may be there, or null. */
static const char *objection_to(const struct subject *subject, const char *path)
{
    const struct plan plan = {.host = &(struct host){.home = subject->home}};
    const char *objection = folder_objection(&plan, path);
    if (objection)
        return strf("%s %s", path, objection);
    if (is_program_state(subject, path))
        return strf("programs keep their settings and logins in %s", path);
    vec_each (target, &subject->brief.dotfiles)
        if (path_within(*target, path) || path_within(path, *target))
            return strf("a dot file of your home is a symlink to %s", *target);
    return NULL;
}

static const char *holds_programs(const struct subject *subject, const char *path, const char *own)
{
    const char *search_path = env_get(&subject->env, "PATH");
    struct strings entries = str_split(search_path ? search_path : "", ":");
    vec_each (entry, &entries) {
        const char *folder = **entry == '/' ? canonical_path(*entry) : NULL;
        folder = folder || **entry != '/' ? folder : path_clean(*entry);
        if (!folder || path_within(folder, own))
            continue;
        /* A toolchain's libraries lie beside its bin folder. */
        bool beside = str_eq(path_name(folder), "bin") && !path_within(own, path_parent(folder)) &&
                      !path_within(subject->home, path_parent(folder));
        if (path_within(folder, path) || path_within(path, beside ? path_parent(folder) : folder))
            return strf("%s is on PATH", folder);
    }
    array_each (tree, program_trees)
        if (path_within(path, *tree) && !path_within(own, *tree))
            return strf("the host's programs use what is in %s", *tree);
    array_each (name, program_folders)
        if (strstr(strf("%s/", path), strf("/%s/", *name)))
            return strf("the host runs what is in a folder named %s", *name);
    return is_program(path) ? strf("%s is a program", path) : NULL;
}

static struct exposure exposure_of_contents(const char *path, const char *own)
{
    struct search search = {.wanted = looks_secret, .skipped = own, .first_only = true};
    if (is_folder(path))
        search_folder(&search, path);
    else if (looks_secret(path, DT_REG))
        vec_push(&search.found, path);
    if (search.found.count)
        return (struct exposure){COST_CREDENTIALS,
                                 strf("%s has the name or mode of a secret", search.found.at[0])};
    if (search.gave_up)
        return (struct exposure){COST_UNKNOWN, "it is too large to search; name less of it"};
    return (struct exposure){COST_NONE, NULL};
}

struct exposure exposure_of(const struct subject *subject, const char *path, bool writable,
                            const char *own)
{
    const char *real = canonical_path(path);
    real = real ? real : path;
    const struct mount *row = subject_row(subject, real);
    bool shown = row_shows_host(row);
    struct stat status = {0};
    if (shown && stat(real, &status) == 0 && S_ISSOCK(status.st_mode))
        return (struct exposure){COST_SOCKET, "all that the service behind it can do"};
    if (path_within(real, own) ||
        (shown && !writable && mount_is_system(subject_base_row(subject, real))))
        return (struct exposure){COST_NONE, "that is shown anyway"};
    if (!writable && S_ISREG(status.st_mode) && !status.st_size)
        return (struct exposure){COST_NONE, "an empty file can be read"};

    /* A missing path is judged too: a later step of a CI job may create it. */
    const char *const names[] = {path, real};
    array_each (name, names) {
        const char *reason = objection_to(subject, *name);
        if (writable && (reason || (reason = holds_programs(subject, *name, own))))
            return (struct exposure){COST_CODE, reason};
        if (reason && !is_download_cache(subject, path))
            return (struct exposure){COST_CREDENTIALS, reason};
    }
    struct exposure exposure = shown ? exposure_of_contents(real, own) : (struct exposure){0};
    if (exposure.cost == COST_NONE)
        exposure.detail = !shown     ? "it is missing or hidden, so nothing is shown"
                          : writable ? "its files can be read and changed"
                                     : "its files can be read";
    return exposure;
}

static bool is_socket(const char *path, unsigned char type)
{
    /* The listing tells the type of what lies under a mount, and lstat that of the mount. */
    struct stat status;
    return type == DT_SOCK && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

/* Under --here, a server of this run may have bound it, perhaps by a relative name. */
static bool is_bound_inside(const struct strings *bound, const char *path)
{
    vec_each (name, bound)
        if (**name == '/' ? str_eq(*name, path) : str_eq(path_name(*name), path_name(path)))
            return true;
    return false;
}

struct socket_search exposure_sockets(const struct subject *subject)
{
    struct socket_search sockets = {0};
    struct search search = {.wanted = is_socket};
    const char *searched = NULL;
    /* /usr and /opt can be vast, so only the sockets that the host's kernel lists count there. */
    vec_each (row, &subject->rows) {
        if (!mount_shows_host(row) || !str_eq(row->source, row->path) || mount_is_system(row) ||
            (searched && path_within(row->path, searched)))
            continue;
        search_folder(&search, searched = row->path);
        if (search.gave_up && is_folder(row->path))
            vec_push(&sockets.unsearched, row->path);
        search.gave_up = false;
    }
    vec_each (path, &subject->brief.sockets)
        strings_add_once(&search.found, *path);

    bool jailed = !subject_set_to(subject, KEY_EGRESS_JAIL, "0");
    struct strings bound = jailed && !subject->brief.mark ? bound_sockets() : (struct strings){0};
    vec_each (path, &search.found)
        if (!is_bound_inside(&bound, *path))
            vec_push(&sockets.found, *path);
    strings_sort(&sockets.found);
    return sockets;
}

static bool is_partly_shown(const struct plan *plan, const char *path)
{
    vec_each (row, &plan->mounts)
        if (mount_shows_host(row) && !mount_is_system(row) &&
            (path_within(path, row->path) || path_within(row->path, path)))
            return true;
    return false;
}

static void add_dotfiles(const struct plan *plan, const char *folder, const char *prefix,
                         struct strings *targets)
{
    struct strings names = {0};
    list_folder(AT_FDCWD, folder, &names);
    vec_each (name, &names) {
        const char *link = path_join(folder, *name);
        const char *target =
            str_after(*name, prefix) && read_link(AT_FDCWD, link) ? canonical_path(link) : NULL;
        if (target && is_partly_shown(plan, target) && targets->count < BRIEF_PATHS_MAX &&
            !path_within(plan->workspace, target))
            strings_add_once(targets, target);
    }
}

void exposure_brief(const struct plan *plan, struct brief *brief)
{
    struct strings sockets = plan_shown_sockets(plan);
    vec_each (path, &sockets)
        if (brief->sockets.count < BRIEF_PATHS_MAX)
            vec_push(&brief->sockets, *path);
    add_dotfiles(plan, plan->host->home, ".", &brief->dotfiles);
    add_dotfiles(plan, path_join(plan->host->home, ".config"), "", &brief->dotfiles);
}
