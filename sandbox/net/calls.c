#include "sandbox/net/calls.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "policy/base/memory.h"

/* Both are little-endian, so an argument starts with its low half. x32's numbers match no row. */
#if defined(__x86_64__)
#define NATIVE_ABI AUDIT_ARCH_X86_64
#elif defined(__AARCH64EL__)
#define NATIVE_ABI AUDIT_ARCH_AARCH64
#else
#error "only x86-64 and arm64 are supported"
#endif

struct program VEC(struct sock_filter);

static void add(struct program *program, uint16_t code, uint32_t operand)
{
    vec_push(program, (struct sock_filter)BPF_STMT(code, operand));
}

/* Skips what is added until the call of land(), unless the value is the one that was loaded. */
static size_t when(struct program *program, uint32_t value)
{
    add(program, BPF_JMP | BPF_JEQ | BPF_K, value);
    return program->count;
}

static void land(struct program *program, size_t jump)
{
    program->at[jump - 1].jf = program->count - jump;
}

static void add_row(struct program *program, const struct call_row *row, uint32_t action)
{
    size_t call = when(program, row->number), argument = call;
    if (row->mask) {
        add(program, BPF_LD | BPF_W | BPF_ABS,
            offsetof(struct seccomp_data, args) + row->argument * sizeof(uint64_t));
        add(program, BPF_ALU | BPF_AND | BPF_K, row->mask);
        argument = when(program, row->value);
    }
    add(program, BPF_RET | BPF_K, action);
    land(program, argument);
    if (row->mask)
        add(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    land(program, call);
}

int calls_filter(const struct call_filter *filter)
{
    struct program program = {0};
    add(&program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch));
    size_t native = when(&program, NATIVE_ABI);
    add(&program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < filter->count; i++)
        add_row(&program, &filter->rows[i], filter->listed);
    land(&program, native);
    add(&program, BPF_RET | BPF_K, filter->unlisted);
    if (program.count > UINT8_MAX) /* the reach of a jump */
        abort();
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, filter->flags,
                        &(struct sock_fprog){program.count, program.at});
}
