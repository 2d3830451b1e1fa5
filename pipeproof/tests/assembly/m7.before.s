@ pipeproof: noalias r0, r1
@ pipeproof: returns none
@ pipeproof: assume r3 >= 1
    .cpu cortex-m7
    .syntax unified
    .thumb
    .global f
    .type f, %function
f:
    push {r4-r7, lr}
    ldr r7, =0x0d010d01
loop:
    ldm r1!, {r4, r5}
    uadd16 r6, r4, r5
    usub16 r4, r6, r7
    sel r6, r4, r6
    smlad r5, r5, r2, r6
    cmp r5, #0
    it lt
    neglt r5, r5
    str r5, [r0], #4
    subs r3, #1
    bne loop
    pop {r4-r7, pc}
