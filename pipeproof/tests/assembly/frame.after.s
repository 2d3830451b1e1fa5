    .global f
f:
    sub sp, sp, #48
    stp d8, d9, [sp, #32]
    str x20, [sp, #24]
    str xzr, [sp, #8]
loop:
    ldr d8, [x1], #8
    fmov x20, d8
    ldr x6, [sp, #8]
    add x6, x6, x20
    str x6, [sp, #8]
    subs x3, x3, #1
    b.ne loop
    ldr x0, [sp, #8]
    ldr x20, [sp, #24]
    ldp d8, d9, [sp, #32]
    add sp, sp, #48
    ret
