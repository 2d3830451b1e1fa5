//! Checks that a run keeps its function's alias facts.
//!
//! Accesses with the same bases and tags form a class. Each page lists the bytes that each class
//! has read and written, and facts are consulted only when two accesses really overlap.

use cranelift_entity::{PrimaryMap, entity_impl};
use pipeproof_ir::{
    AliasFact, Aliasing, Base, Block, Cfg, Function, Kind, Object, ObjectKind, Site, Tag, Value,
};
use rustc_hash::FxHashMap;

use crate::inputs::Inputs;
use crate::layout::Layout;
use crate::memory::{ByteSet, Page, Piece};
use crate::program::AccessStep;

/// Two pointers this close may have swapped places by the time of an access.
const MARGIN: u64 = 1 << 16;
/// An address this far from every known pointer may be based on an unknown one.
const REACH: u64 = 1 << 28;

/// The accesses of which the facts say the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Class(u32);
entity_impl!(Class, "class");

struct ClassData {
    /// One of its accesses.
    site: Site,
    /// Empty if it may be based on anything.
    bases: Vec<Base>,
    /// The blocks that limit a promise about one of its tags.
    scopes: Vec<Block>,
}

/// A class, and which of its bases an access may really have: bit `i % 64` is for the `i`th.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Origin {
    class: Class,
    plausible: u64,
}

/// The bytes of one page that accesses of one origin have touched: ever, or since the block
/// `scope` was entered at the step `since`.
pub(crate) struct Touch {
    origin: Origin,
    scope: Option<Block>,
    since: u64,
    read: ByteSet,
    written: ByteSet,
}

impl Touch {
    pub(crate) fn add(&mut self, bytes: ByteSet, is_store: bool) {
        let marked = if is_store { &mut self.written } else { &mut self.read };
        *marked = marked.union(bytes);
    }
}

pub(crate) struct Facts<'f> {
    function: &'f Function,
    aliasing: Aliasing<'f>,
    classes: PrimaryMap<Class, ClassData>,
    known: FxHashMap<(Vec<Base>, &'f [Tag]), Class>,
    has_any: bool,
}

impl<'f> Facts<'f> {
    pub(crate) fn new(function: &'f Function, cfg: &Cfg) -> Self {
        let has_any = !function.objects.is_empty()
            || !function.apart.is_empty()
            || function.params.iter().any(|param| param.noalias);
        let aliasing = Aliasing::new(function, cfg);
        Self {
            function,
            aliasing,
            classes: PrimaryMap::new(),
            known: FxHashMap::default(),
            has_any,
        }
    }

    pub(crate) fn classify(&mut self, site: Site) -> Class {
        let tags = self.function.inst(site).access().map_or(&[][..], |access| &access.tags);
        let bases = self.aliasing.bases(site).unwrap_or_default().to_vec();
        *self.known.entry((bases.clone(), tags)).or_insert_with(|| {
            let promises = self.function.apart.iter();
            let ours = promises.filter(|apart| apart.tags.iter().any(|tag| tags.contains(tag)));
            let mut scopes: Vec<Block> = ours.filter_map(|apart| apart.within).collect();
            scopes.sort_unstable();
            scopes.dedup();
            self.classes.push(ClassData { site, bases, scopes })
        })
    }

    /// Whether the parameter that defines `value` is typed or used as a pointer.
    pub(crate) fn is_pointer(&self, value: Value) -> bool {
        self.function.ty(value).kind() == Kind::Pointer
            || self.classes.values().any(|class| class.bases.contains(&Base::Param(value)))
    }

    /// What the access at `site` may be based on, or `None` if that is anything at all.
    pub(crate) fn bases(&self, site: Site) -> Option<&[Base]> {
        self.aliasing.bases(site)
    }

    fn plausible_bases(&self, origin: Origin) -> impl Iterator<Item = Base> + Clone {
        let all = self.classes[origin.class].bases.iter().enumerate();
        all.filter(move |(i, _)| origin.plausible >> (i % 64) & 1 == 1).map(|(_, &base)| base)
    }

