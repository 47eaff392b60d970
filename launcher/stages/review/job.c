#include "launcher/stages/review/job.h"

#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

struct review_job review_job_new(const char *action, const char *workspace, const char *folder)
{
    struct review_job job = {{.name = "review"}, cJSON_CreateObject(), .site.workspace = workspace};
    job.warden.input = job.input;
    job.site.store = review_store(folder);
    job.site.state = path_parent(path_parent(path_parent(folder)));
    json_add_string(job.input, "action", action);
    json_add_string(job.input, "folder", folder);
    vec_push(&job.warden.write, folder);
    return job;
}

void review_job_free(struct review_job *job)
{
    cJSON_Delete(job->input);
}

void review_job_show(struct review_job *job, const struct scope *scope, bool writable)
{
    vec_each (root, &scope->roots)
        vec_push(writable ? &job->warden.write : &job->warden.read, *root);
    vec_each (folder, &scope->guarded)
        if (!path_within_any(*folder, &scope->roots))
            vec_push(&job->warden.read, *folder);
}

int review_job_run(struct review_job *job, struct buffer *output)
{
    const char *folder = json_string(job->input, "folder");
    /* Where no run was ever started, `review` must leave no sign that one was. */
    bool launched = is_folder(path_parent(folder));
    AUTO_CLOSE int made = launched ? make_folders(AT_FDCWD, folder, 0700) : -1;
    AUTO_CLOSE int store = made < 0 ? -1 : make_folders(AT_FDCWD, job->site.store, 0700);
    snapshot_add_site(&job->warden, job->input, &job->site, false);
    return launched && store < 0 ? -1 : snapshot_run_job(&job->site, &job->warden, output);
}

void review_say(const char *lines)
{
    /* The run may have left the text concealed, or in line-drawing characters. */
    static const char legible[] = "\033[0m\033(B\017";
    struct strings each = str_split(lines, "\n");
    if (each.count && isatty(STDERR_FILENO))
        (void)write_all(STDERR_FILENO, legible, sizeof legible - 1);
    vec_each (line, &each)
        say("%s", *line);
}
