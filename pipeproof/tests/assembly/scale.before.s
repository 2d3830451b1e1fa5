// pipeproof: noalias dst, src
// pipeproof: returns none
// pipeproof: assume count >= 2
    dst .req x0
    src .req x1
    count .req x3
.macro square to, from
    mul \to\().8h, \from\().8h, \from\().8h
.endm
    .text
    .global scale
scale:
1:  ldr q0, [src], #16
    square v1, v0
    str q1, [dst], #16
    subs count, count, #1
    b.ne 1b
    ret