    /// A fact that may forbid accesses of these origins to overlap.
    fn between(&self, a: Origin, b: Origin, scope: Option<Block>) -> Option<AliasFact> {
        let mut promises =
            self.aliasing.tag_promises(self.classes[a.class].site, self.classes[b.class].site);
        let promise = promises.find(|&position| self.function.apart[position].within == scope);
        promise.map(AliasFact::Tags).or_else(|| {
            let mut pairs =
                self.plausible_bases(a).flat_map(|x| self.plausible_bases(b).map(move |y| (x, y)));
            pairs.find_map(|(x, y)| self.aliasing.bases_apart(x, y))
        })
    }
}

/// The checks of one run. Each gives the cause of what it finds.
pub(crate) struct Monitor<'a> {
    facts: &'a Facts<'a>,
    layout: &'a Layout,
    pointers: Vec<(Value, u64)>,
    /// Whether the inputs can aim a loaded or returned pointer, which a seed cannot.
    is_aimed: bool,
    answers: FxHashMap<(Origin, Origin, Option<Block>), Option<AliasFact>>,
}

impl<'a> Monitor<'a> {
    /// A monitor, unless there is no fact to break.
    pub(crate) fn new(
        facts: &'a Facts<'a>,
        layout: &'a Layout,
        inputs: &Inputs,
        params: &[u128],
    ) -> Option<Self> {
        facts.has_any.then(|| {
            let params = facts.function.params.iter().zip(params);
            let pointers = params
                .filter(|(param, _)| facts.is_pointer(param.value))
                .map(|(param, &bits)| (param.value, bits as u64))
                .collect();
            let is_aimed = !inputs.memory.is_empty() || !inputs.call_results.is_empty();
            Self { facts, layout, pointers, is_aimed, answers: FxHashMap::default() }
        })
    }

    pub(crate) fn check_params(&self) -> Result<(), String> {
        let function = self.facts.function;
        for &(param, address) in &self.pointers {
            let object = self.layout.object_at(address).map(|object| &function.objects[object]);
            if let Some(object) = object.filter(|object| object.kind != ObjectKind::Global) {
                return Err(format!("{} points into @{}", function.spell(param), object.name));
            }
        }
        Ok(())
    }

    /// Checks one piece of an access. `entered` gives the step at which a block was last entered.
    #[inline]
    pub(crate) fn check(
        &mut self,
        access: &AccessStep,
        piece: Piece,
        page: &mut Page,
        entered: impl Fn(Block) -> u64,
    ) -> Result<(), String> {
        let class = &self.facts.classes[access.class];
        let plausible = match class.bases[..] {
            [] | [_] => 1,
            _ => self.plausible(&class.bases, piece.address),
        };
        let origin = Origin { class: access.class, plausible };
        if page.object.is_some() || !matches!(class.bases[..], [] | [Base::Param(_)]) {
            self.check_objects(access, origin, piece, page.object)?;
        }
        self.touch(access.is_store, origin, None, 0, piece, page)?;
        for &scope in &class.scopes {
            self.touch(access.is_store, origin, Some(scope), entered(scope), piece, page)?;
        }
        Ok(())
    }

    /// The position of the touch for `access` in a page of no object, if it may overlap anything
    /// that has been there.
    pub(crate) fn admit(&mut self, access: &AccessStep, page: &mut Page) -> Option<usize> {
        let class = &self.facts.classes[access.class];
        let is_simple = matches!(class.bases[..], [] | [Base::Param(_) | Base::Outside]);
        let origin = Origin { class: access.class, plausible: 1 };
        let mut may_overlap = |a, b| {
            let ask = || self.facts.between(a, b, None);
            self.answers.entry((a, b, None)).or_insert_with(ask).is_none()
        };
        let unscoped = page.touches.iter().filter(|touch| touch.scope.is_none());
        let mut others = unscoped.map(|touch| touch.origin).chain([origin]);
        let is_free = others.all(|other| may_overlap(origin, other) && may_overlap(other, origin));
        let is_own = |touch: &Touch| touch.origin == origin && touch.scope.is_none();
        (is_simple && class.scopes.is_empty() && is_free).then(|| {
            page.touches.iter().position(is_own).unwrap_or_else(|| add_touch(page, origin, None, 0))
        })
    }

