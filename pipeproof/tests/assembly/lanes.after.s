    .global f
f:
    mov w3, #7
    ldp x5, x6, [x1], #16
    mov v20.d[0], x5
loop:
    fmov v20.d[1], x6
    mul v1.4s, v20.4s, v20.4s
    zip1 v2.8h, v1.8h, v20.8h
    ldp x5, x6, [x1], #16
    mov v20.d[0], x5
    uzp2 v3.8h, v2.8h, v1.8h
    str q3, [x0], #16
    subs w3, w3, #1
    b.ne loop
    fmov v20.d[1], x6
    mul v1.4s, v20.4s, v20.4s
    zip1 v2.8h, v1.8h, v20.8h
    uzp2 v3.8h, v2.8h, v1.8h
    str q3, [x0], #16
    ret
