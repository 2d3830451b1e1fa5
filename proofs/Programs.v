(** * Programs, their runs, and what [proved] means

    A program is a control-flow graph with one instruction to a block. Its registers may be of
    any type, and its pure operations any functions of them, so nothing here depends on an opcode
    or a width. Phis are a [Compute] on the edge that they belong to.

    A run is deterministic, once the input has fixed what calls and volatile loads give. There is
    no undefined value. *)

From Coq Require Import ZArith List Lia.
From Pipeproof Require Import Bytes Memory.
Import ListNotations.

Notation label := nat (only parsing).

(** What one execution of a load, store or call does. With a false guard, it does nothing. *)
Inductive action :=
| Load (p : place) (volatile guard : bool)
| Store (p : place) (volatile guard : bool) (value : Z)
| Call (name : nat) (arguments : list Z).

Inductive instruction (R : Type) :=
| Compute (f : R -> R) (next : label)
| Branch (target : R -> label)
| Perform (what : R -> action) (take_reply : Z -> R -> R) (next : label)
| Return (results : R -> list Z)
| Unreachable.
Arguments Compute {R}. Arguments Branch {R}. Arguments Perform {R}.
Arguments Return {R}. Arguments Unreachable {R}.

Record program := {
  registers : Type;
  entry : label;
  take_arguments : list Z -> registers;
  code : label -> instruction registers;
}.

(** ** One instruction, without memory *)

Definition control (P : program) := (label * registers P)%type.

Section Instruction.
Variables (P : program) (c : control P).

Definition action_of : option action :=
  match code P (fst c) with Perform what _ _ => Some (what (snd c)) | _ => None end.

Definition successor : option label :=
  match code P (fst c) with
  | Compute _ next | Perform _ _ next => Some next
  | Branch target => Some (target (snd c))
  | Return _ | Unreachable => None
  end.

Definition updated (reply : Z) : registers P :=
  match code P (fst c) with
  | Compute f _ => f (snd c)
  | Perform _ take_reply _ => take_reply reply (snd c)
  | _ => snd c
  end.

Definition results_of : option (list Z) :=
  match code P (fst c) with Return results => Some (results (snd c)) | _ => None end.

Definition is_unreachable := code P (fst c) = Unreachable.

End Instruction.

(** ** Kinds of action *)

Definition is_call a := match a with Call _ _ => true | _ => false end.

Definition is_write a := match a with Load _ _ _ => false | _ => true end.

(** Its order among the others like it can be observed. *)
Definition is_effect a :=
  match a with Load _ volatile _ | Store _ volatile _ _ => volatile | Call _ _ => true end.

(** AFTER has to do it exactly once. A plain load may be repeated or left out. *)
Definition is_required a := (is_write a || is_effect a)%bool.

Definition is_enabled a :=
  match a with Load _ _ guard | Store _ _ guard _ => guard | Call _ _ => true end.

(** ** The world outside the registers *)

Inductive observation :=
| Accessed (a : action)
| Called (name : nat) (arguments : list Z) (memory_seen : list Z).

(** The trace has the latest observation first. *)
Record world := World { contents : memory; trace : list observation }.

Record input := {
  arguments : list Z;
  initial_memory : memory;
  (** What the latest call of a trace returns, and the memory that it leaves. *)
  callee : list observation -> Z * memory;
  (** What a volatile load gives, from the trace and from what memory holds. *)
  device : list observation -> Z -> Z;
}.

Definition calls_made (w : world) :=
  length (filter (fun o => match o with Called _ _ _ => true | _ => false end) (trace w)).

Section Runs.
Context {target : Target}.

Definition touches (a : action) (x : Z) :=
  match a with
  | Load p _ guard | Store p _ guard _ => guard = true /\ covers p x = true
  | Call _ _ => True
  end.

Definition apart (a b : action) := forall x, touches a x -> touches b x -> False.

Variable given : input.

Definition observed (a : option action) (w : world) : list observation :=
  match a with
  | Some (Call name arguments) => Called name arguments (snapshot (contents w)) :: trace w
  | Some ((Load _ true true | Store _ true true _) as a) => Accessed a :: trace w
  | _ => trace w
  end.

Definition access_of (a : option action) (w : world) : access :=
  match a with
  | Some (Load p _ true) => Read p
  | Some (Store p _ true value) => Write p value
  | Some (Call _ _) => Overwrite (snd (callee given (observed a w)))
  | _ => Idle
  end.

Definition reply (a : option action) (w : world) : Z :=
  match a with
  | Some (Load p false true) => read p (contents w)
  | Some (Load p true true) => device given (observed a w) (read p (contents w))
  | Some (Call _ _) => fst (callee given (observed a w))
  | _ => 0%Z
  end.

