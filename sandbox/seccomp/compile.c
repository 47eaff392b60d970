/* Runs at build time: turns the tables of policy/syscalls.c and policy/helper_calls.c into BPF
 * programs, and writes them as C. Compiling at each launch would cost more than the launch. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/helper_calls.h"

enum { X32_BIT = 0x40000000 };

static const struct {
    const char *processor;
    uint32_t abis[4];
} machines[] = {
    {"x86_64", {SCMP_ARCH_X86_64, SCMP_ARCH_X86, SCMP_ARCH_X32}},
    {"aarch64", {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM}},
};

static void check(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "cannot compile the seccomp filter: %s: %s\n", what, strerror(-result));
        exit(1);
    }
}

static void emit(FILE *out, struct sock_filter step)
{
    fprintf(out, "    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
}

/* Answers ENOSYS to each call that is newer than the tables, except the first `listed` of the
 * harmless ones. libseccomp cannot name those calls, so these steps come before its program. */
static void emit_newer_calls(FILE *out, unsigned char listed)
{
    const unsigned short at_least = BPF_JMP | BPF_JGE | BPF_K, above = BPF_JMP | BPF_JGT | BPF_K;
    emit(out,
         (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    emit(out, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~(uint32_t)X32_BIT));
    emit(out, (struct sock_filter)BPF_JUMP(above, SYSCALL_LAST_REVIEWED, 0, listed + 5));
    /* Arm's private calls (cacheflush, set_tls). */
    emit(out, (struct sock_filter)BPF_JUMP(at_least, 0xf0000, listed + 4, 0));
    emit(out, (struct sock_filter)BPF_JUMP(above, X32_OWN_LAST, listed + 2, 0));
    emit(out, (struct sock_filter)BPF_JUMP(at_least, X32_OWN_FIRST, 0, 1));
    /* These numbers are x32's own only with its bit; libseccomp's program judges them. */
    emit(out, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, listed + 1U));
    for (unsigned char i = 0; i < listed; i++)
        emit(out, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, syscall_harmless[i],
                                               listed - i, 0));
    emit(out, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS));
}

static void add_rule(scmp_filter_ctx filter, const struct syscall_rule *rule)
{
    struct scmp_arg_cmp tests[2];
    unsigned count = 0;
    for (; count < 2 && (rule->tests[count].mask || rule->tests[count].value); count++) {
        const struct syscall_test *test = &rule->tests[count];
        tests[count] = test->mask
                           ? SCMP_CMP(test->argument, SCMP_CMP_MASKED_EQ, test->mask, test->value)
                           : SCMP_CMP(test->argument, SCMP_CMP_GT, test->value, 0);
    }
    int number = seccomp_syscall_resolve_name(rule->name);
    check(number == __NR_SCMP_ERROR ? -ENOENT : 0, rule->name);
    uint32_t action = rule->error ? SCMP_ACT_ERRNO(rule->error) : SCMP_ACT_ALLOW;
    check(seccomp_rule_add_array(filter, action, number, count, tests), rule->name);
}

/* abis ends with a zero. */
static scmp_filter_ctx new_filter(const uint32_t *abis, uint32_t unlisted, uint32_t other_abis)
{
    scmp_filter_ctx filter = seccomp_init(unlisted);
    check(filter ? 0 : -ENOMEM, "starting");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, other_abis), "other ABIs");
    /* A tree loads faster than a list. Older releases built it wrongly for the socket calls. */
    if (SCMP_VER_MAJOR * 10000 + SCMP_VER_MINOR * 100 + SCMP_VER_MICRO >= 20504)
        check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "the tree form");
    check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), "the build machine's ABI");
    for (; *abis; abis++)
        check(seccomp_arch_add(filter, *abis), "an ABI");
    return filter;
}

/* Writes a struct sock_fprog, and releases the filter. harmless is as for emit_newer_calls, or -1
 * to leave newer calls to the filter. */
