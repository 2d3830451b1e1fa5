    .global f
    .type f, %function
f:
    mov x0, #1
    ret
