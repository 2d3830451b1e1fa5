start:
    ldr x5, [x1]
    add x6, x5, #1
    str x6, [x0]
