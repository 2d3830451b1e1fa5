    .text
    .global scale_opt
scale_opt:
    ldr q20, [x1], #16
    sub x3, x3, #1
    .p2align 4
kernel:
    mul v21.8h, v20.8h, v20.8h
    ldr q20, [x1], #16
    str q21, [x0], #16
    subs x3, x3, #1
    b.ne kernel
    mul v21.8h, v20.8h, v20.8h
    str q21, [x0]
    ret
