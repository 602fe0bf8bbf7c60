/* What board.h declares, on each target. */
int main(void);

#if defined(__linux__)
#include <unistd.h>

#elif defined(__riscv)
/* QEMU runs it as a Linux process. */
enum { READ = 63, WRITE = 64, EXIT = 93 };

static long call(long number, long a, long b, long c) {
    register long a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c, a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

/* Debian's C library for RISC-V takes a gigabyte, so here is all that the tested models need of it. */
void *memset(void *to, int value, size_t size) {
    while (size--) ((volatile char *)to)[size] = value;
    return to;
}

void *memcpy(void *to, const void *from, size_t size) {
    while (size--) ((volatile char *)to)[size] = ((const char *)from)[size];
    return to;
}

double sqrt(double x) {
    union { double number; unsigned long long bits; } root = {x};
    if (!(x > 0 && x < __builtin_inf())) return x < 0 ? __builtin_nan("") : x;
    root.bits = root.bits / 2 + (1023ULL << 51);
    for (int step = 0; step < 5; step++) root.number = (root.number + x / root.number) / 2;
    return root.number;
}

float sqrtf(float x) { return sqrt(x); }

#define read(file, data, size) call(READ, file, (long)(data), size)
#define write(file, data, size) call(WRITE, file, (long)(data), size)

void _start(void) { call(EXIT, main(), 0, 0); }

#else
/* A Cortex-M on an emulated board, which reaches the outside by semihosting. */
enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x20, FINISHED = 0x20026, FAULTED = 99 };
static long files[2];

static long call(long number, long a, long b, long c) {
    long arguments[] = {a, b, c};
    register long r0 __asm__("r0") = number, r1 __asm__("r1") = (long)arguments;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

#define read(file, data, size) (size - call(READ, files[file], (long)(data), size))
#define write(file, data, size) (size - call(WRITE, files[file], (long)(data), size))

static void fault(void) { call(EXIT, FINISHED, FAULTED, 0); }

void _start(void) {
    *(volatile unsigned *)0xE000ED88 = 0xF << 20; /* turns the floating-point unit on */
    __asm__ volatile("dsb; isb");
    files[0] = call(OPEN, (long)":tt", 0, 3), files[1] = call(OPEN, (long)":tt", 4, 3);
    call(EXIT, FINISHED, main(), 0);
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {(void *)0x20400000, _start, fault, fault};
#endif

void put(const void *data, size_t size) {
    for (long done = 0, count = 1; done < size && count > 0; done += count)
        count = write(1, (const char *)data + done, size - done);
}

int get(void *data, size_t size) {
    for (long done = 0, count; done < size; done += count)
        if ((count = read(0, (char *)data + done, size - done)) <= 0) return 0;
    return 1;
}

enum { PAINTED = 1 << 17, GAP = 128, PATTERN = 0xA5 };
static volatile unsigned char *top;

void paint_stack(void) {
    top = __builtin_dwarf_cfa();
    for (long depth = GAP; depth <= PAINTED; depth++) top[-depth] = PATTERN;
}

size_t stack_used(void) {
    long depth = PAINTED;
    while (depth > GAP && top[-depth] == PATTERN) depth--;
    return depth;
}
