(** * The window theorem, on a pipelined loop

    BEFORE walks an array of pairs of 4-byte fields. Its pointer wraps around, so it may run for
    any number of iterations, or for ever.
<<
      do { x = p[0]; p[1] = x; p[0] = x * x; p += 2; } while (p != stop);
      return report(x);
>>
    AFTER has two stages. The load and the first store of one iteration overtake the second store
    of the iteration before, so the kernel's invariant has a known iteration and a done store.

    The example meets every obligation for all inputs and all widths of address from 4 bits up. *)

From Coq Require Import ZArith List Lia Bool.
From Pipeproof Require Import Bytes Memory Programs Matching Obligations Window.
Import ListNotations.

Section Example.
Context {target : Target}.
Hypothesis room_for_two_pairs : (16 <= space)%Z.

Record state := State { p : Z; stop : Z; x : Z; y : Z }.

Definition next_pair (p : Z) := ((p + 8) mod space)%Z.
Definition first (p : Z) := Place p 4.
Definition second (p : Z) := Place (p + 4) 4.

Definition load_from place := Load place false true.
Definition store_to place value := Store place false true value.
Definition into_x reply r := State (p r) (stop r) reply (y r).
Definition into_y reply r := State (p r) (stop r) (x r) reply.
Definition ignore (_ : Z) (r : state) := r.
Definition initial (arguments : list Z) := State (nth 0 arguments 0%Z) (nth 1 arguments 0%Z) 0 0.

Definition before : program := {|
  entry := 0;
  take_arguments := initial;
  code block := match block with
    | 0 => Perform (fun r => load_from (first (p r))) into_x 1
    | 1 => Perform (fun r => store_to (second (p r)) (x r)) ignore 2
    | 2 => Perform (fun r => store_to (first (p r)) (x r * x r)) ignore 3
    | 3 => Compute (fun r => State (next_pair (p r)) (stop r) (x r) (y r)) 4
    | 4 => Branch (fun r => if Z.eqb (p r) (stop r) then 5 else 0)
    | 5 => Perform (fun r => Call 0 [x r]) into_x 6
    | _ => Return (fun r => [x r])
    end;
|}.

Definition after : program := {|
  entry := 0;
  take_arguments := initial;
  code block := match block with
    (* prolog *)
    | 0 => Perform (fun r => load_from (first (p r))) into_x 1
    | 1 => Perform (fun r => store_to (second (p r)) (x r)) ignore 2
    | 2 => Branch (fun r => if Z.eqb (next_pair (p r)) (stop r) then 8 else 3)
    (* kernel *)
    | 3 => Perform (fun r => load_from (first (next_pair (p r)))) into_y 4
    | 4 => Perform (fun r => store_to (second (next_pair (p r))) (y r)) ignore 5
    | 5 => Perform (fun r => store_to (first (p r)) (x r * x r)) ignore 6
    | 6 => Compute (fun r => State (next_pair (p r)) (stop r) (y r) (y r)) 7
    | 7 => Branch (fun r => if Z.eqb (next_pair (p r)) (stop r) then 8 else 3)
    (* epilog *)
    | 8 => Perform (fun r => store_to (first (p r)) (x r * x r)) ignore 9
    | 9 => Perform (fun r => Call 0 [x r]) into_x 10
    | _ => Return (fun r => [x r])
    end;
|}.

(** At the kernel, BEFORE is at the top of an iteration which is known to continue. Its load is in
    [x], and its first store is done. *)
Definition in_kernel : invariant before after := {|
  anchor := 0;
  known := [1; 2; 3; 4; 0];
  already_done := [1];
  bindings (ours : registers after) (theirs : registers before) replies :=
    p ours = p theirs /\ stop ours = stop theirs /\ x ours = hd 0%Z replies;
|}.

Definition found : certificate before after := {|
  cuts := [(3, in_kernel)];
  position block := block;
  extension path := match path with
    | [_] => [1; 2; 3; 4]
    | 3 :: _ => [0]
    | 8 :: _ => [5; 6]
    | _ => []
    end;
  match_of path := match path with
    | 0 :: _ => Some 0 | 1 :: _ => Some 1 | 8 :: 2 :: _ => Some 2 | 9 :: 8 :: 2 :: _ => Some 5
    | 3 :: _ => Some 5 | 4 :: _ => Some 6 | 5 :: _ => Some 2
    | 8 :: _ => Some 7 | 9 :: _ => Some 10
    | _ => None
    end;
  shift path := match path with 3 :: 7 :: _ => 5 | _ => 0 end;
  dropped _ := false;
  limit := 7;
|}.

