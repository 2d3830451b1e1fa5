/* Runs one function of a table on many inputs, and prints a hash of all that its callers could see. */

typedef unsigned long word;

/* What standard input holds. */
struct request {
    int function, least_count, count_step, may_overlap, returns;
};

extern void *const table[];

/* Calls `function` with the registers in `state`, and leaves there what it has made of them. */
void call(void *function, word *state);

#ifdef __aarch64__
enum { READ = 63, WRITE = 64, EXIT = 93, ARGUMENTS = 8, STATE = 28, SCALAR = 4 };
#define REGISTERS(op)                                                                              \
    op "p x19, x20, [x17, 64]\n" op "p x21, x22, [x17, 80]\n" op "p x23, x24, [x17, 96]\n"         \
    op "p x25, x26, [x17, 112]\n" op "p x27, x28, [x17, 128]\n" op "r x29, [x17, 144]\n"           \
    op "p d8, d9, [x17, 152]\n" op "p d10, d11, [x17, 168]\n" op "p d12, d13, [x17, 184]\n"        \
    op "p d14, d15, [x17, 200]\n"
__asm__(".lcomm own, 256\n .lcomm where, 16\n"
        "call: adr x17, own\n" REGISTERS("st") "mov x9, sp\n stp x9, x30, [x17]\n"
        "adr x17, where\n str x1, [x17]\n mov x16, x0\n mov x17, x1\n" REGISTERS("ld")
        "ldp x0, x1, [x17]\n ldp x2, x3, [x17, 16]\n ldp x4, x5, [x17, 32]\n ldp x6, x7, [x17, 48]\n"
        "blr x16\n"
        "ldr x17, where\n str x0, [x17]\n" REGISTERS("st") "mov x9, sp\n"
        "adr x16, own\n ldp x10, x30, [x16]\n sub x9, x9, x10\n str x9, [x17, 216]\n"
        "mov sp, x10\n mov x17, x16\n" REGISTERS("ld") "ret\n"
        "system_call: mov x8, x3\n svc 0\n ret\n");
#else
enum { READ = 3, WRITE = 4, EXIT = 1, ARGUMENTS = 4, STATE = 29, SCALAR = 2 };
__asm__(".lcomm own, 8\n .thumb_func\n"
        "call: push {r4-r11, lr}\n vpush {d8-d15}\n ldr r2, =own\n mov r3, sp\n strd r1, r3, [r2]\n"
        "mov lr, r0\n mov r12, r1\n ldm r12!, {r0-r11}\n vldm r12, {d8-d15}\n"
        "blx lr\n"
        "ldr r2, =own\n ldrd r1, r3, [r2]\n str r0, [r1], #16\n stm r1!, {r4-r11}\n vstm r1!, {d8-d15}\n"
        "sub r2, sp, r3\n str r2, [r1]\n mov sp, r3\n vpop {d8-d15}\n pop {r4-r11, pc}\n .ltorg\n"
        ".thumb_func\n system_call: push {r7, lr}\n mov r7, r3\n svc 0\n pop {r7, pc}\n");
#endif

long system_call(long, void *, long, long number);

enum { REGION = 512, REGIONS = 3 };
static unsigned long long memory[REGION * REGIONS], seed = 1, hash;

static unsigned long long draw(void) {
    seed = seed * 6364136223846793005 + 1;
    return seed ^ seed >> 29;
}

static void mix(unsigned long long value) { hash = (hash ^ value ^ hash >> 31) * 0x100000001b3; }

static void run(const struct request *request, int count, int overlap) {
    word state[STATE];
    for (int i = 0; i < REGION * REGIONS; i++) memory[i] = draw();
    for (int i = 0; i < STATE; i++) state[i] = draw();
    for (int i = 0; i < REGIONS; i++)
        state[i] = (word)(overlap ? &memory[REGION + (draw() & 3)] : &memory[REGION * i + REGION / 4]);
    state[3] = count;
    state[SCALAR] = draw();
    call(table[request->function], state);
    if (request->returns) mix(state[0]);
    for (int i = ARGUMENTS; i < STATE; i++) mix(state[i]);
    for (int i = 0; i < REGION * REGIONS; i++) mix(memory[i]);
}

void _start(void) {
    struct request request;
    system_call(0, &request, sizeof request, READ);
    for (int i = 0; i < 20; i++)
        for (int overlap = 0; overlap < (request.may_overlap ? 4 : 1); overlap++)
            run(&request, request.least_count + i * request.count_step, overlap);
    system_call(1, &hash, sizeof hash, WRITE);
    system_call(0, 0, 0, EXIT);
}
