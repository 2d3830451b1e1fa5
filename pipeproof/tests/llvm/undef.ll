; RUN: llc -mtriple=hexagon < %s | FileCheck %s

; As a reducer would leave it: the counter, which is also the index, starts undefined.
define void @f(ptr noalias %from, ptr noalias %to) {
entry:
  br label %loop

loop:
  %left = phi i32 [ undef, %entry ], [ %left.next, %loop ]
  %source = getelementptr i32, ptr %from, i32 %left
  %x = load i32, ptr %source
  %square = mul i32 %x, %x
  %target = getelementptr i32, ptr %to, i32 %left
  store i32 %square, ptr %target
  %left.next = add nsw i32 %left, -1
  %more = icmp sgt i32 %left.next, 0
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