    /// The bases that are about as near to `address` as the nearest.
    fn plausible(&self, bases: &[Base], address: u64) -> u64 {
        let distance = |base| match base {
            Base::Param(value) => (self.pointers.iter())
                .find(|&&(param, _)| param == value)
                .map_or(u64::MAX, |&(_, pointer)| pointer.abs_diff(address)),
            Base::Object(object) => {
                let place = &self.layout.places[object];
                place.start.saturating_sub(address).max(address.saturating_sub(place.end))
            }
            Base::Outside if self.is_aimed => 0,
            Base::Outside => (self.pointers.iter())
                .filter(|&&(param, _)| !bases.contains(&Base::Param(param)))
                .fold(REACH, |least, &(_, pointer)| least.min(pointer.abs_diff(address))),
        };
        let nearest = bases.iter().map(|&base| distance(base)).min().unwrap_or(0);
        let limit = nearest.saturating_add(nearest / 4).saturating_add(MARGIN);
        let near = bases.iter().enumerate().filter(|&(_, &base)| match base {
            Base::Object(_) => distance(base) == nearest,
            _ => distance(base) <= limit,
        });
        near.fold(0, |plausible, (i, _)| plausible | 1 << (i % 64))
    }

    fn check_objects(
        &self,
        access: &AccessStep,
        origin: Origin,
        piece: Piece,
        hit: Option<Object>,
    ) -> Result<(), String> {
        let (function, bases) = (self.facts.function, self.facts.plausible_bases(origin));
        if let Some(object) = hit {
            let is_foreign = |base| base != Base::Object(object);
            match function.objects[object].kind {
                ObjectKind::Constant(_) if access.is_store => {
                    return Err(self.broken(AliasFact::ReadOnly(object)));
                }
                ObjectKind::Private if bases.clone().any(is_foreign) => {
                    return Err(self.broken(AliasFact::Private(object)));
                }
                _ => {}
            }
        }
        for base in bases {
            let Base::Object(object) = base else { continue };
            let (data, place) = (&function.objects[object], &self.layout.places[object]);
            let last = piece.address + u64::from(piece.size - 1);
            if data.size.is_some() && !(place.contains(&piece.address) && place.contains(&last)) {
                return Err(format!("this access is outside @{}", data.name));
            }
        }
        Ok(())
    }

    #[inline]
    fn touch(
        &mut self,
        is_store: bool,
        origin: Origin,
        scope: Option<Block>,
        since: u64,
        piece: Piece,
        page: &mut Page,
    ) -> Result<(), String> {
        let mut own = None;
        for (position, touch) in page.touches.iter_mut().enumerate() {
            if touch.scope != scope {
                continue;
            }
            if touch.since != since {
                (touch.since, touch.read, touch.written) = (since, <_>::default(), <_>::default());
            }
            if touch.written.overlaps(piece) || is_store && touch.read.overlaps(piece) {
                let answer = self.answers.entry((origin, touch.origin, scope));
                let ask = || self.facts.between(origin, touch.origin, scope);
                if let Some(fact) = *answer.or_insert_with(ask) {
                    return Err(self.broken(fact));
                }
            }
            if touch.origin == origin {
                own = Some(position);
            }
        }
        let own = own.unwrap_or_else(|| add_touch(page, origin, scope, since));
        let touch = &mut page.touches[own];
        if is_store { &mut touch.written } else { &mut touch.read }.insert(piece);
        Ok(())
    }

    #[cold]
    fn broken(&self, fact: AliasFact) -> String {
        format!("this access breaks the promise that {}", fact.describe(self.facts.function))
    }
}

/// Gives the position of a new touch, of no bytes.
fn add_touch(page: &mut Page, origin: Origin, scope: Option<Block>, since: u64) -> usize {
    let (read, written) = <_>::default();
    page.touches.reserve_exact(1);
    page.touches.push(Touch { origin, scope, since, read, written });
    page.touches.len() - 1
}
