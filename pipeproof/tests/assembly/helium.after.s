    .syntax unified
    .thumb
    .global f
    .type f, %function
f:
    push {lr}
    vpush {d8-d11}
    vld20.32 {q4, q5}, [r1]
    sub lr, r3, #1
loop:
    vld21.32 {q4, q5}, [r1]!
    vqrdmulh.s32 q2, q4, q5
    vld20.32 {q4, q5}, [r1]
    vmov q3, q2
    vstrw.u32 q3, [r0], #16
    le lr, loop
    vld21.32 {q4, q5}, [r1]!
    vqrdmulh.s32 q2, q4, q5
    vstrw.u32 q2, [r0], #16
    vpop {d8-d11}
    pop {pc}
