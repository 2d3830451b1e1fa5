// Loops: signed and unsigned bounds, no trips, and a while with results of its own.
func.func @f() -> i64 {
  %from = arith.constant 120 : i8
  %to = arith.constant -110 : i8
  %by = arith.constant 3 : i8
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  %limit = arith.constant 1000000 : i64
  %none = scf.for %i = %from to %to step %by iter_args(%t = %one) -> i64 : i8 {
    scf.yield %limit : i64
  }
  %r:2 = scf.for unsigned %i = %from to %to step %by iter_args(%x = %none, %y = %three) -> (i64, i64) : i8 {
    %w = arith.extsi %i : i8 to i64
    %z = arith.addi %x, %w : i64
    scf.yield %y, %z : i64, i64
  }
  %s:2 = scf.while (%x = %one) : (i64) -> (i64, i64) {
    %more = arith.cmpi slt, %x, %limit : i64
    %next = arith.muli %x, %three : i64
    scf.condition(%more) %next, %x : i64, i64
  } do {
  ^bb0(%x: i64, %old: i64):
    %y = arith.addi %x, %old : i64
    scf.yield %y : i64
  }
  %p = arith.muli %r#0, %s#0 : i64
  %q = arith.addi %p, %r#1 : i64
  return %q : i64
}
// -----
// Branches and switches, with a block that comes before its dominator.
func.func @f() -> i64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %five = arith.constant 5 : i64
  cf.br ^head(%zero, %one : i64, i64)
^latch(%sum: i64):
  %next = arith.addi %i, %one : i64
  %more = arith.cmpi ult, %next, %five : i64
  cf.cond_br %more, ^head(%next, %sum : i64, i64), ^exit
^head(%i: i64, %t: i64):
  %k = arith.index_cast %i : i64 to index
  %u = scf.index_switch %k -> i64
  case 1 {
    %v = arith.muli %t, %five : i64
    scf.yield %v : i64
  }
  case 3 {
    %v = scf.execute_region -> i64 {
      %w = arith.muli %t, %t : i64
      scf.yield %w : i64
    }
    scf.yield %v : i64
  }
  default {
    %v = arith.addi %t, %five : i64
    scf.yield %v : i64
  }
  %more_u = arith.addi %u, %i : i64
  cf.switch %i : i64, [
    default: ^latch(%u : i64),
    2: ^latch(%more_u : i64),
    0: ^latch(%five : i64)
  ]
^exit:
  return %sum : i64
}
// -----
// Strides, subviews, and each of vector's accesses.
func.func @f() -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %pad = arith.constant 77 : i64
  %odd = arith.constant 1099511628211 : i64
  %m = memref.alloc() : memref<4x6xi64>
  scf.for %i = %c0 to %c4 step %c1 {
    scf.for %j = %c0 to %c6 step %c1 {
      %row = arith.muli %i, %c6 : index
      %k = arith.addi %row, %j : index
      %x = arith.index_cast %k : index to i64
      memref.store %x, %m[%i, %j] : memref<4x6xi64>
    }
  }
  %d = memref.cast %m : memref<4x6xi64> to memref<?x?xi64>
  %width = memref.dim %d, %c1 : memref<?x?xi64>
  %column = memref.subview %m[1, %c2] [2, 1] [2, 1] : memref<4x6xi64> to memref<2xi64, strided<[12], offset: ?>>
  %e = memref.load %column[%c1] : memref<2xi64, strided<[12], offset: ?>>
  memref.store %e, %d[%c0, %c1] : memref<?x?xi64>
  %mask = arith.constant dense<[true, false, false, true]> : vector<4xi1>
  %a = vector.load %m[%c1, %c1] : memref<4x6xi64>, vector<4xi64>
  %b = vector.transfer_read %d[%c2, %c4], %pad : memref<?x?xi64>, vector<4xi64>
  %c = vector.maskedload %m[%c0, %c1], %mask, %a : memref<4x6xi64>, vector<4xi1>, vector<4xi64> into vector<4xi64>
  %all = vector.broadcast %e : i64 to vector<4xi64>
  %sum = arith.addi %c, %all : vector<4xi64>
  %chosen = arith.select %mask, %sum, %b : vector<4xi1>, vector<4xi64>
  %square = vector.transfer_read %m[%c1, %c2], %pad {in_bounds = [true, true]} : memref<4x6xi64>, vector<2x2xi64>
  vector.store %chosen, %m[%c2, %c0] : memref<4x6xi64>, vector<4xi64>
  vector.maskedstore %m[%c1, %c0], %mask, %b : memref<4x6xi64>, vector<4xi1>, vector<4xi64>
  vector.transfer_write %sum, %d[%c0, %c4] : vector<4xi64>, memref<?x?xi64>
  vector.transfer_write %square, %m[%c2, %c4] {in_bounds = [true, true]} : vector<2x2xi64>, memref<4x6xi64>
  %hash = scf.for %i = %c0 to %c4 step %c1 iter_args(%h = %pad) -> i64 {
    %inner = scf.for %j = %c0 to %width step %c1 iter_args(%g = %h) -> i64 {
      %x = memref.load %m[%i, %j] : memref<4x6xi64>
      %y = arith.muli %g, %odd : i64
      %z = arith.addi %x, %y : i64
      scf.yield %z : i64
    }
    scf.yield %inner : i64
  }
  memref.dealloc %m : memref<4x6xi64>
  return %hash : i64
}
