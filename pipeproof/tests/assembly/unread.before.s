    .global f
    .type f, %function
f:
    adr x1, 1f
    add x1, x1, x0, lsl #3
    br x1
1:  mov x0, #1
    ret
    mov x0, #2
    ret
    .size f, . - f
    .global g
g:
    mov x0, #3
    ret
