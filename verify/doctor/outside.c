/* The topics that are looked at from the host. They work when no sandbox can start. */
#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/copies.h"
#include "policy/entry.h"
#include "policy/net/log.h"
#include "policy/net/policy.h"
#include "policy/places.h"
#include "policy/prerequisites.h"
#include "policy/tools/gaps.h"
#include "probes/attempt.h"
#include "verify/doctor/doctor.h"

static void look_at_kernel(const struct patient *patient, struct findings *lines)
{
    (void)patient;
    struct utsname system = {0};
    uname(&system);
    bool old = strverscmp(system.release, "5.14") < 0;
    doctor_say(lines, TOPIC_KERNEL, old ? STATUS_FAILED : STATUS_OK, "Linux %s on %s%s",
               system.release, system.machine, old ? "; 5.14 or later is needed" : "");
}

/* AppArmor lets the namespace be made, and refuses the first use of a capability in it. */
static int use_namespaces(const void *unused)
{
    (void)unused;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_PRIVATE, NULL) < 0)
        return errno == EINVAL ? EPERM : errno;
    return unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWPID) < 0 ? errno : 0;
}

static void try_user_namespaces(const struct patient *patient, struct findings *lines)
{
    (void)patient;
    int error = try_in_child(use_namespaces, NULL);
    struct finding *line =
        doctor_say(lines, TOPIC_USER_NAMESPACES, error ? STATUS_FAILED : STATUS_OK, "%s",
                   error ? userns_obstacle(error) : "they can be made and used");
    line->command = "unshare(CLONE_NEWUSER | CLONE_NEWNS), mount";
    line->exit_code = error;
    line->errors = error ? strerror(error) : NULL;
}

/* A trial keeps no records, so it starts where a real launch has no room for them. */
static int room_for_records(const struct host *host, const char **folder)
{
    for (*folder = host->state_dir; !file_exists(AT_FDCWD, *folder) && !str_eq(*folder, "/");)
        *folder = path_parent(*folder);
    struct statvfs disk;
    if (access(strf("%s/.", *folder), W_OK) < 0 || statvfs(*folder, &disk) < 0)
        return errno;
    return disk.f_blocks && !(host->uid ? disk.f_bavail : disk.f_bfree) ? ENOSPC : 0;
}

static void look_at_launch(const struct patient *patient, struct findings *lines)
{
    if (!patient->plan)
        return;
    const char *folder = NULL;
    int error = room_for_records(patient->host, &folder);
    if (error) {
        struct finding *line =
            doctor_say(lines, TOPIC_LAUNCH, STATUS_FAILED, "a launch needs room to write in %s",
                       patient->host->state_dir);
        line->command = strf("access, statvfs(%s)", folder);
        line->exit_code = error;
        line->errors = strerror(error);
    }
    bool failed = patient->launch_error;
    if (error && !failed)
        return;
    struct finding *line = doctor_say(lines, TOPIC_LAUNCH, failed ? STATUS_FAILED : STATUS_OK, "%s",
                                      failed ? "no sandbox starts" : "a sandbox starts");
    line->command = "a trial launch";
    line->exit_code = patient->launch_status < 0 ? EXIT_SANDBOX_FAILED : patient->launch_status;
    line->errors = patient->launch_error;
}

static void look_at_install(const struct patient *patient, struct findings *lines)
{
    if (!is_program(SUPERVISOR_PATH)) {
        doctor_say(lines, TOPIC_INSTALL, STATUS_FAILED, SUPERVISOR_PATH " is missing");
        return;
    }
    struct strings names = entry_names(), paths = installed_paths(), faults = {0}, installed = {0};
    vec_each (name, &names) {
        const char *path = path_join(WRAPPER_DIR, *name);
        if (!is_wrapper(path))
            vec_push(&faults, strf("%s is %s", path,
                                   file_exists(AT_FDCWD, path) ? "not our wrapper" : "missing"));
    }
    struct stat status;
    vec_each (path, &paths)
        if (stat(*path, &status) == 0 && (status.st_uid || status.st_mode & S_IWOTH))
            vec_push(&faults, strf("%s is not root's alone", *path));
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (agent_installed(agent))
            vec_push(&installed, agent->name);

    if (faults.count)
        doctor_say(lines, TOPIC_INSTALL, STATUS_WARNING, "%s; run: sudo claude-sandbox install",
                   some_of(&faults, "; "));
    else if (patient->agent ? !agent_installed(patient->agent) : !installed.count)
        doctor_say(lines, TOPIC_INSTALL, STATUS_WARNING,
                   "%s is installed; run: sudo claude-sandbox install --fetch %s",
                   patient->agent ? strf("no %s", patient->agent->name) : "no agent",
                   patient->agent ? patient->agent->name : "NAME");
    else
        doctor_say(lines, TOPIC_INSTALL, STATUS_OK, CLAUDE_SANDBOX_VERSION ", with %s",
                   strings_join(&installed, ", "));
}

