/* The stubs. C cannot pass on arguments and results of unknown types, so they are in assembly language.
 *
 * Each is 16 bytes, which load its index and go on to the common part. That one's frame holds, from the
 * bottom: 128 bytes of arguments for the stack, the stub_frame, a further register, the index and the
 * function, and from byte 240 the vector registers. */
#include "observe/stubs.h"

#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

stub_hooks stubs_call __attribute__((used));

// clang-format off
#if defined(__x86_64__)
__asm__(
    ".pushsection .text.stubs, \"ax\"\n .balign 16\n"
    "stubs:\n .set stub_index, 0\n .rept " TEXT_OF(STUB_COUNT) "\n"
    /* endbr64, a move to r11d, a jump and int3. They are data, since the assembler may pad instructions. */
    "    .byte 0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0xbb\n .long stub_index\n"
    "    .byte 0xe9\n .long stub_common - . - 4\n .byte 0xcc\n"
    "    .set stub_index, stub_index + 1\n .endr\n"
    "stub_common:\n .cfi_startproc\n"
    "    pushq %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
    "    movq %rsp, %rbp\n .cfi_def_cfa_register %rbp\n subq $368, %rsp\n"
    "    movq %rdi, 128(%rsp)\n movq %rsi, 136(%rsp)\n movq %rdx, 144(%rsp)\n movq %rcx, 152(%rsp)\n"
    "    movq %r8, 160(%rsp)\n movq %r9, 168(%rsp)\n movq %rax, 208(%rsp)\n movq %r11, 216(%rsp)\n"
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n movups %xmm\\n, 240 + 16 * \\n(%rsp)\n .endr\n"
    "    movl %r11d, %edi\n leaq 128(%rsp), %rsi\n call *stubs_call(%rip)\n"
    "    movq %rax, %r11\n"
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n movups 16 + 16 * \\n(%rbp), %xmm\\n\n movups %xmm\\n, 16 * \\n(%rsp)\n"
    "    movups 240 + 16 * \\n(%rsp), %xmm\\n\n .endr\n"
    "    movq 128(%rsp), %rdi\n movq 136(%rsp), %rsi\n movq 144(%rsp), %rdx\n movq 152(%rsp), %rcx\n"
    "    movq 160(%rsp), %r8\n movq 168(%rsp), %r9\n movq 208(%rsp), %rax\n"
    "    call *%r11\n"
    "    movq %rax, 208(%rsp)\n movq %rdx, 224(%rsp)\n movups %xmm0, 240(%rsp)\n movups %xmm1, 256(%rsp)\n"
    "    movl 216(%rsp), %edi\n leaq 128(%rsp), %rsi\n call *stubs_call + 8(%rip)\n"
    "    movq 208(%rsp), %rax\n movq 224(%rsp), %rdx\n movups 240(%rsp), %xmm0\n movups 256(%rsp), %xmm1\n"
    "    leave\n .cfi_def_cfa %rsp, 8\n ret\n .cfi_endproc\n .popsection\n");
#elif defined(__aarch64__)
__asm__(
    ".pushsection .text.stubs, \"ax\"\n .balign 16\n"
    "stubs:\n .set stub_index, 0\n .rept " TEXT_OF(STUB_COUNT) "\n"
    "    hint 34\n mov w17, stub_index\n b stub_common\n nop\n"
    "    .set stub_index, stub_index + 1\n .endr\n"
    "stub_common:\n .cfi_startproc\n"
    "    stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset 29, -16\n .cfi_offset 30, -8\n"
    "    mov x29, sp\n .cfi_def_cfa_register 29\n sub sp, sp, 368\n"
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n str x\\n, [sp, 128 + 8 * \\n]\n str q\\n, [sp, 240 + 16 * \\n]\n .endr\n"
    "    stp x8, x17, [sp, 208]\n"
    "    mov w0, w17\n add x1, sp, 128\n"
    "    adrp x16, stubs_call\n ldr x16, [x16, :lo12:stubs_call]\n blr x16\n mov x16, x0\n"
    "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n ldr q\\n, [x29, 16 + 16 * \\n]\n str q\\n, [sp, 16 * \\n]\n"
    "    ldr x\\n, [sp, 128 + 8 * \\n]\n ldr q\\n, [sp, 240 + 16 * \\n]\n .endr\n"
    "    ldr x8, [sp, 208]\n blr x16\n"
    "    stp x0, x1, [sp, 224]\n stp q0, q1, [sp, 240]\n stp q2, q3, [sp, 272]\n"
    "    ldr w0, [sp, 216]\n add x1, sp, 128\n"
    "    adrp x16, stubs_call + 8\n ldr x16, [x16, :lo12:stubs_call + 8]\n blr x16\n"
    "    ldp x0, x1, [sp, 224]\n ldp q0, q1, [sp, 240]\n ldp q2, q3, [sp, 272]\n"
    "    mov sp, x29\n ldp x29, x30, [sp], 16\n .cfi_def_cfa 31, 0\n ret\n .cfi_endproc\n .popsection\n");
#endif
// clang-format on

void *stub_numbered(unsigned index)
{
#if defined(__x86_64__) || defined(__aarch64__)
    extern const char stubs[] __attribute__((visibility("hidden")));
    return index < STUB_COUNT ? address_at(stubs, 16 * (int64_t)index) : NULL;
#else
    return (void)index, NULL;
#endif
}
