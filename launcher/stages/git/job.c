#include "launcher/stages/git/job.h"

#include <unistd.h>

#include "launcher/stages/review/pending.h"
#include "launcher/watcher.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/borrowed.h"
#include "sandbox/warden/git/carry.h"

enum { ROUNDS = 5, ROUND_PAUSE_US = 50000, ANSWERS_MAX = 1000 };

static cJSON *member(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* What the warden reads of one copy besides its git folder: no more than the sandbox sees. */
static struct strings paths_to_read(const struct plan *plan, const struct git_private *copy)
{
    struct strings paths = {0}, borrowed = {0};
    vec_each (tree, &copy->trees) {
        if (tree->path)
            vec_push(&paths, tree->path);
        git_add_borrowed(plan, strf("%s/objects", git_member_path(copy->path, tree->member)),
                         &borrowed);
    }
    git_add_borrowed(plan, path_join(copy->path, "objects"), &borrowed);
    vec_each (store, &borrowed)
        if (plan_host_path(plan, *store))
            vec_push(&paths, *store);
    return paths;
}

cJSON *git_job_new(const struct plan *plan, uint64_t started)
{
    const struct git_plan *git = plan->git;
    struct strings roots = {0}, hidden = {0}, gitlinks = {0}, hooks_paths = {0}, repositories = {0};
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE && str_eq(row->source, row->path))
            vec_push(&roots, row->path);
        else if (row->kind == MOUNT_HIDE)
            vec_push(&hidden, row->path);
    vec_each (repo, &git->repos) {
        vec_each (gitlink, &repo->gitlinks)
            vec_push(&gitlinks, *gitlink);
        if (repo->hooks_path)
            vec_push(&hooks_paths, repo->hooks_path);
        if (repo->work_tree)
            vec_push(&repositories, repo->work_tree);
        vec_push(&repositories, repo->git_dir);
    }
    cJSON *job = cJSON_CreateObject(), *copies = cJSON_AddArrayToObject(job, "copies");
    cJSON_AddNumberToObject(job, "version", 1);
    cJSON_AddNumberToObject(job, "started", (double)started);
    cJSON_AddBoolToObject(job, "pushes_upstream", git->pushes_upstream);
    cJSON_AddObjectToObject(job, "answers");
    json_add_string(job, "git", git->program);
    json_add_string(job, "workspace", plan->workspace);
    json_add_string(job, "review", review_folder(plan->host, plan->workspace));
    json_add_strings(job, "roots", &roots);
    json_add_strings(job, "hidden", &hidden);
    json_add_strings(job, "folders", &git->folders);
    json_add_strings(job, "repositories", &repositories);
    json_add_strings(job, "gitlinks", &gitlinks);
    json_add_strings(job, "hooks_paths", &hooks_paths);
    json_add_strings(job, "filters", &git->filters);
    vec_each (copy, &git->copies) {
        cJSON *json = json_append_object(copies);
        struct strings paths = paths_to_read(plan, copy);
        git_private_to_json(copy, json);
        json_add_strings(json, "read", &paths);
    }
    return job;
}

int git_round_start(struct git_round *round, const bool *chosen, bool report)
{
    ARENA_SCOPE;
    AUTO_JSON cJSON *input = cJSON_CreateObject();
    for (cJSON *item = round->job->child; item; item = item->next)
        if (!str_eq(item->string, "copies"))
            cJSON_AddItemReferenceToObject(input, item->string, item);
    cJSON_AddBoolToObject(input, "report", report);
    /* A descriptor of its own, through which the warden sees who else uses a copy. */
    AUTO_CLOSE int users =
        open_exact(AT_FDCWD, path_join(round->folder, PRIVATE_USERS), O_RDONLY, 0);
    struct warden_job job = {"git", input, .git = json_string(input, "git"), .lock = users};
    /* At exit the warden disarms repositories that the run made in the work trees. It never writes
     * a git folder for that. */
    strings_extend(report ? &job.write : &job.read, json_strings(input, "roots"));
    if (report) {
        AUTO_CLOSE int review = make_folders(AT_FDCWD, json_string(input, "review"), 0700);
        if (review >= 0)
            vec_push(&job.write, json_string(input, "review"));
        strings_extend(&job.read, json_strings(input, "folders"));
    }
    cJSON *copies = cJSON_AddArrayToObject(input, "copies");
    for (cJSON *copy = member(round->job, "copies")->child; copy; copy = copy->next) {
        if (!*chosen++)
            continue;
        const char *path = json_string(copy, "path"), *folder = json_string(copy, "folder");
        struct strings seen = json_strings(copy, "read"), roots = json_strings(input, "roots");
        cJSON_AddItemReferenceToArray(copies, copy);
        vec_each (one, &seen)
            if (!path_within_any(*one, &roots))
                vec_push(&job.read, *one);
        if (!report)
            vec_push(&job.read, path);
        strings_extend(&job.concealed, strings_from(LIST(path, folder)));
        strings_extend(&job.hostile, strings_from(LIST(path_join(folder, PRIVATE_INSIDE),
                                                       path_join(folder, PRIVATE_MOUNTS))));
    }
    return users < 0 ? -1 : warden_start(&round->warden, &job);
}

static bool trusts_path(const struct git_round *round, const char *path)
{
    struct strings answer;
    return watcher_check_git(round->host->state_dir, round->job, CHECK_GIT_REMOTE, path, &answer) ==
               0 &&
           answer.count;
}

static void answer_question(struct git_round *round, const char *path)
{
    cJSON *answers = member(round->job, "answers");
    if (answers && cJSON_GetArraySize(answers) >= ANSWERS_MAX)
        cJSON_DeleteItemFromObjectCaseSensitive(round->job, "answers");
    else if (answers && !member(answers, path))
        cJSON_AddBoolToObject(answers, path, trusts_path(round, path));
}

int git_round_finish(struct git_round *round, struct strings *lines)
{
    struct buffer output;
    if (warden_finish(&round->warden, &output) < 0)
        return fail("git's changes have not reached the host: %s. The next launch tries again",
                    failure());
    const char *obstacle = NULL;
    for (const char *text = output.at; text < output.at + output.count; text += strlen(text) + 1) {
        if (*text == CARRY_LINE && lines)
            strings_add_once(lines, text + 1);
        if (*text == CARRY_QUESTION)
            answer_question(round, text + 1);
        if (*text == CARRY_AGAIN || (*text == CARRY_QUESTION && !obstacle))
            obstacle = strf("git's changes have not all reached %s", text + 1);
    }
    return obstacle ? fail("%s", obstacle) : 0;
}

int git_rounds(struct git_round *round, const bool *chosen, bool report)
{
    struct strings lines = {0};
    int result = -1;
    for (int number = 0; result < 0 && number < ROUNDS; number++) {
        usleep(number * ROUND_PAUSE_US);
        result = git_round_start(round, chosen, report) < 0 ? -1 : git_round_finish(round, &lines);
        if (result < 0 && warden_interrupted())
            break;
    }
    vec_each (line, &lines)
        say("%s", *line);
    return result;
}
