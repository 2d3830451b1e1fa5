    .cpu cortex-m7
    .syntax unified
    .thumb
    .global f
    .type f, %function
f:
    push {r4-r9, lr}
    movw r7, #0x0d01
    movt r7, #0x0d01
    ldr r8, [r1], #4
    ldr r9, [r1], #4
    subs r3, #1
    beq last
loop:
    uadd16 r6, r8, r9
    usub16 r4, r6, r7
    sel r6, r4, r6
    smlad r5, r9, r2, r6
    ldr r8, [r1], #8
    cmp r5, #0
    it lt
    rsblt.w r5, r5, #0
    ldr r9, [r1, #-4]
    subs r3, #1
    str r5, [r0], #4
    bne loop
last:
    uadd16 r6, r8, r9
    usub16 r4, r6, r7
    sel r6, r4, r6
    smlad r5, r9, r2, r6
    cmp r5, #0
    it lt
    rsblt r5, r5, #0
    str r5, [r0]
    pop {r4-r9, pc}
