; RUN: llc -mtriple=hexagon -hexagon-initial-cfg-cleanup=0 < %s | FileCheck %s

; As a reducer would leave it: LLVM moves the load above the stores, which go to nowhere.
define void @f(i32 %n) {
entry:
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %x = load i32, ptr undef
  %square = mul i32 %x, %i
  %cube = mul i32 %square, %x
  store i32 %cube, ptr null
  %i.next = add nsw i32 %i, 1
  %more = icmp slt i32 %i.next, %n
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
