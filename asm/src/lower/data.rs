//! Symbols, the objects that they are in, and literals.

use pipeproof_ir::{Caveat, CaveatKind, ObjectData, ObjectKind};
use pipeproof_isa::Expr;

use super::Lowering;
use crate::action::Part;
use crate::image::{Address, Referent, Region};

impl Lowering<'_> {
    fn address(&self, data: ObjectData) -> Expr<'_> {
        let out = &mut *self.emitter.builder.borrow_mut();
        let object = *self
            .objects
            .borrow_mut()
            .entry(data.name.to_string())
            .or_insert_with(|| out.object(data));
        self.emitter.expr(out.address(object))
    }

    fn whole(&self, referent: &Referent) -> Result<Expr<'_>, String> {
        match referent {
            Referent::External(name, offset) => {
                let data =
                    ObjectData { name: name.as_str().into(), kind: ObjectKind::Global, size: None };
                Ok(self.address(data) + *offset)
            }
            &Referent::Local(at) => {
                let region =
                    self.module.image.region(at).ok_or("the address of code is not modelled")?;
                Ok(self.address(self.object(&region)) + at.offset.wrapping_sub(region.bytes.start))
            }
        }
    }

    /// What the file says of an object that the lowering cannot hold has to be the same on both sides.
    fn object(&self, region: &Region) -> ObjectData {
        let (image, bytes) = (&self.module.image, &region.bytes);
        let section = &image.sections[region.section];
        let earlier =
            image.sections[..region.section].iter().filter(|it| it.name == section.name).count();
        let name = match section.labels.iter().find(|it| bytes.contains(&it.offset)) {
            Some(label) if section.is_executable => label.name.clone(),
            None if section.is_executable => format!("{} {earlier} {}", section.name, bytes.start),
            _ if earlier > 0 => format!("section {} {earlier}", section.name),
            _ => format!("section {}", section.name),
        };
        let known = section.slice(bytes).filter(|_| section.relocations(bytes).is_empty());
        let kind = if section.is_writable {
            ObjectKind::Global
        } else {
            ObjectKind::Constant(known.map(Into::into))
        };
        let line = self.emitter.builder.borrow().line;
        let setting = |key: String, cause: String| {
            self.caveats
                .borrow_mut()
                .push(Caveat::new(CaveatKind::Setting, cause, line).known_as(key))
        };
        if !self.objects.borrow().contains_key(&name) {
            let attributes = format!("{name} has {}", section.attributes());
            setting(attributes.clone(), attributes);
            if section.is_mergeable() || !matches!(kind, ObjectKind::Constant(Some(_))) {
                setting(
                    format!("{name} {}", image.digest_of(region)),
                    format!("{name} starts out as it does"),
                );
            }
            // A Cortex-M faults on some accesses that are not aligned to a word. More than that matters
            // only to code that looks at the address, and among code it is mostly an accident.
            let placement = |most: u64| {
                let unit = section.alignment.min(most);
                let skew = bytes.start.cast_unsigned() % unit;
                let cause = format!("{name} lies {skew} bytes past a multiple of {unit}");
                Caveat::new(CaveatKind::Setting, cause, line)
            };
            self.caveats.borrow_mut().push(placement(4));
            self.placements.borrow_mut().insert(name.clone(), placement(u64::MAX));
        }
        ObjectData { name: name.into(), kind, size: Some(bytes.end.abs_diff(bytes.start)) }
    }

    /// The high part is the address less the low part, so that the two add up to it.
    pub(super) fn symbol(&self, referent: &Referent, part: Part) -> Result<Expr<'_>, String> {
        let whole = match (part, referent) {
            (Part::HighOfSlot | Part::LowOfSlot, Referent::External(name, 0)) => {
                let (name, size) = (format!("the slot of {name}").into(), Some(8));
                self.address(ObjectData { name, kind: ObjectKind::Constant(None), size })
            }
            (Part::HighOfSlot | Part::LowOfSlot, _) => {
                return Err("the slot of a symbol of the same file is not modelled".into());
            }
            _ => self.whole(referent)?,
        };
        let low = || whole.extend_low(false, self.module.machine.spec().low_part.1);
        Ok(match part {
            Part::Whole => whole,
            Part::High | Part::HighOfSlot => whole - low(),
            Part::Low | Part::LowOfSlot => low(),
        })
    }

    /// A literal is its value, so where its pool lies makes no difference.
    pub(super) fn load_literal(
        &self,
        name: &str,
        from: Address,
        size: i64,
        is_signed: bool,
    ) -> Result<(), String> {
        let first = self.emitter.builder.borrow().function.values.len();
        let (machine, section) = (self.module.machine, &self.module.image.sections[from.section]);
        let (bytes, bits) = (from.offset..from.offset.saturating_add(size), 8 * size as u32);
        let region = self.module.image.region(from).filter(|it| bytes.end <= it.bytes.end);
        let stored = section.slice(&bytes).filter(|_| region.is_some() && !section.is_writable);
        let stored = stored.ok_or("its literal is not constant data")?;
        let number = stored.iter().rev().fold(0, |high, &low| high << 8 | u128::from(low));
        let reach = i64::from(self.pointer_bits() / 8);
        let value = match section.relocations(&(bytes.start + 1 - reach..bytes.end)) {
            [] => self.emitter.constant(bits, number),
            [only]
                if only.offset == bytes.start
                    && size == reach
                    && only.kind == machine.pointer_relocation =>
            {
                // Only Thumb keeps the addend in place.
                let addend = if size == 4 { (number as i32).into() } else { 0 };
                self.whole(&only.referent.plus(addend))?
            }
            _ => return Err("its literal's relocation is not modelled".into()),
        };
        let register = machine.describe(name).filter(|_| !name.ends_with("sp"));
        let register = register.ok_or_else(|| format!("a literal in {name} is not modelled"))?;
        let value =
            if is_signed { value.sext(register.bits()) } else { value.zext(register.bits()) };
        self.write_result(name, &register, &[value], first);
        Ok(())
    }
}
