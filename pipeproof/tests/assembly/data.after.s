    .global f
f:
    adrp x5, table
    add x5, x5, :lo12:table
    ldr x7, =0x1234567890
    nop
    adr x6, near
    adrp x8, counter
loop:
    ldrb w9, [x1], #1
    and x9, x9, #1
    ldr x10, [x5, x9, lsl #3]
    ldr x11, [x6, x9, lsl #3]
    madd x10, x10, x11, x7
    str x10, [x0], #8
    subs x3, x3, #1
    b.ne loop
    str x10, [x8, :lo12:counter]
    ret
    .ltorg
    nop
    .p2align 3
near:
    .quad 5, 6
    nop
    .section .rodata
table:
    .quad 3, 4
    .data
    .p2align 3
counter:
    .quad 7
