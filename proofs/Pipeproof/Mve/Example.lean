import Pipeproof.Mve.Registers
/-!
# The MVE theorems, on a schedule of three stages

```text
0: x = load a[i]      stage 0, cycle 0
1: y = x * x          stage 1, cycle 1
2: sum = sum + y      stage 2, cycle 0
3: store b[i], x      stage 2, cycle 1
```

With an II of 2, `x` lives for more than two rounds, so the kernel needs three copies.
-/
namespace Pipeproof.Mve.Example

/-- With S = 3, U = 4 and 12 iterations, the prolog starts iterations 0 and 1, two trips of the
kernel start 2 to 9, and the original loop runs 10 and 11. -/
theorem twelve_iterations :
    (blocks 3 4 12).map
        (fun block => (block.1, ((Blocks.work 3 [block]).filter (·.2 = 0)).map (·.1))) =
      [(.check, []), (.prolog, [0, 1]), (.kernel, [2, 3, 4, 5]), (.kernel, [6, 7, 8, 9]),
        (.epilog, []), (.preheader, []), (.original, [10]), (.original, [11]), (.exit, [])] := by
  decide

theorem a_guard_one_weaker_fails : ¬RunsEachOnce 3 (blocksWith 3 4 (4 < ·) 5) 5 := by
  rw [mve_guard_is_weakest] <;> decide

def squares : Schedule where
  operations := 4
  stages := 3
  ii := 2
  stage op := [0, 1, 2, 2].getD op 0
  cycle op := [0, 1, 0, 1].getD op 0
  kernelOrder := [2, 0, 3, 1]

def uses : List Use := [⟨0, 1, false⟩, ⟨1, 2, false⟩, ⟨2, 2, true⟩, ⟨0, 3, false⟩]

theorem wellFormed : squares.WellFormed :=
  ⟨by decide, by decide, fun _ => by simp [squares]; omega, by decide⟩

theorem legal : ∀ use ∈ uses, squares.Meets use.dependence ∧ squares.unrollFor use ≤ 3 := by
  simp only [uses, List.forall_mem_cons, List.not_mem_nil, false_implies, implies_true]
  repeat' constructor
  all_goals decide

theorem each_use_is_served {trips j : Nat} {use : Use} (someTrip : 1 ≤ trips)
    (listed : use ∈ uses) :
    RunsBefore (squares.expanded 3 trips) (use.definition, j) (use.user, j + use.throughPhi.toNat) ∧
      ∀ front back, squares.pipelined 3 trips = front ++ (use.user, j) :: back →
        let version := j + 1 - use.throughPhi.toNat
        held 3 front use.definition (version % 3) = some version :=
  have ⟨met, enough⟩ := legal use listed
  ⟨(mve_keeps_dependences wellFormed (by decide) someTrip).2.2 _ j met,
    fun _ _ => mve_needs_no_copies wellFormed (by decide) someTrip met enough⟩

/-- Of five iterations, the last leaves its sum in register 2. -/
theorem the_sum_survives : held 3 (squares.pipelined 3 5) 2 2 = some 5 :=
  mve_keeps_last_results (i := 4) wellFormed (by decide) (by decide) (by decide) (by decide)

/-- With two copies, the store of iteration 0 finds the `x` of iteration 2. -/
theorem two_copies_are_too_few : ∃ front back,
    squares.pipelined 2 4 = front ++ (3, 0) :: back ∧ held 2 front 0 (1 % 2) = some 3 :=
  ⟨(squares.pipelined 2 4).take 5, (squares.pipelined 2 4).drop 6, by decide⟩

end Pipeproof.Mve.Example
