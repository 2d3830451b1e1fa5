//! The alias facts of a function: which accesses it promises do not overlap.
//!
//! A fact is about two accesses that really run, of which at least one is a store.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::provenance::typed::{escaped, trace};
use crate::{
    Apart, Base, Bases, Block, Cfg, Function, Line, Object, ObjectKind, Op, Site, Tag, Value,
};

/// One promise that a proof can rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AliasFact {
    /// This parameter is `noalias`.
    Noalias(Value),
    /// Accesses based on these two objects stay inside them.
    Distinct(Object, Object),
    /// No pointer from outside points into this private object.
    Private(Object),
    /// Nothing writes this object.
    ReadOnly(Object),
    /// The entry at this position of [`Function::apart`].
    Tags(usize),
    /// The claims of the accesses on these two lines hold, in each visit to their block.
    Claims(Line, Line),
}

impl AliasFact {
    /// The promise in words, with the function's own names.
    pub fn describe(self, function: &Function) -> String {
        let name = |object: Object| &function.objects[object].name;
        match self {
            Self::Noalias(param) => format!("{} is noalias", function.spell(param)),
            Self::Distinct(a, b) => format!("@{} and @{} are distinct objects", name(a), name(b)),
            Self::Private(object) => format!("@{} is private to the function", name(object)),
            Self::ReadOnly(object) => format!("@{} is read-only", name(object)),
            Self::Tags(position) => {
                let Apart { tags: [a, b], within } = function.apart[position];
                let limit = within.map_or(String::new(), |block| {
                    format!(" within one visit to {}", function.blocks[block].name)
                });
                format!("{} does not alias {}{limit}", function.tags[a], function.tags[b])
            }
            Self::Claims(a, b) => {
                format!("the accesses on lines {a} and {b} are apart, as their memory operands say")
            }
        }
    }
}

/// All that the facts which hold at any distance know of an access: its bases and its tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AliasClass<'a>(Option<&'a [Base]>, &'a [Tag]);

/// Answers which facts keep two accesses of one function apart.
#[derive(Clone, Debug)]
pub struct Aliasing<'f> {
    function: &'f Function,
    bases: FxHashMap<Site, Vec<Base>>,
    escaped: BTreeSet<Object>,
    promises: FxHashMap<[Tag; 2], Vec<usize>>,
}

impl<'f> Aliasing<'f> {
    /// Works out what each reachable access is based on.
    pub fn new(function: &'f Function, cfg: &Cfg) -> Self {
        let accesses = || {
            let insts = cfg.order().iter().flat_map(|&block| function.insts(block));
            insts.filter_map(|(site, inst)| Some((site, inst.args.first()?, inst.access()?)))
        };
        // Machine code lists the bases of each access, and often has no object.
        let origins = LazyCell::new(|| trace(function, cfg));
        let escaped = LazyCell::new(|| escaped(function, cfg, &origins));
        let mut bases = FxHashMap::default();
        for (site, &address, access) in accesses() {
            let mut found = match &access.bases {
                Bases::Listed(listed) => listed.iter().copied().collect(),
                Bases::Traced => origins[address].clone(),
                Bases::Unknown => continue,
            };
            if access.bases == Bases::Traced && found.contains(&Base::Outside) {
                found.extend(&*escaped);
            }
            if !found.is_empty() {
                bases.insert(site, found.into_iter().collect());
            }
        }
        let mut promises = FxHashMap::<_, Vec<_>>::default();
        for (position, &Apart { tags: [a, b], .. }) in function.apart.iter().enumerate() {
            promises.entry([a.min(b), a.max(b)]).or_default().push(position);
        }
        let escaped = function.objects.keys().filter(|&it| escaped.contains(&Base::Object(it)));
        Self { function, bases, escaped: escaped.collect(), promises }
    }

    /// What the access at `site` may be based on, or `None` if that is anything at all.
    pub fn bases(&self, site: Site) -> Option<&[Base]> {
        self.bases.get(&site).map(Vec::as_slice)
    }

    /// Two loads of one class get the same answers from [`Self::apart`], where every block is entered.
    pub fn class(&self, site: Site) -> AliasClass<'_> {
        let tags = self.function.inst(site).access().map_or(&[][..], |access| &access.tags);
        AliasClass(self.bases(site), tags)
    }

    /// Whether a pointer based on `object` may be stored, passed, returned or made an integer.
    pub fn escapes(&self, object: Object) -> bool {
        self.escaped.contains(&object)
    }

    /// The facts that keep the accesses at `a` and `b` apart, if some do and one is a store.
    /// `entered` says whether a block is entered after the earlier access and before the later.
    pub fn apart(
        &self,
        a: Site,
        b: Site,
        entered: impl Fn(Block) -> bool,
    ) -> Option<Vec<AliasFact>> {
        let stores = |site| matches!(self.function.inst(site).op, Op::Store(_));
        if !stores(a) && !stores(b) {
            return None;
        }
        let by_bases = || -> Option<Vec<AliasFact>> {
            let (ours, theirs) = (self.bases(a)?, self.bases(b)?);
            let pairs = ours.iter().flat_map(|&x| theirs.iter().map(move |&y| (x, y)));
            pairs.map(|(x, y)| self.bases_apart(x, y)).collect()
        };
        let by_tags = || {
            let holds =
                |&position: &usize| !self.function.apart[position].within.is_some_and(&entered);
            self.tag_promises(a, b).find(holds).map(AliasFact::Tags)
        };
        let by_claims = || {
            let (first, second) = (self.function.inst(a), self.function.inst(b));
            (a.block == b.block && first.is_promised_apart(second) && !entered(a.block))
                .then_some(AliasFact::Claims(first.line, second.line))
        };
        by_bases().or_else(|| Some(vec![by_tags().or_else(by_claims)?]))
    }

    /// The positions in [`Function::apart`] of the promises about the tags of two accesses.
    pub fn tag_promises(&self, a: Site, b: Site) -> impl Iterator<Item = usize> {
        let tags = |site| self.function.inst(site).access().map_or(&[][..], |access| &access.tags);
        let (ours, theirs) = (tags(a), tags(b));
        let pairs =
            ours.iter().flat_map(move |&x| theirs.iter().map(move |&y| [x.min(y), x.max(y)]));
        pairs.filter_map(|pair| self.promises.get(&pair)).flatten().copied()
    }

    /// The fact that keeps a store based on one of these apart from any access based on the other.
    pub fn bases_apart(&self, a: Base, b: Base) -> Option<AliasFact> {
        let alone = |base| match base {
            Base::Param(value) => (self.function.params.iter())
                .any(|param| param.value == value && param.noalias)
                .then_some(AliasFact::Noalias(value)),
            Base::Object(object) => match self.function.objects[object].kind {
                ObjectKind::Private => Some(AliasFact::Private(object)),
                ObjectKind::Constant(_) => Some(AliasFact::ReadOnly(object)),
                ObjectKind::Global => None,
            },
            Base::Outside => None,
        };
        match (a.min(b), a.max(b)) {
            _ if a == b => None,
            (Base::Object(x), Base::Object(y)) => Some(AliasFact::Distinct(x, y)),
            (x, y) => alone(x).or_else(|| alone(y)),
        }
    }
}
