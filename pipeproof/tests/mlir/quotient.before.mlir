// pipeproof: noalias %a, %b
// pipeproof: assume %n >= 0
func.func @f(%a: memref<?xi32>, %b: memref<?xi32>, %n: index, %d: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %a[%i] {__test_pipelining_stage__ = 0} : memref<?xi32>
    %sum = arith.addi %x, %d : i32
    %y = arith.divui %sum, %d : i32
    memref.store %y, %b[%i] : memref<?xi32>
  }
  return
}
