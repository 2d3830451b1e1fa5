// pipeproof: noalias r0, r1
// pipeproof: returns none
// pipeproof: assume r3 >= 2
    .syntax unified
    .thumb
    .global f
    .type f, %function
f:
    push {lr}
    wls lr, r3, done
loop:
    vld20.32 {q0, q1}, [r1]
    vld21.32 {q0, q1}, [r1]!
    vqrdmulh.s32 q2, q0, q1
    vstrw.u32 q2, [r0], #16
    le lr, loop
done:
    pop {pc}
