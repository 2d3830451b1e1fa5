    .global f
    .type f, %function
f:
    mrs x1, tpidr_el0
    cbz x0, 1f
    mov x0, #1
    ret
1:  mov x0, #2
    ret
    .size f, . - f
    .global g
g:
    mov x0, #3
    ret
