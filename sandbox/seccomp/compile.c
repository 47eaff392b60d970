/* Runs at build time: turns the table of policy/syscalls.c into a BPF program for each variant and
 * writes them as C. Compiling at each launch would cost more than the rest of the launch. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/syscalls.h"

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

/* libseccomp cannot name a call that is newer than itself, so a few steps come before its program.
 */
static void emit_newer_calls(FILE *out)
{
    const unsigned char listed = (unsigned char)syscall_harmless_count;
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
    check(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(rule->error), number, count, tests),
          rule->name);
}

static void emit_variant(FILE *out, const uint32_t *abis, unsigned variant)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    FILE *program = tmpfile();
    check(filter && program ? 0 : -ENOMEM, "starting");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)), "other ABIs");
    /* A tree loads faster than a list. Older releases built it wrongly for the socket calls. */
    if (SCMP_VER_MAJOR * 10000 + SCMP_VER_MINOR * 100 + SCMP_VER_MICRO >= 20504)
        check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "the tree form");
    check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), "the build machine's ABI");
    for (; *abis; abis++)
        check(seccomp_arch_add(filter, *abis), "an ABI");
    for (size_t i = 0; i < syscall_rule_count; i++)
        if (!syscall_rules[i].only || (syscall_rules[i].only & variant))
            add_rule(filter, &syscall_rules[i]);
    check(seccomp_export_bpf(filter, fileno(program)), "exporting");
    seccomp_release(filter);

    fprintf(out, "static struct sock_filter variant%u[] = {\n", variant);
    emit_newer_calls(out);
    rewind(program);
    for (struct sock_filter step; fread(&step, sizeof step, 1, program) == 1;)
        emit(out, step);
    fputs("};\n", out);
    fclose(program);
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
    fputs("#include \"sandbox/seccomp/programs.h\"\n", out);
    for (unsigned variant = 0; variant < FILTER_VARIANTS; variant++)
        emit_variant(out, abis, variant);
    fputs("const struct sock_fprog filter_programs[FILTER_VARIANTS] = {\n", out);
    for (unsigned v = 0; v < FILTER_VARIANTS; v++)
        fprintf(out, "    {sizeof variant%u / sizeof variant%u[0], variant%u},\n", v, v, v);
    fputs("};\n", out);
    return fclose(out) != 0;
}