(** ** The accesses that change places are a constant distance apart *)

Lemma apart_by_distance a b distance :
  (4 <= distance <= 12)%Z -> ((b - a) mod space = distance mod space)%Z ->
  disjoint (Place a 4) (Place b 4).
Proof.
  intros near gap. rewrite (Z.mod_small distance) in gap by lia.
  apply clear_of_is_disjoint. unfold clear_of, offset. cbn [address bytes].
  replace (a - b)%Z with (- (b - a))%Z by lia. rewrite Z.mod_opp_l_nz; lia.
Qed.

Lemma clear_of_next_first a : disjoint (first a) (first (next_pair a)).
Proof.
  apply (apart_by_distance _ _ 8); [lia|]. unfold next_pair. rewrite Zminus_mod_idemp_l.
  f_equal. lia.
Qed.

Lemma clear_of_next_second a : disjoint (first a) (second (next_pair a)).
Proof.
  apply (apart_by_distance _ _ 12); [lia|]. unfold next_pair.
  rewrite <- Z.add_sub_assoc, Zplus_mod_idemp_l. f_equal. lia.
Qed.

(** ** Running the walks *)

Section Walks.
Variables (start : registers before) (replies : nat -> Z).

Definition passes (w : walk before after) :=
  rule_Follows start replies w /\ rule_Access found start replies w /\
  rule_Operand found start replies w /\ rule_Apart found start replies w /\
  rule_Order found start replies w /\ rule_Finished found start replies w /\
  rule_Known found w /\ rule_Binding found start replies w /\
  rule_Progress found start replies w /\ rule_Result found start replies w /\ rule_Finite found w.

Inductive explored (w : walk before after) : Prop :=
  explore : passes w ->
    (forall next, arrival found w = None -> successor after (state_of w) = Some next ->
                  explored (advance found start replies w next)) ->
    explored w.

