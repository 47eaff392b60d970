/* isolate prune: clears what a tool left when it ran without a sandbox. An entry goes only if its
 * own marker file says which folder it belongs to; a name proves nothing. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/commands/isolate/isolate.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

struct pruning {
    const char *root, *marker, *path;
    bool delete, json;
};

static int read_options(struct pruning *pruning, struct call *call)
{
    const struct option options[] = {{"--marker", .value = &pruning->marker},
                                     {"--path", .value = &pruning->path},
                                     {"--delete", .flag = &pruning->delete},
                                     {"--json", .flag = &pruning->json},
                                     {0}};
    struct host host;
    if (call_options(call, options, OPERANDS_WORDS) < 0 || host_gather(&host, &call->env) < 0)
        return -1;
    /* An empty word is most likely a script's unset variable. */
    if (call->args.count != 1 || !*call->args.at[0] || !pruning->marker || !*pruning->marker ||
        !pruning->path || !*pruning->path)
        return fail("usage: isolate prune ROOT --marker FILE --path DIR [--delete] [--json]");
    if (pruning->marker[0] == '/' || strstr(strf("/%s/", pruning->marker), "/../"))
        return fail("--marker names a file within each entry, such as .project_root; not '%s'",
                    pruning->marker);
    pruning->root = isolation_host_path(&host, call->args.at[0]);
    pruning->path = isolation_host_path(&host, pruning->path);
    return 0;
}

/* Only a real folder can hold a marker, so no link and no shared index file ever matches. */
static bool is_marked(const struct pruning *pruning, int root, const char *name)
{
    ARENA_SCOPE;
    size_t size;
    const char *text = read_file_exact(root, path_join(name, pruning->marker), PATH_MAX, &size);
    const char *rest = text && strlen(text) == size ? str_after(text, pruning->path) : NULL;
    return str_eq(rest, "") || str_eq(rest, "\n") || str_eq(rest, "\r\n");
}

static void print_result(const struct pruning *pruning, const struct strings *matched,
                         size_t before, size_t removed, size_t after)
{
    if (pruning->json) {
        AUTO_JSON cJSON *json = cJSON_CreateObject();
        cJSON_AddNumberToObject(json, "version", 1);
        json_add_string(json, "root", pruning->root);
        cJSON_AddBoolToObject(json, "dry_run", !pruning->delete);
        json_add_strings(json, "matched", matched);
        cJSON_AddNumberToObject(json, "entries_before", (double)before);
        cJSON_AddNumberToObject(json, "removed", (double)removed);
        cJSON_AddNumberToObject(json, "entries_after", (double)after);
        json_print(json);
        return;
    }
    vec_each (name, matched)
        printf("%s %s\n", pruning->delete ? "matched" : "would remove",
               text_inert(path_join(pruning->root, *name)));
    printf("%zu entries before, %zu matched, %zu removed, %zu after%s\n", before, matched->count,
           removed, after, pruning->delete ? "" : " (a dry run; --delete removes them)");
}

int isolate_prune(struct call *call)
{
    struct pruning pruning = {0};
    struct strings before, after, matched = {0};
    if (strings_has(&call->args, "--help") || strings_has(&call->args, "-h")) {
        fputs(call->command->help, stdout);
        return EXIT_GOOD;
    }
    if (read_options(&pruning, call) < 0 || list_folder(AT_FDCWD, pruning.root, &before) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    AUTO_CLOSE int root = open(pruning.root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t removed = 0;
    int status = EXIT_GOOD;
    vec_each (name, &before) {
        if (!is_marked(&pruning, root, *name))
            continue;
        vec_push(&matched, *name);
        if (pruning.delete &&remove_tree(root, *name) < 0) {
            say("%s: %s", path_join(pruning.root, *name), failure());
            status = EXIT_FINDING;
        } else {
            removed += pruning.delete;
        }
    }
    if (list_folder(root, ".", &after) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    print_result(&pruning, &matched, before.count, removed, after.count);
    return status;
}
