func.func @f(%m: memref<?xi32>, %w: memref<4xi32, strided<[1], offset: 0>>, %x: i32, %i: index) -> memref<?xi32> {
  %c0 = arith.constant 0 : index
  return %m : memref<?xi32>
}
