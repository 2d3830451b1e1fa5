import Pipeproof.Soundness.Theorem
/-!
# `accept_sound` is not vacuous

BEFORE copies `n` bytes. AFTER has two stages: it loads the next byte before it stores this one,
which is right only because of BEFORE's alias table. The kernel runs `accept` on the two, and then
shows that an input meets both hypotheses. Addresses have four bits, so that it can try each.
-/
namespace Pipeproof.Example

variable {V : Type}

def parameter (name : Nat) : Expr V := .app (.uninterpreted 4 name) (.const 0) (.const 0) (.const 0)
def target : Expr V := parameter 0
def source : Expr V := parameter 1
def isCount (a : Expr V) : Expr V := .app (.compare 4 .eq) a (parameter 2) (.const 0)
local instance : Add (Expr V) := ⟨fun a b => .app (.binary 4 .add) a b (.const 0)⟩

def index : Register := ⟨0, 4⟩
def byte : Register := ⟨1, 8⟩
def next : Register := ⟨2, 8⟩
def nothing : Register := ⟨3, 0⟩

def load (result : Register) (offset : Expr Register) : Inst :=
  .act result (.load 1 false) 0 (.const 1) [source + offset]
def store : Inst := .act nothing (.store 1 false) 0 (.const 1) [target + .var index, .var byte]
def ret : Inst := .act nothing .ret 0 (.const 1) []
def jump (edge : Edge) : Inst := .branch (.const 1) edge edge

def before : Program 4 where
  code := #[
    jump ⟨1, [(index, .const 0)]⟩,
    load byte (.var index),
    store,
    .branch (isCount (.var index + .const 1)) ⟨4, []⟩ ⟨1, [(index, .var index + .const 1)]⟩,
    ret,
    jump ⟨5, []⟩]
  promises := #[[], [], [⟨1, none⟩]]

def after : Program 4 where
  code :=
    let start := [(index, .const 0)]
    let again := [(index, .var index + .const 1), (byte, .var next)]
    #[load byte (.const 0),
      .branch (isCount (.const 1)) ⟨5, start⟩ ⟨2, start⟩,
      load next (.var index + .const 1),
      store,
      .branch (isCount (.var index + .const 2)) ⟨5, again⟩ ⟨2, again⟩,
      store,
      ret,
      jump ⟨7, []⟩]
  promises := #[]

/-- BEFORE is at the top of its loop and will go round again, and AFTER holds what it loads. -/
def kernel : Invariant where
  pc := 2
  anchor := 1
  rank := 0
  done := []
  equations := #[(.after index, .var (.before 0 index)), (.after byte, .var (.before 1 byte))]
  conditions :=
    #[.app (.binary 1 .xor) (isCount (.var (.before 2 index) + .const 1)) (.const 1) (.const 0)]

def inStep (pc anchor : Nat) : Invariant := ⟨pc, anchor, 0, [], #[], #[]⟩

/-- AFTER leaves for the epilog, whose store is BEFORE's at `step`. Both return, and then idle. -/
def epilog (step : Nat) : Paths :=
  .moves [.run true, .perform step, .extend true, .extend true, .perform (step + 2), .extend true,
    .run true] (.arrive 2 (step + 4) [])

def certificate : Certificate := [
  (inStep 0 0,
    .moves [.extend true, .extend true, .extend true, .perform 1] <|
      .split (epilog 2) (.moves [.run false] (.arrive 1 1 []))),
  (kernel,
    .moves [.extend true, .extend true, .assume 0, .extend false, .extend true, .extend true,
        .define 0, .define 1, .perform 3, .perform 1] <|
      .split (epilog 4) (.moves [.run false, .extend false] (.arrive 1 3 []))),
  (inStep 7 5, .moves [.extend true, .run true] (.arrive 2 1 []))]

theorem accepted : accept before after certificate [] = true := by decide +kernel

theorem needs_the_alias_table :
    accept { before with promises := #[] } after certificate [] = false := by decide +kernel

/-- Copy three bytes from address 1 to address 8. Each byte starts as its own address. -/
def input : Input 4 where
  memory cell := cell.setWidth 8
  functions name _ _ _ := [8, 1, 3].getD name 0
  callee _ shared := (0, shared.memory)
  device _ value := value

/-- BEFORE has returned by this time. -/
abbrev finish := 11

theorem idles (time : Nat) (late : finish ≤ time) : (before.state input zeros time).pc = 5 := by
  induction late with
  | refl => decide +kernel
  | step _ ih =>
    have idle : before.inst 5 = jump ⟨5, []⟩ := rfl
    simp [Program.state, Program.step, ih, idle, jump]

instance (action : Action) (cell : BitVec 4) : Decidable (action.Covers cell) :=
  match action with
  | ⟨.load .., _⟩ | ⟨.store .., _⟩ => inferInstanceAs (Decidable (_ < _))
  | ⟨.call _, _⟩ | ⟨.ret, _⟩ => isFalse id

def AreApart (i j : Nat) : Prop :=
  ∀ a ∈ (run before input zeros).action i, ∀ b ∈ (run before input zeros).action j,
    ∀ cell : BitVec 4, ¬(a.Covers cell ∧ b.Covers cell)

instance (i j : Nat) : Decidable (AreApart i j) := by unfold AreApart; infer_instance

theorem keeps_alias_table : before.KeepsAliasTable input := by
  intro i j ordered promise listed later _
  have only : (run before input zeros).pc i = 2 ∧ promise.later = 1 := by
    generalize (run before input zeros).pc i = pc at listed
    rcases pc with _ | _ | _ | _ <;> simp_all [before]
  have early : j < finish := Nat.lt_of_not_le fun late => by
    have : (run before input zeros).pc j = 5 := idles j late
    omega
  have checked : ∀ j < finish, (run before input zeros).pc j = 1 → ∀ i < j,
      (run before input zeros).pc i = 2 → AreApart i j := by decide +kernel
  exact checked j early (by omega) i ordered only.1

theorem avoids_unreachable : before.AvoidsUnreachable input := by
  intro time stuck
  have early : ∀ time < finish, ((run before input zeros).inst time).isUnreachable = false := by
    decide +kernel
  rcases Nat.lt_or_ge time finish with before | late
  · exact absurd (early time before) (by rw [stuck]; decide)
  · simp only [run, idles time late] at stuck
    cases stuck

/-- So AFTER returns, whatever it takes for undefined, and has copied the bytes. -/
theorem after_copies (junk : Nat → Nat) :
    ∃ memory, (run after input junk).Returns [] memory ∧ memory.read 8 3 = 0x030201 := by
  have agree := accept_sound accepted input junk keeps_alias_table avoids_unreachable
  refine ⟨((run before input zeros).shared (finish - 1)).memory, ?_, by decide +kernel⟩
  exact (agree.returns ..).mp ⟨finish, List.mem_append_right _ List.mem_cons_self⟩

end Pipeproof.Example
