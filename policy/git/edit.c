#include "policy/git/edit.h"

#include "policy/git/config.h"

static int by_key_then_place(const void *left, const void *right)
{
    const struct git_entry *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->start > b->start) - (a->start < b->start);
}

int git_table_parse(struct git_table *table, const char *name, struct git_text text)
{
    struct git_config config = {0};
    if (git_config_parse(&config, name, text.at, text.size) < 0)
        return -1;
    vec_sort(&config.entries, by_key_then_place);
    vec_each (entry, &config.entries) {
        if (!table->count || !str_eq(table->at[table->count - 1].key, entry->key))
            vec_push(table, {.key = entry->key});
        vec_push(&table->at[table->count - 1].values, entry->value);
    }
    return 0;
}

static int by_key(const void *key, const void *setting)
{
    return strcmp(key, ((const struct git_setting *)setting)->key);
}

static const struct git_setting *find(const struct git_table *table, const char *key)
{
    return vec_search(table, key, by_key);
}

struct strings git_table_values(const struct git_table *table, const char *key)
{
    const struct git_setting *setting = find(table, key);
    return setting ? setting->values : (struct strings){0};
}

bool git_values_eq(struct strings a, struct strings b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (!str_eq(a.at[i], b.at[i]))
            return false;
    return a.count == b.count;
}

struct editor {
    struct git_text text;
    const struct git_table *edits, *old;
    bool *placed; /* for each edit */
    struct buffer out;
    size_t copied;
};

static void copy_to(struct editor *editor, size_t end)
{
    buffer_add(&editor->out, editor->text.at + editor->copied, end - editor->copied);
    editor->copied = end;
}

static void start_line(struct buffer *out)
{
    if (out->count && out->at[out->count - 1] != '\n')
        vec_push(out, '\n');
}

static void place(struct editor *editor, const struct git_setting *edit)
{
    bool *placed = &editor->placed[edit - editor->edits->at];
    start_line(&editor->out);
    for (size_t i = 0; !*placed && i < edit->values.count; i++)
        buffer_addf(&editor->out, "%s", git_entry_line(edit->key, edit->values.at[i]));
    *placed = true;
}

static void place_new_keys(struct editor *editor, const char *section)
{
    vec_each (edit, editor->edits) {
        const char *name = str_after(edit->key, section);
        if (name && *name == '.' && !strchr(name + 1, '.') && !find(editor->old, edit->key))
            place(editor, edit);
    }
}

/* Edits one section, whose entries are those from first to last. */
static void edit_section(struct editor *editor, const struct git_section *section,
                         const struct git_entry *first, const struct git_entry *last)
{
    copy_to(editor, section->start);
    size_t header = editor->out.count;
    copy_to(editor, section->end);
    size_t body = editor->out.count;
    for (const struct git_entry *entry = first; entry <= last; entry++) {
        const struct git_setting *edit = find(editor->edits, entry->key);
        size_t keep = edit ? entry->start : entry->end;
        while (edit && keep > editor->copied && strchr(" \t", editor->text.at[keep - 1]))
            keep--;
        copy_to(editor, keep);
        editor->copied = entry->end;
        if (edit)
            place(editor, edit);
    }
    place_new_keys(editor, section->name);
    /* The header of an emptied section is removed too. */
    if (editor->out.at && strspn(editor->out.at + body, " \t\r\n") == editor->out.count - body) {
        memset(editor->out.at + header, 0, editor->out.count - header);
        editor->out.count = header;
    }
}

static void append_new_sections(struct editor *editor)
{
    vec_each (edit, editor->edits) {
        const char *dot = strrchr(edit->key, '.');
        if (editor->placed[edit - editor->edits->at] || !edit->values.count || !dot)
            continue;
        start_line(&editor->out);
        buffer_addf(&editor->out, "%s", git_header_line(edit->key));
        place_new_keys(editor, str_slice(edit->key, (size_t)(dot - edit->key)));
    }
}

static bool agrees(const struct editor *editor, const struct git_table *result,
                   const struct git_table *keys)
{
    vec_each (setting, keys) {
        const struct git_table *meant =
            find(editor->edits, setting->key) ? editor->edits : editor->old;
        if (!git_values_eq(git_table_values(meant, setting->key),
                           git_table_values(result, setting->key)))
            return false;
    }
    return true;
}

int git_edit(struct git_text text, const struct git_table *edits, struct git_text *result)
{
    *result = text;
    if (!edits->count)
        return 0;
    struct git_config config = {0};
    struct git_table old = {0}, new = {0};
    if (git_config_parse(&config, "the config", text.at, text.size) < 0 ||
        git_table_parse(&old, "the config", text) < 0)
        return -1;
    struct editor editor = {text, edits, &old, .placed = arena_alloc(edits->count)};
    size_t next = 0;
    for (size_t i = 0; i < config.sections.count; i++) {
        const struct git_section *section = &config.sections.at[i];
        size_t end = i + 1 < config.sections.count ? section[1].start : text.size;
        while (next < config.entries.count && config.entries.at[next].start < section->start)
            next++;
        size_t first = next;
        while (next < config.entries.count && config.entries.at[next].start < end)
            next++;
        if (next > first)
            edit_section(&editor, section, &config.entries.at[first], &config.entries.at[next - 1]);
    }
    copy_to(&editor, text.size);
    append_new_sections(&editor);

    struct git_text edited = {buffer_text(&editor.out), editor.out.count};
    if (edited.size > GIT_CONFIG_MAX)
        return fail("the config would grow past %d bytes", GIT_CONFIG_MAX);
    if (git_table_parse(&new, "the edited config", edited) < 0 || !agrees(&editor, &new, &new) ||
        !agrees(&editor, &new, &old) || !agrees(&editor, &new, edits))
        return fail("the config is laid out in a way that cannot be edited safely");
    *result = edited;
    return 0;
}
