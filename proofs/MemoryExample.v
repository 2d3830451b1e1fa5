(** * The memory theorems, on a few accesses

    In program order: a 4-byte store to 0, a 2-byte store to 2, a 4-byte load from 8, and a 4-byte
    load from 0. The load from 8 may go first. The two stores, which overlap in part, may not change
    places. *)

From Coq Require Import ZArith List Lia Permutation.
From Pipeproof Require Import Bytes Memory Pieces Programs Matching.
Import ListNotations.

Local Instance target : Target := {| pointer_bits := 64 |}.

Definition accesses i := nth i
  [Write (Place 0 4) 0x11111111; Write (Place 2 2) 0x2222; Read (Place 8 4); Read (Place 0 4)] Idle.

Lemma load_from_8_is_free j : ~ conflict accesses 2 j.
Proof.
  intros (x & [[writes _]|[(p & [= <-] & covered) writes]]); [now apply writes|]. apply writes.
  do 5 (try destruct j as [|j]); try reflexivity; cbn [accesses nth written];
    (destruct (covers _ x) eqn:also in |- *; [exfalso|reflexivity]);
    revert covered also; apply clear_of_is_disjoint; now vm_compute.
Qed.

Lemma hoisting_keeps_conflicts : keeps_conflicts accesses [2; 0; 1; 3].
Proof.
  intros front back i j split early late conflicting.
  destruct (Nat.eq_dec i 2) as [->|]; [now apply load_from_8_is_free in conflicting|].
  do 5 (try destruct front as [|? front]); inversion split; subst; cbn in early, late; lia.
Qed.

Example memory_example initial :
  same_memory (replay accesses initial [2; 0; 1; 3]) (in_program_order accesses initial 4) /\
  read (Place 8 4) initial = read (Place 8 4) (in_program_order accesses initial 2).
Proof.
  destruct (reordering_theorem accesses initial [2; 0; 1; 3] 4) as [final loads].
  - apply (Permutation_middle [0; 1] [3] 2).
  - apply hoisting_keeps_conflicts.
  - split; [assumption|]. now apply (loads [] 2 [0; 1; 3]).
Qed.

Example the_stores_may_not_swap initial :
  read (Place 0 4) (replay accesses initial [0; 1]) = 0x22221111%Z /\
  read (Place 0 4) (replay accesses initial [1; 0]) = 0x11111111%Z.
Proof. now vm_compute. Qed.

(** An 8-byte store that wraps around the end of memory is two 4-byte stores. *)
Example pieces_example m :
  same_memory (apply_access m (Write (Place (-4) 8) 0x2222222211111111))
    (apply_access (apply_access m (Write (Place (-4) 4) 0x11111111))
       (Write (Place 0 4) 0x22222222)).
Proof. now apply (store_in_pieces (-4) 4 4). Qed.

(** A load gives what was stored at its place, past a store to the next one. *)
Definition store_store_load : program := {|
  entry := 0;
  take_arguments _ := tt;
  code block := match block with
    | 0 => Perform (fun _ => Store (Place 0 4) false true 7) (fun _ r => r) 1
    | 1 => Perform (fun _ => Store (Place 4 4) false true 9) (fun _ r => r) 2
    | 2 => Perform (fun _ => Load (Place 0 4) false true) (fun _ r => r) 3
    | _ => Return (fun _ => [])
    end;
|}.

Example repeated_load_example given : reply_at given store_store_load 2 = 7%Z.
Proof.
  apply (repeated_load given store_store_load (Place 0 4) 0 2) with (value := 7%Z);
    try easy; [lia|].
  intros q b between. replace q with 1 by lia. intros [= <-] _ x [_ ours] [_ theirs].
  revert ours theirs. now apply clear_of_is_disjoint.
Qed.