static void look_at_path_order(const struct patient *patient, struct findings *lines)
{
    struct strings shadows = entry_shadows(patient->host);
    struct strings folders = str_split(host_path(patient->host), ":");
    bool listed = false;
    vec_each (folder, &folders)
        listed = listed || (**folder == '/' && str_eq(path_clean(*folder), WRAPPER_DIR));
    if (shadows.count)
        doctor_say(lines, TOPIC_PATH_ORDER, STATUS_WARNING,
                   "ahead of the wrapper, and so without the sandbox: %s", some_of(&shadows, ", "));
    else if (!listed)
        doctor_say(lines, TOPIC_PATH_ORDER, STATUS_WARNING, WRAPPER_DIR " is not on PATH");
    else
        doctor_say(lines, TOPIC_PATH_ORDER, STATUS_OK, "the wrappers come first");
}

/* install leaves alone what a package manager owns, and a script that it cannot judge. */
static const char *unwrapped_remedy(const struct agent_copy *copy)
{
    if (copy->kind == COPY_IDE)
        return "the editor starts it, so use its terminal";
    if (str_eq(path_parent(copy->path), "/usr/bin"))
        return "once sudo claude-sandbox install has adopted it, remove it with what installed it";
    return "run sudo claude-sandbox install, and remove it if it stays";
}

static void look_at_unwrapped(const struct patient *patient, struct findings *lines)
{
    const struct host *host = patient->host;
    size_t before = lines->count;
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        struct agent_copies copies = agent_copies(agent, host->home, host_path(host));
        vec_each (copy, &copies)
            if (copy->kind != COPY_ASIDE && (!patient->agent || patient->agent == agent))
                doctor_say(lines, TOPIC_UNWRAPPED, STATUS_WARNING,
                           "%s runs without the sandbox; %s", copy->path, unwrapped_remedy(copy));
    }
    if (lines->count == before)
        doctor_say(lines, TOPIC_UNWRAPPED, STATUS_OK, "none in the usual places");
}

/* A gap has a topic of its own. */
static bool is_gap(const struct plan *plan, const char *notice)
{
    vec_each (gap, plan->gaps)
        if (gap->notice == notice)
            return true;
    return false;
}

static void look_at_configuration(const struct patient *patient, struct findings *lines)
{
    if (!patient->plan) {
        doctor_say(lines, TOPIC_CONFIGURATION, STATUS_FAILED, "%s", patient->plan_error);
        return;
    }
    const struct strings *files = &patient->plan->config->files;
    doctor_say(lines, TOPIC_CONFIGURATION, STATUS_OK, "%s",
               files->count ? some_of(files, ", ") : "the defaults");
    vec_each (notice, &patient->plan->notices)
        if (!is_gap(patient->plan, *notice))
            doctor_say(lines, TOPIC_CONFIGURATION, STATUS_WARNING, "%s", *notice);
    doctor_secrets(patient->plan, lines);
}

/* Behind a proxy, a host needs none. */
static void look_at_resolvers(const struct patient *patient, struct findings *lines)
{
    const struct net_policy *net = patient->plan ? patient->plan->net : NULL;
    if (net && !net->proxies.of[PROXY_HTTPS].at.host && !net->resolv.names_a_server)
        doctor_say(lines, TOPIC_DNS, STATUS_WARNING, "the host's " RESOLV_CONF " names no server");
}

static void look_at_denials(const struct patient *patient, struct findings *lines)
{
    if (patient->denials_error) {
        doctor_say(lines, TOPIC_DENIALS, STATUS_WARNING, "%s", patient->denials_error);
        return;
    }
    vec_each (denial, &patient->denials) {
        struct finding *line = doctor_say(lines, TOPIC_DENIALS, STATUS_WARNING, "%s at %s: %s",
                                          log_target(denial), denial->time, denial->rule);
        if (denial->allow)
            vec_push(&line->fix, denial->allow);
    }
    if (!patient->denials.count)
        doctor_say(lines, TOPIC_DENIALS, STATUS_OK, "none in the connection log");
}

static void withdraw_locked_fixes(const struct config *config, struct finding *line)
{
    struct strings free = {0};
    vec_each (fix, &line->fix) {
        const char *lock = config_lock_against(config, *fix);
        if (!lock)
            vec_push(&free, *fix);
        else
            line->evidence =
                strf("%s; %s, so ask its administrator for: %s", line->evidence, lock, *fix);
    }
    line->fix = free;
}

void doctor_outside(const struct patient *patient, struct findings *lines)
{
    static void (*const topics[])(const struct patient *, struct findings *) = {
        look_at_kernel,     try_user_namespaces, look_at_launch,        look_at_install,
        look_at_path_order, look_at_unwrapped,   look_at_configuration, look_at_denials,
        look_at_resolvers,  doctor_mcp,          doctor_tools,
    };
    array_each (topic, topics)
        (*topic)(patient, lines);
    if (patient->plan)
        vec_each (line, lines)
            withdraw_locked_fixes(patient->plan->config, line);
}
