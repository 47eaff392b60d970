/* What of the user's own set-up does not hold inside: the plan's gaps, and those that take too long
 * to find at each launch. */
#include <glob.h>
#include <sys/stat.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"
#include "policy/tools/gaps.h"
#include "policy/tools/servers.h"
#include "policy/tools/settings.h"
#include "verify/doctor/doctor.h"

#define NIX_SOCKET "/nix/var/nix/daemon-socket/socket"

static void find_uncarried_files(struct plan *plan)
{
    for (const struct tool *tool = tools; tool->name; tool++) {
        for (const struct tool_file *file = tool->files; !file->format && file->name; file++) {
            const char *path = tool_file_path(plan, file, &plan->host->env);
            if (plan_show_named(plan, path, false, tool->name))
                gap_add(plan, GAP_SETTINGS, GAP_DOCTOR, gap_read_line(plan, path),
                        "%s goes without %s; showing it gives away any token in it", tool->name,
                        path);
        }
    }
}

/* Poetry and Pipenv put this in an environment's name: six bytes of SHA-256, in URL-safe base64. */
static const char *short_hash(const char *path)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint64_t bits = strtoull(str_slice(digest_text(path), 12), NULL, 16);
    char *hash = arena_alloc(9);
    for (int i = 0; i < 8; i++)
        hash[i] = digits[bits >> (42 - 6 * i) & 63];
    return hash;
}

static void find_host_environments(struct plan *plan)
{
    static const struct {
        const char *tool, *hashed;
        struct tool_file store;
    } managers[] = {
        {"Poetry", "", {.variable = "XDG_CACHE_HOME", ".cache", "pypoetry/virtualenvs"}},
        {"Pipenv", "/Pipfile", {.variable = "XDG_DATA_HOME", ".local/share", "virtualenvs"}},
    };
    array_each (manager, managers) {
        const char *store = tool_file_path(plan, &manager->store, &plan->host->env);
        const char *hash = short_hash(strf("%s%s", plan->cwd, manager->hashed));
        CLEANUP(globfree) glob_t found = {0};
        glob(strf("%s/*-%s*", path_as_pattern(store), hash), 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *path = found.gl_pathv[i], *real = links_resolve(plan->links, path).path;
            if (!str_eq(plan_host_path(plan, real), real))
                gap_add(plan, GAP_TOOLCHAIN, GAP_DOCTOR, gap_read_line(plan, path),
                        "%s makes a new, empty environment inside, since the host's is not shown",
                        manager->tool);
        }
    }
}

static void find_system_links(struct plan *plan)
{
    struct strings entries = str_split(host_path(plan->host), ":"), seen = {0};
    vec_each (entry, &entries) {
        const char *folder = **entry == '/' ? canonical_path(*entry) : NULL;
        struct strings names = {0};
        if (!folder || strings_has(&seen, folder) || !mount_is_system(plan_mount_at(plan, folder)))
            continue;
        vec_push(&seen, folder);
        list_folder(AT_FDCWD, folder, &names);
        vec_each (name, &names) {
            const char *link = path_join(folder, *name);
            const char *real = read_link(AT_FDCWD, link) ? canonical_path(link) : NULL;
            if (real && is_program(real) && plan_show_named(plan, link, false, "PATH"))
                gap_add(plan, GAP_TOOLCHAIN, GAP_DOCTOR, gap_read_line(plan, link),
                        "%s leads to %s, which is not shown inside", link, real);
        }
    }
}

static void find_unguarded_servers(struct plan *plan)
{
    struct live_servers servers = servers_find(plan);
    vec_each (server, &servers)
        gap_add(plan, GAP_SERVER, GAP_DOCTOR, config_line(KEY_PROTECT, server->folder),
                "a server outside holds %s, which would look stale to a second one inside",
                server->pid_file);
}

static void look_at_nix(const struct plan *plan, struct findings *lines)
{
    struct stat status;
    const char *real = canonical_path(NIX_SOCKET);
    if (!real || stat(real, &status) < 0 || !S_ISSOCK(status.st_mode)) {
        doctor_say(lines, TOPIC_NIX, STATUS_ABSENT, "the host has no socket of its daemon");
    } else if (plan_host_path(plan, real)) {
        doctor_say(lines, TOPIC_NIX, STATUS_OK, "its daemon's socket is shared");
    } else {
        struct finding *line = doctor_say(
            lines, TOPIC_NIX, STATUS_WARNING,
            "nix cannot build or enter a shell inside; its daemon downloads outside the network "
            "policy, and gives root on the host to a user in trusted-users");
        vec_push(&line->fix, config_line(KEY_ALLOW_SOCKET, NIX_SOCKET));
    }
}

void doctor_tools(const struct patient *patient, struct findings *lines)
{
    static const struct {
        enum topic topic;
        const char *all_well;
    } topics[] = {
        [GAP_SETTINGS] = {TOPIC_TOOL_SETTINGS, "none is left out"},
        [GAP_GIT] = {TOPIC_GIT_PROGRAMS, "no hook or filter names a hidden file"},
        [GAP_AGENT] = {TOPIC_AGENT_FILES, "no instruction file or script is hidden"},
        [GAP_TOOLCHAIN] = {TOPIC_ENVIRONMENTS, "no variable or link names a hidden one"},
        [GAP_SERVER] = {TOPIC_SERVERS, "none keeps its data in a writable folder"},
    };
    if (!patient->plan)
        return;
    /* The searches add to a copy's gaps, and to nothing else. */
    struct gaps gaps = {0};
    struct plan plan = *patient->plan;
    vec_each (gap, plan.gaps)
        vec_push(&gaps, *gap);
    plan.gaps = &gaps;
    find_uncarried_files(&plan);
    find_host_environments(&plan);
    find_system_links(&plan);
    find_unguarded_servers(&plan);

    array_each (row, topics) {
        size_t before = lines->count;
        vec_each (gap, &gaps) {
            if (gap->topic != row - topics)
                continue;
            struct finding *line = doctor_say(
                lines, row->topic, STATUS_WARNING, "%s%s", gap->text,
                gap->fix && gap->topic != GAP_SERVER ? "; allow it only if you set that up" : "");
            if (gap->fix)
                vec_push(&line->fix, gap->fix);
        }
        if (row->topic == TOPIC_AGENT_FILES && !plan.request.agent)
            doctor_say(lines, row->topic, STATUS_ABSENT, "name an agent with --agent");
        else if (lines->count == before)
            doctor_say(lines, row->topic, STATUS_OK, "%s", row->all_well);
    }
    look_at_nix(&plan, lines);
}