Lemma explored_passes w w' : explored w -> leads_to found start replies w w' -> passes w'.
Proof.
  intros from_here led. enough (explored w') as [] by assumption.
  induction led as [|w' next _ []]; auto.
Qed.

End Walks.

(** Evaluation that leaves the symbols, and arithmetic on them, alone. *)
Ltac evaluate := cbv -[next_pair first second Z.eqb Z.mul apart lt In].
Ltac evaluate_in H := cbv -[next_pair first second Z.eqb Z.mul apart lt In] in H.

(** Takes a value that evaluation has found, or closes the goal if there is none. *)
Ltac learn H := evaluate_in H; first [discriminate H|injection H as <-].

(** The window has at most twelve visits. *)
Ltac each_visit i := do 12 (try destruct i as [|i]).

Ltac small := evaluate; cbn [In]; intuition (congruence || lia).

Ltac take_action :=
  let going := fresh "going" in let doing := fresh "doing" in let matched := fresh "matched" in
  intros [going doing] matched; try discriminate going; learn doing; learn matched.

Ltac take_crossing q :=
  let ours := fresh "ours" in let theirs := fresh "theirs" in let changed := fresh "changed" in
  intros ours theirs changed; learn ours; each_visit q; learn theirs;
  evaluate_in changed; cbn [In] in changed; try (exfalso; intuition (discriminate || lia)).

Ltac partner := intro; try discriminate; eexists; (split; [evaluate; reflexivity|small]).

Ltac on_arrival := let arrived := fresh "arrived" in intros ? arrived; learn arrived.
Ltac on_leaving :=
  let going := fresh "going" in let ended := fresh "ended" in
  intros [going ended]; try discriminate going; try discriminate ended.

Ltac check_Follows :=
  intros i inside; cbn in inside; each_visit i; try lia; evaluate;
  repeat match goal with taken : Z.eqb _ _ = _ |- _ => rewrite taken end; reflexivity.

Ltac check_Access := intros ? ?; take_action; partner.

Ltac check_Operand :=
  intros ? [going doing]; try discriminate going; learn doing; intros ? theirs; now learn theirs.

Ltac check_Apart :=
  intros ? ? q ? ?; take_action; take_crossing q; try discriminate; intros _ byte [_ ?] [_ ?];
  match goal with _ : context [next_pair ?a] |- _ =>
    solve [now apply (clear_of_next_first a byte)|now apply (clear_of_next_second a byte)]
  end.

Ltac check_Order := intros ? ?; take_action; (split; [partner|intros q ? ?; now take_crossing q]).

Ltac check_Finished := split;
  [ on_arrival; (split; [intros i early; cbn in early; each_visit i; try lia|intro]); small
  | on_leaving; intros i; each_visit i; try discriminate; small ].

Ltac check_Known := on_arrival; (split; [reflexivity|repeat constructor]).
Ltac check_Binding := on_arrival; now repeat split.
Ltac check_Progress := split; [on_arrival; small|on_leaving; now right].
Ltac check_Result := on_leaving; intros ? ? ours theirs; learn ours; now learn theirs.
Ltac check_Finite := red; cbn; lia.

Ltac check_rules :=
  do 10 (try match goal with |- passes _ _ _ => split | |- _ /\ _ => split end);
  [ check_Follows | check_Access | check_Operand | check_Apart | check_Order | check_Finished
  | check_Known | check_Binding | check_Progress | check_Result | check_Finite ].

(** Checks the rules for the walk in the goal, and then for each way on from it. *)
Ltac explore_all :=
  constructor; [check_rules|];
  let going := fresh "going" in let taken := fresh "taken" in
  intros ? going taken; try discriminate going; clear going; learn taken;
  try match goal with |- context [if ?test then 8 else 3] => destruct test eqn:? end;
  explore_all.

Lemma from_the_entry start replies :
  explored start replies (walk_from found 0 at_entry start).
Proof. destruct start. explore_all. Qed.

Lemma from_the_kernel pointer last old_x old_y stale replies :
  Z.eqb (next_pair pointer) last = false ->
  explored (State pointer last old_x old_y) replies
    (walk_from found 3 in_kernel (State pointer last (replies 0) stale)).
Proof. intro continues. explore_all. Qed.

(** That the iteration is known to continue is a fact about its pointer. *)
Lemma known_to_continue given t :
  fst (control_at given before t) = 0 ->
  goes_through (before := before) given t (known in_kernel) ->
  let r := registers_at (before := before) given t in Z.eqb (next_pair (p r)) (stop r) = false.
Proof.
  intros anchored certain r. pose proof (certain 4 (le_n _)) as back_edge.
  rewrite <- (Simulation.visit_is_real given t 0 (known in_kernel) 4 anchored) in back_edge
    by (intros; apply certain; cbn; lia).
  fold r in back_edge. clearbody r. cbn in back_edge. now destruct (Z.eqb _ _).
Qed.

Lemma every_walk_passes given t w :
  reached found given t w ->
  passes (registers_at given t) (replies_from (before := before) given t) w.
Proof.
  intros (first_walk & started & led). revert led. apply explored_passes.
  destruct started as [|t block inv v cut anchored certain bound]; [apply from_the_entry|].
  do 4 (try destruct block as [|block]); try discriminate cut. injection cut as <-.
  pose proof (known_to_continue given t anchored certain) as continues.
  destruct (registers_at given t), v, bound as (? & ? & ?). cbn in *. subst.
  now apply from_the_kernel.
Qed.

Lemma obligations_are_met : obligations found (fun _ => True).
Proof.
  split; [reflexivity|..]; intros given t w _ passing%every_walk_passes _;
    unfold passes in passing; tauto.
Qed.

Theorem window_example given : agree before after given.
Proof.
  apply (window_theorem before after found _ obligations_are_met); [trivial|].
  intro n. unfold is_unreachable. destruct (control_at given before n) as [block r].
  now do 6 (try destruct block as [|block]).
Qed.

End Example.

(** The programs do run: three iterations, over fields that hold their address plus 2. The callee
    adds its argument, 18, to the square that it finds in the second pair, 100. *)
Example three_iterations :
  let target := {| pointer_bits := 5 |} in
  let given := {|
    arguments := [0; 24]%Z;
    initial_memory address := if (address mod 4 =? 0)%Z then (address + 2)%Z else 0%Z;
    callee trace := match trace with
      | Called _ [x] seen :: _ => ((x + nth 8 seen 0)%Z, fun _ => 0%Z)
      | _ => (0%Z, fun _ => 0%Z)
      end;
    device _ value := value;
  |} in
  returns given before 16 [118%Z] /\ returns given after 15 [118%Z].
Proof. now vm_compute. Qed.
