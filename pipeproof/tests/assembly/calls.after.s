    .global f
f:
    stp x29, x30, [sp, #-32]!
    str x19, [sp, #16]
    mov x19, x0
    bl prepare
    mov x9, #0
loop:
    ldr x11, [x19], #8
    bl mix
    subs x0, x0, #1
    b.ne loop
    mov x0, x9
    ldr x19, [sp, #16]
    ldp x29, x30, [sp], #32
    ret
mix:
    eor x9, x11, x9, ror #3
    ret
