// confine FOLDER [PROGRAM ARGUMENTS...]: run a program with no network, writing only in FOLDER.
//
// Landlock guards the contents of files. A seccomp filter refuses what Landlock does not cover:
// sockets, the owners, modes and times of files, and leaving the process group that the deadline
// ends. It exits with 125, and runs nothing, where any of this cannot be done.
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vector>

// By number, since a machine's headers are often older than its kernel.
enum { CREATE_RULESET = 444, ADD_RULE, RESTRICT_SELF };
enum { FCHMODAT2 = 452, SETXATTRAT = 463, REMOVEXATTRAT = 466 };
constexpr uint64_t WRITE_FILE = 1 << 1, TRUNCATE = 1 << 14, EVERY_WRITE = WRITE_FILE | 0x7ff0;
constexpr uint64_t SIGNALS = 2;  // to processes outside, from Linux 6.12
struct __attribute__((packed)) Rule { uint64_t access; int32_t file; };

const unsigned REFUSED[] = {
    SYS_socket, SYS_socketpair, SYS_io_uring_setup, SYS_setsid, SYS_setpgid, SYS_shmget, SYS_shmat,
    SYS_mq_open, SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SETXATTRAT,
    SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, REMOVEXATTRAT,
#ifdef __x86_64__
    SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat};
constexpr unsigned ARCH = AUDIT_ARCH_X86_64;
#else
};
constexpr unsigned ARCH = AUDIT_ARCH_AARCH64;
#endif

long need(long result, const char *what)
{
    if (result < 0) perror(what), exit(125);
    return result;
}

void guard_files(const char *folder)
{
    const long version = need(syscall(CREATE_RULESET, nullptr, 0, 1), "Landlock");
    const uint64_t handled[] = {EVERY_WRITE, 0, version >= 6 ? SIGNALS : 0};
    const long rules = need(syscall(CREATE_RULESET, handled, sizeof handled, 0), "Landlock");
    for (Rule rule : {Rule{EVERY_WRITE, open(folder, O_PATH | O_CLOEXEC)},
                      Rule{WRITE_FILE | TRUNCATE, open("/dev/null", O_PATH | O_CLOEXEC)}})
        need(syscall(ADD_RULE, rules, 1, &rule, 0), "Landlock");
    need(syscall(RESTRICT_SELF, rules, 0), "Landlock");
}

void guard_calls()
{
    const sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    std::vector<sock_filter> filter = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCH, 1, 0), refuse,
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 1 << 30, 0, 1), refuse};  // x32's numbers
    for (unsigned call : REFUSED)
        filter.insert(filter.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), refuse});
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog program{(unsigned short)filter.size(), filter.data()};
    need(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
}

int main(int count, char **words)
{
    need(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct none[2] = {};
    need(syscall(SYS_capset, &header, none), "capset");
    // These fail only where the limit is lower already.
    const rlimit no_core{0, 0}, file{1 << 28, 1 << 28}, memory{4ul << 30, 4ul << 30};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &file);
    setrlimit(RLIMIT_DATA, &memory);
    guard_files(words[1]);
    guard_calls();
    return count > 2 ? need(execv(words[2], words + 2), words[2]) : 0;
}