Definition perform (a : option action) (w : world) : world :=
  World (apply_access (contents w) (access_of a w)) (observed a w).

(** ** Runs *)

Variable P : program.

(** The state after [n] instructions. A run that has ended stays where it is. *)
Fixpoint run (n : nat) : control P * world :=
  match n with
  | O => ((entry P, take_arguments P (arguments given)), World (initial_memory given) [])
  | S n =>
      let (c, w) := run n in
      match successor P c with
      | Some next => ((next, updated P c (reply (action_of P c) w)), perform (action_of P c) w)
      | None => (c, w)
      end
  end.

Definition control_at n := fst (run n).
Definition world_at n := snd (run n).
Definition action_at n := action_of P (control_at n).
Definition reply_at n := reply (action_at n) (world_at n).

Definition returns n results := results_of P (control_at n) = Some results.
Definition terminates := exists n results, returns n results.
Definition avoids_unreachable := forall n, ~ is_unreachable P (control_at n).

Lemma control_step n next :
  successor P (control_at n) = Some next ->
  control_at (S n) = (next, updated P (control_at n) (reply_at n)).
Proof.
  unfold reply_at, action_at, control_at, world_at. cbn [run]. destruct (run n). cbn.
  now intros ->.
Qed.

Lemma world_step n : world_at (S n) = perform (action_at n) (world_at n).
Proof.
  unfold action_at, control_at, world_at. cbn [run]. destruct (run n) as [c []]. cbn.
  unfold successor, action_of. now destruct (code P (fst c)).
Qed.

Lemma stays_ended n m : successor P (control_at n) = None -> n <= m -> run m = run n.
Proof.
  unfold control_at. intros ended later. induction later as [|m _ IH]; [reflexivity|].
  cbn [run]. rewrite IH. destruct (run n). cbn in ended. now rewrite ended.
Qed.

Lemma returned_has_ended n results : returns n results -> successor P (control_at n) = None.
Proof. unfold returns, results_of, successor. now destruct (code P _). Qed.

Lemma returns_once n m results results' : returns n results -> returns m results' -> run m = run n.
Proof.
  intros first%returned_has_ended second%returned_has_ended.
  destruct (Nat.le_ge_cases n m); [|symmetry]; now apply stays_ended.
Qed.

Definition extends (longer shorter : list observation) := exists more, longer = more ++ shorter.

Lemma trace_grows n m : n <= m -> extends (trace (world_at m)) (trace (world_at n)).
Proof.
  induction 1 as [|m _ [more IH]]; [now exists []|]. rewrite world_step. cbn [perform trace].
  destruct (action_at m) as [[? [] []|? [] []|]|]; cbn; rewrite IH;
    solve [now exists more|now eexists (_ :: more)].
Qed.

End Runs.

(** ** The relation between BEFORE and AFTER *)

Section Agreement.
Context {target : Target}.
Variables (before after : program) (given : input).

Record agree : Prop := {
  after_is_defined : avoids_unreachable given after;

  same_termination : terminates given after <-> terminates given before;

  same_results n m ours theirs :
    returns given after n ours -> returns given before m theirs ->
    ours = theirs /\
    same_memory (contents (world_at given after n)) (contents (world_at given before m)) /\
    trace (world_at given after n) = trace (world_at given before m);

  (** These two hold of runs that never end, too. A call's observation has its operands and all
      of memory. *)
  no_other_effects n :
    exists m, trace (world_at given after n) = trace (world_at given before m);
  no_missing_effects m :
    exists n, extends (trace (world_at given after n)) (trace (world_at given before m));

  (** BEFORE makes each access that AFTER does, and between the same two calls. So the footprint
      is no larger even if the run is cut short at a call. *)
  same_footprint n a :
    action_at given after n = Some a -> is_enabled a = true ->
    exists m, action_at given before m = Some a /\
              calls_made (world_at given after n) = calls_made (world_at given before m);
}.

Definition touches_byte P (writing : bool) x :=
  exists n a,
    action_at given P n = Some a /\ is_call a = false /\ is_write a = writing /\ touches a x.

(** AFTER loads only bytes that BEFORE loads, and stores only to bytes that BEFORE stores to. *)
Corollary no_stray_bytes : agree -> forall writing x,
  touches_byte after writing x -> touches_byte before writing x.
Proof.
  intros agreed writing x (n & a & made & no_call & kind & touched).
  destruct (same_footprint agreed n a made) as (m & same & _); [destruct a; cbn in *; tauto|].
  now exists m, a.
Qed.

End Agreement.
