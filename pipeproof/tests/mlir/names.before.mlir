func.func @f() -> i32 {
  acme.region {
    %a = arith.constant 0 : i32
    acme.yield
  }
  %a = arith.constant 1 : i32
  %b = arith.constant 2 : i32
  return %a : i32
}
