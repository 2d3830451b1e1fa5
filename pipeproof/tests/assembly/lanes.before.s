// pipeproof: noalias x0, x1
// pipeproof: returns none
    .global f
f:
    mov w3, #8
loop:
    ldp x5, x6, [x1], #16
    mov v0.d[0], x5
    fmov v0.d[1], x6
    mul v1.4s, v0.4s, v0.4s
    zip1 v2.8h, v1.8h, v0.8h
    uzp2 v3.8h, v2.8h, v1.8h
    str q3, [x0], #16
    subs w3, w3, #1
    b.ne loop
    ret