static void emit_program(FILE *out, scmp_filter_ctx filter, int harmless)
{
    FILE *program = tmpfile();
    check(program ? seccomp_export_bpf(filter, fileno(program)) : -errno, "exporting");
    seccomp_release(filter);
    fputs("PROGRAM(\n", out);
    if (harmless >= 0)
        emit_newer_calls(out, (unsigned char)harmless);
    rewind(program);
    for (struct sock_filter step; fread(&step, sizeof step, 1, program) == 1;)
        emit(out, step);
    fputs(")", out);
    fclose(program);
}

static void emit_sandbox_filter(FILE *out, const uint32_t *abis, unsigned variant)
{
    scmp_filter_ctx filter = new_filter(abis, SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(ENOSYS));
    for (size_t i = 0; i < syscall_rule_count; i++)
        if (!syscall_rules[i].only || (syscall_rules[i].only & variant))
            add_rule(filter, &syscall_rules[i]);
    emit_program(out, filter, (int)syscall_harmless_count);
}

static void add_calls(scmp_filter_ctx filter, const struct helper_calls *calls)
{
    char *names = strdup(calls->allowed);
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        add_rule(filter, &(struct syscall_rule){.name = name});
    free(names);
    for (const struct syscall_rule *rule = calls->rules; rule->name; rule++)
        add_rule(filter, rule);
}

static void emit_helper_filter(FILE *out, const uint32_t *native, enum helper_kind kind)
{
#ifdef SANITIZED
    /* A sanitizer makes calls of its own, so a build for testing only logs what is not listed. */
    scmp_filter_ctx filter = new_filter(native, SCMP_ACT_LOG, SCMP_ACT_KILL_PROCESS);
#else
    scmp_filter_ctx filter = new_filter(native, SCMP_ACT_KILL_PROCESS, SCMP_ACT_KILL_PROCESS);
#endif
    add_calls(filter, &helper_calls_common);
    add_calls(filter, &helper_calls[kind]);
    /* The warden's git may use a newer libc than ours, which tries newer calls first. */
    emit_program(out, filter, kind == HELPER_WARDEN ? 0 : -1);
}

static void emit_listen_filter(FILE *out, const uint32_t *native)
{
    scmp_filter_ctx filter = new_filter(native, SCMP_ACT_ALLOW, SCMP_ACT_ALLOW);
    check(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(listen), 0), "listen");
    emit_program(out, filter, -1);
}

int main(int argc, char **argv)
{
    const uint32_t *abis = NULL;
    for (size_t i = 0; argc == 3 && i < sizeof machines / sizeof machines[0]; i++)
        if (strcmp(argv[1], machines[i].processor) == 0)
            abis = machines[i].abis;
    FILE *out = abis ? fopen(argv[2], "we") : NULL;
    if (!out) {
        fputs("usage: compile x86_64|aarch64 OUTPUT.c\n", stderr);
        return 1;
    }
    const uint32_t native[] = {abis[0], 0};
    /* Otherwise libseccomp offers only the actions that the build machine's kernel has. */
    check(seccomp_api_set(5), "the API level");

    fputs("#include \"sandbox/seccomp/programs.h\"\n"
          "#define STEPS(...) ((const struct sock_filter[]){__VA_ARGS__})\n"
          "#define PROGRAM(...) {sizeof STEPS(__VA_ARGS__) / sizeof(struct sock_filter), "
          "(struct sock_filter *)STEPS(__VA_ARGS__)}\n"
          "const struct sock_fprog filter_programs[FILTER_VARIANTS] = {\n",
          out);
    for (unsigned variant = 0; variant < FILTER_VARIANTS; variant++) {
        emit_sandbox_filter(out, abis, variant);
        fputs(",\n", out);
    }
    fputs("};\nconst struct sock_fprog helper_programs[HELPER_KINDS] = {\n", out);
    for (enum helper_kind kind = 0; kind < HELPER_KINDS; kind++) {
        emit_helper_filter(out, native, kind);
        fputs(",\n", out);
    }
    fputs("};\nconst struct sock_fprog listen_program = ", out);
    emit_listen_filter(out, native);
    fputs(";\n", out);
    return fclose(out) != 0;
}
