func.func @f() -> i32 {
  acme.region {
    %x = arith.constant 0 : i32
    acme.yield
  }
  %x = arith.constant 1 : i32
  %b = arith.constant 2 : i32
  return %x : i32
}
