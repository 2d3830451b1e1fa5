//! The loads and stores of `vector`, lane by lane.

use pipeproof_ir::{Prim, Relation, Value};

use super::memref::View;
use super::{Bundle, Lowerer, Outcome};
use crate::types::Type;

impl Lowerer<'_> {
    pub(super) fn vector(
        &mut self,
        name: &str,
        operands: &[Bundle],
    ) -> Outcome<Option<Vec<Bundle>>> {
        if let ("broadcast" | "splat", [only]) = (name, operands) {
            let ty = self.result_type()?;
            let is_splat = matches!(&ty, Type::Vector(_, element) if **element == only.ty);
            let lanes = self.part_types(&ty).len();
            return Ok(is_splat.then(|| vec![Bundle::new(ty, vec![only.parts[0]; lanes])]));
        }
        let position = usize::from(matches!(name, "store" | "transfer_write"));
        let Some(view) = operands.get(position).and_then(|it| self.view(it)) else {
            return Ok(None);
        };
        let rest = operands.get(position + 1 + view.sizes.len()..).unwrap_or_default();
        let (stored, mask, padding) = match (name, rest) {
            ("load", []) => (None, None, None),
            ("store", []) | ("transfer_write", [] | [_]) => (operands.first(), rest.first(), None),
            ("maskedload", [mask, padding]) => (None, Some(mask), Some(padding)),
            ("maskedstore", [mask, value]) => (Some(value), Some(mask), None),
            ("transfer_read", [padding] | [padding, _]) => (None, rest.get(1), Some(padding)),
            _ => return Ok(None),
        };
        let ty = stored.map_or_else(|| self.result_type(), |it| Ok(it.ty.clone()))?;
        let Type::Vector(shape, element) = &ty else { return Ok(None) };
        if **element != view.element
            || shape.len() > view.sizes.len()
            || !self.is_minor_identity(view.sizes.len(), shape.len())
            || mask.is_some_and(|it| it.ty != ty.of(Type::BOOL))
            || padding.is_some_and(|it| it.ty != ty && it.ty != view.element)
        {
            return Ok(None);
        }
        let origin = self.indices(&view, &operands[position + 1..])?;
        let (shape, mut lanes) = (shape.iter().flatten().copied().collect::<Vec<_>>(), Vec::new());
        for lane in 0..self.part_types(&ty).len() {
            let (indices, is_inside) = self.lane(&view, &origin, &shape, lane as i64);
            let guard =
                mask.map_or(is_inside, |it| self.binary(Prim::And, is_inside, it.parts[lane]));
            if let Some(stored) = stored {
                self.store_element(&view, &indices, stored.parts[lane], guard);
                continue;
            }
            let loaded = self.load_element(&view, &indices, guard);
            let padding = padding.map(|it| it.parts[lane % it.parts.len()]);
            lanes.push(padding.map_or(loaded, |it| self.select(guard, loaded, it)));
        }
        Ok(Some(if stored.is_some() { Vec::new() } else { vec![Bundle::new(ty, lanes)] }))
    }

    /// Whether the vector's axes are the memref's last, in order.
    fn is_minor_identity(&self, rank: usize, vector_rank: usize) -> bool {
        let axes = |from| (from..rank).map(|it| format!("d{it}")).collect::<Vec<_>>().join(",");
        let identity = format!("affine_map<({})->({})>", axes(0), axes(rank - vector_rank));
        self.op.attribute("permutation_map").is_none_or(|it| it == identity)
    }

    /// A lane's indices, and whether it is transferred: a transfer skips what is out of bounds.
    fn lane(
        &mut self,
        view: &View,
        origin: &[Value],
        shape: &[i64],
        mut lane: i64,
    ) -> (Vec<Value>, Value) {
        let (op, mut indices, mut is_inside) = (self.op, origin.to_vec(), self.truth(true));
        let in_bounds = op.list("in_bounds").unwrap_or_default();
        for (position, size) in shape.iter().enumerate().rev() {
            let axis = origin.len() - shape.len() + position;
            indices[axis] = self.binary_with(Prim::Add, origin[axis], (lane % size).into());
            lane /= size;
            if op.name.contains("transfer") && in_bounds.get(position) != Some(&"true") {
                let fits = self.compare(Relation::Slt, indices[axis], view.sizes[axis]);
                is_inside = self.binary(Prim::And, is_inside, fits);
            }
        }
        (indices, is_inside)
    }
}
