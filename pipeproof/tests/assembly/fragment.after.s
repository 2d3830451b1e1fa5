start:
    ldr x6, [x1]
    add x6, x6, #1
    str x6, [x0]
