//! Where a program's values lie while a block is evaluated.

use crate::{Node, Op};

/// Which nodes are the same for all elements, and which row of scratch memory each node fills.
pub(crate) struct Plan {
    pub(super) is_uniform: Vec<bool>,
    /// None for a uniform node that is only ever read as one number.
    pub(super) rows: Vec<Option<usize>>,
    pub(super) row_count: usize,
}

impl Plan {
    pub fn new(ops: &[Op], roots: impl Iterator<Item = Node>) -> Self {
        let (mut is_uniform, mut needs_row, mut last_use) =
            (Vec::new(), vec![false; ops.len()], vec![0; ops.len()]);
        for (node, mut op) in ops.iter().copied().enumerate() {
            let pure = matches!(
                op,
                Op::Constant(_) | Op::Uniform(_) | Op::Unary(..) | Op::Binary(..) | Op::Select(..)
            );
            let (uniform, takes_numbers) =
                (pure && op.operands().all(|operand| is_uniform[operand.0]), matches!(op, Op::Binary(..)));
            for operand in op.operands() {
                last_use[operand.0] = node;
                needs_row[operand.0] |= !(uniform || takes_numbers);
            }
            is_uniform.push(uniform);
            needs_row[node] = !uniform;
        }
        roots.for_each(|root| (last_use[root.0], needs_row[root.0]) = (usize::MAX, true));
        let (mut rows, mut free, mut row_count) = (Vec::<Option<usize>>::new(), Vec::new(), 0);
        for (node, mut op) in ops.iter().copied().enumerate() {
            // A uniform row is filled once, so no other node may ever have it.
            let reused = (!is_uniform[node]).then(|| free.pop()).flatten();
            rows.push(needs_row[node].then(|| reused.unwrap_or(row_count)));
            row_count += usize::from(needs_row[node] && reused.is_none());
            for operand in op.operands().filter(|operand| !is_uniform[operand.0]) {
                if last_use[operand.0] == node {
                    last_use[operand.0] = usize::MAX;
                    free.extend(rows[operand.0]);
                }
            }
        }
        Self { is_uniform, rows, row_count }
    }
}
