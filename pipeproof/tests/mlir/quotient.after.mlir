!row = memref<?xi32>
#here = loc("f.py":1:2)
module {
  func.func @f(%arg0: !row loc(#here), %arg1: !row, %arg2: index, %arg3: i32) {
    %c0 = arith.constant 0 : index loc(#later)
    %c1 = "arith.constant"() <{value = 1 : index}> : () -> index
    %junk = arith.constant 0 : i32
    %any = arith.cmpi slt, %c0, %arg2 : index
    %first = scf.if %any -> (i32) {
      %x = memref.load %arg0[%c0] : !row
      scf.yield %x : i32
    } else {
      scf.yield %junk : i32
    }
    %last = scf.for %i = %c0 to %arg2 step %c1 iter_args(%x = %first) -> (i32) {
      %sum = arith.addi %x, %arg3 : i32
      %y = arith.divui %sum, %arg3 : i32
      memref.store %y, %arg1[%i] : !row
      %j = arith.addi %i, %c1 : index
      %more = arith.cmpi slt, %j, %arg2 : index
      %next = scf.if %more -> (i32) {
        %ahead = memref.load %arg0[%j] : !row
        scf.yield %ahead : i32
      } else {
        scf.yield %junk : i32
      }
      scf.yield %next : i32
    } loc(callsite(#here at #later))
    return
  }
}
#later = loc(fused["a > b", unknown])
