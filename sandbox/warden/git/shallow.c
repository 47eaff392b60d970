/* The list of commits whose parents a shallow clone lacks. A commit on it hides its history from
 * git, and from git gc, so the host gets only one whose parents it really lacks. */
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/stubs.h"
#include "sandbox/warden/git/swap.h"

enum { SHALLOW_MAX = 1 << 18 };

static struct strings ids_in(struct content file)
{
    struct strings lines = content_lines(file), ids = {0};
    vec_each (line, &lines)
        if (git_is_object_id(*line))
            vec_push(&ids, *line);
    strings_sort(&ids);
    return ids;
}

static struct content content_of(struct strings ids)
{
    strings_sort(&ids);
    return text_content(ids.count ? strf("%s\n", strings_join(&ids, "\n")) : NULL);
}

/* Empty unless the commit matches its id. Git does not check that, and the sandbox can forge it. */
static struct strings parents_of(struct member *repo, const char *id)
{
    struct git_call call = {.args = LIST("cat-file", "commit", id)};
    struct git_call hash = {.args = LIST("hash-object", "-t", "commit", "--literally", "--stdin")};
    struct strings parents = {0};
    (void)git_on_objects(repo, true, &call);
    hash.input = call.output;
    if (git_on_side(repo, &repo->host, &hash) < 0 || !str_after(buffer_text(&hash.output), id))
        return parents;
    struct strings lines = git_output_lines(&call);
    for (size_t i = 1; i < lines.count && git_is_object_id(str_after(lines.at[i], "parent ")); i++)
        vec_push(&parents, str_after(lines.at[i], "parent "));
    return parents;
}

static int lacks_a_parent(struct member *repo, const char *id)
{
    struct strings parents = parents_of(repo, id);
    struct git_call call = {.args = LIST("cat-file", "--batch-check")};
    git_input_lines(&call, "", parents.at, parents.count);
    if (git_on_side(repo, &repo->host, &call) < 0)
        return -1;
    return strstr(buffer_text(&call.output), " missing") != NULL;
}

static int gains_parents(struct member *repo, const char *id)
{
    struct strings parents = parents_of(repo, id), refused;
    return objects_carry(repo, &parents, &refused) < 0 ? -1 : parents.count && !refused.count;
}

/* Applies the difference between `before` and `after` to the list. */
static struct strings with_changes(const struct strings *list, const struct strings *before,
                                   const struct strings *after)
{
    struct strings result = {0};
    vec_each (id, list)
        if (!strings_search(before, *id) || strings_search(after, *id))
            vec_push(&result, *id);
    vec_each (id, after)
        if (!strings_search(before, *id) && !strings_search(list, *id))
            vec_push(&result, *id);
    return result;
}

/* Runs before host_tips is filled, or the deepened history would count as transferred. */
int shallow_carry(struct member *repo)
{
    struct carry *carry = repo->carry;
    struct three_files files = files_get(repo, "shallow", SHALLOW_MAX);
    if (content_eq(files.host, files.base) && content_eq(files.inside, files.base))
        return 0;
    struct strings host = ids_in(files.host), base = ids_in(files.base),
                   inside = ids_in(files.inside);
    if (content_unreadable(files.inside))
        inside = base;
    struct strings agreed = {0}, dropped = {0};
    vec_each (id, &inside) {
        int taken = strings_search(&base, *id) ? 1 : lacks_a_parent(repo, *id);
        if (taken < 0)
            return -1;
        if (taken)
            vec_push(&agreed, *id);
    }
    vec_each (id, &base)
        if (!strings_search(&inside, *id))
            vec_push(&dropped, *id);
    /* The new boundary first, or git would refuse the deeper commits for their missing parents. */
    struct strings none = {0}, grown = with_changes(&host, &base, &agreed);
    vec_each (id, &dropped)
        if (strings_search(&host, *id))
            vec_push(&grown, *id);
    if (!content_eq(content_of(grown), content_of(host)) &&
        file_swap(carry, repo->host.dir, "shallow", files.host, content_of(grown)) < 0)
        return -1;
    struct strings gone = {0};
    vec_each (id, &dropped) {
        int deepened = gains_parents(repo, *id);
        if (deepened < 0)
            return -1;
        vec_push(deepened ? &gone : &agreed, *id);
    }
    struct content now = file_get(repo->host.dir, "shallow", SHALLOW_MAX);
    struct strings current = ids_in(now), final = with_changes(&current, &gone, &none);
    if (gone.count && file_swap(carry, repo->host.dir, "shallow", now, content_of(final)) < 0)
        return -1;
    strings_sort(&agreed);
    strings_sort(&final);
    struct content news = content_of(with_changes(&inside, &agreed, &final));
    if (carry->last)
        return file_put(repo->base.dir, "shallow", content_of(agreed));
    if (!content_eq(news, content_of(inside)) &&
        file_swap(carry, repo->inside.dir, "shallow", files.inside, news) < 0)
        return -1;
    return file_put(repo->base.dir, "shallow", content_of(final));
}
