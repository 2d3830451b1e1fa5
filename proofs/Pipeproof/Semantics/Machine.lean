import Pipeproof.Semantics.Expr
/-!
# Running a function

A register machine with byte memory and a trace of effects. Phis are parallel moves on the edges,
and nothing assumes SSA form. `bits` is the width of an address.
-/
namespace Pipeproof

variable {bits : Nat}

/-! ## Memory -/

abbrev Memory (bits : Nat) := BitVec bits → BitVec 8

/-- Little-endian. Addresses wrap around. -/
def Memory.read (memory : Memory bits) (address : BitVec bits) : (bytes : Nat) → Nat
  | 0 => 0
  | n + 1 => memory.read address n + 256 ^ n * (memory (address + .ofNat bits n)).toNat

def Memory.write (memory : Memory bits) (address : BitVec bits) (bytes value : Nat) : Memory bits :=
  fun cell =>
    let offset := (cell - address).toNat
    if offset < bytes then .ofNat 8 (value / 256 ^ offset) else memory cell

/-! ## What a function does to the world -/

inductive Kind
  /-- Its operand is an address. -/
  | load (bytes : Nat) (volatile : Bool)
  /-- Its operands are an address and a value. -/
  | store (bytes : Nat) (volatile : Bool)
  | call (name : Nat)
  /-- Hands the results, and memory, to the caller. -/
  | ret
  deriving DecidableEq

structure Action where
  kind : Kind
  operands : List Nat

def Action.address (action : Action) : BitVec bits := .ofNat bits (action.operands.getD 0 0)

/-- A volatile access, or a call or return with the memory that it sees. -/
structure Effect (bits : Nat) where
  action : Action
  memory : Option (Memory bits)

/-- The part of a state that the world can see. -/
structure Shared (bits : Nat) where
  memory : Memory bits
  /-- The oldest first. -/
  effects : List (Effect bits)
  calls : Nat

/-- All that a run depends on, but for undefined values. -/
structure Input (bits : Nat) where
  memory : Memory bits
  /-- The parameters, the objects' addresses, and the operations of unknown meaning. -/
  functions : Functions
  /-- What a call gives, and the memory that it leaves. -/
  callee : Action → Shared bits → Nat × Memory bits
  /-- What a volatile load gives, after these effects, if memory holds this value. -/
  device : List (Effect bits) → Nat → Nat

/-- What `action` gives. -/
def Input.answer (input : Input bits) (action : Action) (shared : Shared bits) : Nat :=
  match action.kind with
  | .load bytes false => shared.memory.read action.address bytes
  | .load bytes true => input.device shared.effects (shared.memory.read action.address bytes)
  | .store .. => 0
  | .call _ | .ret => (input.callee action shared).1

/-- What `action` leaves. -/
def Input.perform (input : Input bits) (action : Action) (shared : Shared bits) : Shared bits :=
  let note (volatile : Bool) :=
    if volatile then shared.effects ++ [⟨action, none⟩] else shared.effects
  match action.kind with
  | .load _ volatile => { shared with effects := note volatile }
  | .store bytes volatile =>
    { shared with
      memory := shared.memory.write action.address bytes (action.operands.getD 1 0)
      effects := note volatile }
  | .call _ | .ret =>
    { memory := (input.callee action shared).2
      effects := shared.effects ++ [⟨action, some shared.memory⟩]
      calls := shared.calls + 1 }

/-! ## Programs -/

structure Register where
  number : Nat
  width : Nat
  deriving DecidableEq

structure Edge where
  target : Nat
  /-- The target's phis. All are read before any is written. -/
  moves : List (Register × Expr Register)

inductive Inst
  | assign (result : Register) (value : Expr Register)
  | undefined (result : Register)
  /-- With a false guard, it does nothing and gives zero. An access may fault unless `alignment`
  low bits of its address are zero. -/
  | act (result : Register) (kind : Kind) (alignment : Nat) (guard : Expr Register)
      (operands : List (Expr Register))
  | branch (condition : Expr Register) (taken otherwise : Edge)
  | unreachable

/-- That an access does not overlap a later one by the instruction at `later`. With a `scope`, this
is promised only if the run does not come to that instruction in between. -/
structure Promise where
  later : Nat
  scope : Option Nat

/-- A run starts at instruction 0. After a `ret`, it idles in a loop that does nothing. -/
structure Program (bits : Nat) where
  code : Array Inst
  /-- The alias table: the promises of each instruction. No run reads it. -/
  promises : Array (List Promise)

def Program.inst (program : Program bits) (pc : Nat) : Inst := program.code.getD pc .unreachable

/-! ## Runs -/

abbrev Registers := (register : Register) → BitVec register.width

def Registers.set (registers : Registers) (target : Register) (value : Nat) : Registers :=
  fun register => if register = target then .ofNat _ value else registers register

def Registers.eval (registers : Registers) (functions : Functions) (e : Expr Register) : Nat :=
  e.eval functions fun register => (registers register).toNat

structure State (bits : Nat) where
  pc : Nat
  registers : Registers
  shared : Shared bits

/-- What the next instruction does to the world, if anything. -/
def Program.action (program : Program bits) (input : Input bits) (state : State bits) :
    Option Action :=
  let eval := state.registers.eval input.functions
  match program.inst state.pc with
  | .act _ kind _ guard operands =>
    if isSet (eval guard) then some ⟨kind, operands.map eval⟩ else none
  | _ => none

/-- Runs one instruction. If that is `undefined`, it gives `junk`. -/
def Program.step (program : Program bits) (input : Input bits) (junk : Nat) (state : State bits) :
    State bits :=
  let ⟨pc, registers, shared⟩ := state
  let eval := registers.eval input.functions
  match program.inst pc with
  | .assign result value => ⟨pc + 1, registers.set result (eval value), shared⟩
  | .undefined result => ⟨pc + 1, registers.set result junk, shared⟩
  | .act result .. =>
    match program.action input state with
    | some action =>
      ⟨pc + 1, registers.set result (input.answer action shared), input.perform action shared⟩
    | none => ⟨pc + 1, registers.set result 0, shared⟩
  | .branch condition taken otherwise =>
    let edge := if isSet (eval condition) then taken else otherwise
    ⟨edge.target, edge.moves.foldl (fun new move => new.set move.1 (eval move.2)) registers, shared⟩
  | .unreachable => state

/-- The state after each number of steps. `junk` is what each step would take for undefined. -/
def Program.state (program : Program bits) (input : Input bits) (junk : Nat → Nat) :
    Nat → State bits
  | 0 => ⟨0, fun _ => 0, ⟨input.memory, [], 0⟩⟩
  | time + 1 => program.step input (junk time) (program.state input junk time)

end Pipeproof
