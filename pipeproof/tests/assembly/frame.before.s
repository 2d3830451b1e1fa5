// pipeproof: returns x0
// pipeproof: assume x3 >= 1
    .global f
f:
    stp x29, x30, [sp, #-32]!
    mov x29, sp
    str x19, [sp, #16]
    mov x19, #0
loop:
    ldr x5, [x1], #8
    add x19, x19, x5
    subs x3, x3, #1
    b.ne loop
    mov x0, x19
    ldr x19, [sp, #16]
    ldp x29, x30, [sp], #32
    ret
