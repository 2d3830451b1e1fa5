(** * Lists that are sorted by a key

    The MVE proofs show once that the expanded loop is sorted by time. That nothing runs twice,
    and what runs before what, then follow from arithmetic on times. *)

From Coq Require Import Arith List Lia Sorted.
Import ListNotations.

(** Keys are pairs, in dictionary order. *)
Definition earlier (a b : nat * nat) := fst a < fst b \/ fst a = fst b /\ snd a < snd b.

Definition sorted_by {A} (key : A -> nat * nat) :=
  StronglySorted (fun a b => earlier (key a) (key b)).

(** Wherever [b] is in the list, [a] is in front of it. *)
Definition runs_before {A} (l : list A) (a b : A) :=
  forall front back, l = front ++ b :: back -> In a front.

Lemma sorted_app {A} (R : A -> A -> Prop) l l' :
  StronglySorted R l -> StronglySorted R l' -> (forall a b, In a l -> In b l' -> R a b) ->
  StronglySorted R (l ++ l').
Proof.
  induction 1; cbn; intros; [assumption|]. constructor; [auto|].
  apply Forall_app. split; [assumption|]. apply Forall_forall. auto.
Qed.

Lemma sorted_flat_map {A B} (Q : A -> A -> Prop) (R : B -> B -> Prop) f l :
  StronglySorted Q l -> (forall x, In x l -> StronglySorted R (f x)) ->
  (forall x y a b, In x l -> In y l -> Q x y -> In a (f x) -> In b (f y) -> R a b) ->
  StronglySorted R (flat_map f l).
Proof.
  induction 1 as [|x l _ IH first]; cbn; intros inner outer; [constructor|].
  rewrite Forall_forall in first. apply sorted_app; [auto|eauto 7|].
  intros a b ? (y & ? & ?)%in_flat_map. eauto 7.
Qed.

Lemma sorted_map {A B} (Q : A -> A -> Prop) (R : B -> B -> Prop) f l :
  StronglySorted Q l -> (forall x y, In x l -> In y l -> Q x y -> R (f x) (f y)) ->
  StronglySorted R (map f l).
Proof.
  induction 1 as [|x l _ IH first]; cbn; intro keeps; constructor; [auto|].
  rewrite Forall_map, Forall_forall in *. auto.
Qed.

Lemma sorted_filter {A} (R : A -> A -> Prop) keep l :
  StronglySorted R l -> StronglySorted R (filter keep l).
Proof.
  induction 1 as [|x l _ IH first]; cbn; [constructor|]. destruct (keep x); [|assumption].
  constructor; [assumption|]. exact (incl_Forall (incl_filter _ _) first).
Qed.

Lemma sorted_seq count : forall first, StronglySorted lt (seq first count).
Proof.
  induction count; constructor; [auto|]. apply Forall_forall. intros x inside%in_seq. lia.
Qed.

Lemma sorted_has_no_repeats {A} (key : A -> nat * nat) l : sorted_by key l -> NoDup l.
Proof.
  induction 1 as [|a l _ IH first]; constructor; [|assumption].
  rewrite Forall_forall in first. intros again%first. unfold earlier in again. lia.
Qed.

(** What is in front of [b] is just what has an earlier key. *)
Lemma in_front_iff {A} (key : A -> nat * nat) front b back a :
  sorted_by key (front ++ b :: back) ->
  (In a front <-> In a (front ++ b :: back) /\ earlier (key a) (key b)).
Proof.
  induction front as [|c front IH]; cbn; intros [sorted first]%StronglySorted_inv;
    rewrite Forall_forall in first.
  - split; [easy|]. intros [[<-|late%first] early]; unfold earlier in *; lia.
  - rewrite (IH sorted). specialize (first b (in_elt _ _ _)). intuition congruence.
Qed.

(** The position of [x] in a list. *)
Fixpoint index (x : nat) (l : list nat) :=
  match l with [] => 0 | y :: rest => if x =? y then 0 else S (index x rest) end.

Lemma sorted_by_index l : NoDup l -> StronglySorted (fun x y => index x l < index y l) l.
Proof.
  induction 1 as [|x l fresh _ IH]; constructor.
  - enough (StronglySorted (fun a b => index a (x :: l) < index b (x :: l)) (map id l)) as sorted
      by now rewrite map_id in sorted.
    apply (sorted_map _ _ _ _ IH). intros a b ? ? ?. unfold id. cbn.
    destruct (Nat.eqb_spec a x), (Nat.eqb_spec b x); subst; try contradiction. lia.
  - apply Forall_forall. intros y ?. cbn. rewrite Nat.eqb_refl.
    destruct (Nat.eqb_spec y x); subst; [contradiction|lia].
Qed.
